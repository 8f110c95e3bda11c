"""One kernel of an operator, as far as it depends on what is known of the shapes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects.names import name_of, set_name
from bcast.dialects.records import Extent
from bcast.dialects.signature import NAME
from bcast.passes.formula import Load
from bcast.passes.index_builder import Index, IndexBuilder

CORE_SPLIT = ("main_tiles", "main_cores")
"""The first `main_cores` cores take `main_tiles` tiles each, and the others one fewer."""


class Transfers(Protocol):
    """The copies of one tile."""

    count: Index

    def load(self, source: Load, tensor: SSAValue, tile: SSAValue) -> None: ...

    def store(self, tile: SSAValue, tensor: SSAValue) -> None: ...


class Variant(ABC):
    name: str
    tiling: FuncOp
    extent: Extent
    max_trips: int | None

    @abstractmethod
    def tiling_data(
        self, host: IndexBuilder, cores: SSAValue, tensors: Mapping[str, SSAValue]
    ) -> dict[str, SSAValue]:
        """On the host: `used_cores`, and then the kernel's last arguments."""

    @abstractmethod
    def transfers(
        self, build: IndexBuilder, tile: Index, data: Mapping[str, SSAValue]
    ) -> Transfers:
        """In the kernel, whose last arguments are `data`."""

    def repeats(self, source: Load) -> str | None:
        """If the input may be one element, loaded once: the datum that says whether it is."""
        return None


def start_tiling(name: str, arguments: Mapping[str, Attribute]) -> tuple[FuncOp, IndexBuilder]:
    func = FuncOp(f"{name}.tiling", (list(arguments.values()), []), visibility="private")
    for argument, argument_name in zip(func.args, arguments, strict=True):
        set_name(argument, argument_name)
    return func, IndexBuilder(func, InsertPoint.at_end(func.body.block))


def finish_tiling(
    func: FuncOp, tiles: Index, cores: SSAValue, more: Mapping[str, SSAValue]
) -> None:
    """Split `tiles` over the cores, and return that split and then `more`."""
    build = tiles.builder
    # A launch on no cores is an error, so an empty tensor gets one, with nothing to do.
    used = build.min(cores, build.max(tiles, 1))
    main_tiles = tiles.ceil_div(used)
    main_cores = tiles - (main_tiles - 1) * used
    split = zip(("used_cores", *CORE_SPLIT), (used, main_tiles, main_cores), strict=True)
    results = {name: index.named(name).value for name, index in split} | dict(more)
    build.insert(ReturnOp(*results.values()))
    func.update_function_type()
    func.res_attrs = ArrayAttr(DictionaryAttr({NAME: StringAttr(name)}) for name in results)


def call_tiling(
    host: IndexBuilder, func: FuncOp, arguments: Sequence[SSAValue]
) -> dict[str, SSAValue]:
    call = host.insert(CallOp(func.sym_name.data, arguments, func.function_type.outputs.data))
    for result, entries in zip(call.results, func.res_attrs or (), strict=True):
        name = entries.data[NAME]
        assert isinstance(name, StringAttr)
        set_name(result, name.data)
    return {str(name_of(result)): result for result in call.results}
