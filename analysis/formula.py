"""Reads a formula as a numbered dataflow graph of loads, steps and stores.

The function must have its frame, which `bcast-canonicalize-shapes` gives it. Fusion, planning and
the conversion all refer to its tensors by these numbers, so their searches need no IR.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple, TypeAlias

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from bcast.analysis.images import SCRATCH_BITS, Image, ImageStep, images_of
from bcast.analysis.liveness.graph import Graph, Node, mask_of
from bcast.analysis.operands import operands_read
from bcast.analysis.spreads import Shortcuts, SpreadUse
from bcast.analysis.steps import (
    StepOp,
    is_alias,
    is_fused_instruction,
    is_mask,
    is_splat,
    is_spread,
    primitives_of,
    tensor_operands,
    yielded_by,
)
from bcast.analysis.sweeps import Sweeps, SweptStore, reduced_values
from bcast.analysis.variation import Variation, VariationAnalysis
from bcast.dialects.bcast import AllReduceOp, ExtractOp, PrimitiveOp, ViewOp
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Frame, Plan
from bcast.dialects.bcast.matmul import MatmulOp
from bcast.dialects.bcast.signature import parameter_values, read_signature
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.tensor_types import is_tensor, pattern_of
from bcast.dialects.ub.images import OFFSET_TYPES
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import name_of
from bcast.shapes import Shape
from bcast.shapes.access import StridedAccess
from bcast.shapes.elements import Element
from bcast.shapes.extents import Extent
from bcast.shapes.frame.declared import declared_frame
from bcast.shapes.frame.dynamic import known_strides
from bcast.shapes.frame.reduced import ReducedFrame
from bcast.shapes.frame.space import IterationSpace
from bcast.shapes.frame.static import dense_strides, frame_of, shape_in
from bcast.shapes.signature import Input, Output
from bcast.targets.image_costs import offset_bytes

Work: TypeAlias = StepOp | ImageStep
"""The vector pipe's work is the steps, and the moves of the parts of any images."""

_NO_SHORTCUTS = Shortcuts()


class Load(NamedTuple):
    """A load is an input that the kernel reads tile by tile, with its strides in the frame."""

    tensor: Input
    strides: Shape
    is_dynamic: bool = False
    """If this is true, it may be broadcast at launch, and `strides` are for the dense case."""
    declared_strides: tuple[Extent, ...] | None = None
    """In a dynamic frame that the declared shapes give, these are its strides in every call."""

    @property
    def layout_key(self) -> Hashable:
        """Returns a key that is equal for two inputs if their parts of a tile always lie alike."""
        return self.declared_strides or (self.tensor.name if self.is_dynamic else self.strides)

    @property
    def is_broadcast(self) -> bool:
        """Tells whether the input is known at compile time to be broadcast along some axis."""
        return 0 in self.strides


class Formula:
    """Numbers the tensors of a function, and answers questions about them by number.

    Loads, the matmul's result and the results of steps are numbered in program order. The scratch
    tiles of spreads and reductions follow. An alias (see `is_alias`) shares its operand's number.

    `with_images` reads the function as a plan does that moves images. Those take the place of their
    parts in `loads` and `stores`, and get the last numbers. A part is broadcast as it is extracted,
    so a `bcast.spread` is then an alias too.
    """

    def __init__(self, func: FuncOp, with_images: bool = False):
        self.func = func
        if (frame := Frame.of(func)) is None:
            raise error_at(func, "this function has no frame yet", "run bcast-canonicalize-shapes")
        self.signature, self._pattern = read_signature(func), frame.pattern
        self.declared = declared_frame(self.signature) if frame.declared else None
        if frame.declared and (self.declared is None or self.declared.shape != frame.shape):
            raise error_at(func, f"the declared shapes do not give this '{Frame.KEY}'")
        self.frame = frame.shape if self.declared is None else DYNAMIC_FRAME
        """A frame with open extents counts as static, at nominal ones, if its tile is planned."""
        self.open_axes: tuple[int, ...] = ()
        """The extents of such a frame are nominal on these axes."""
        self.reduced_frame: ReducedFrame | None = None
        """This is set if the kernel reduces. The host then cuts its tiles, whatever is known."""
        if self.signature.reduction_mask is not None:
            self.reduced_frame = ReducedFrame(self.signature)
            self.frame, self.declared = DYNAMIC_FRAME, self.reduced_frame.declared
        elif self.declared is not None and self.declared.is_planned:
            self.frame, self.open_axes = self.declared.nominal().shape, self.declared.open_axes
        self.steps: list[StepOp] = []
        self.loads: dict[int, Load] = {}
        """This maps the number of each loaded input to its load."""
        self.values: list[SSAValue] = []
        """This has the SSA value for each number. A scratch tile has its broadcast's result."""
        self.number: dict[SSAValue, int] = {}
        self.product: int | None = None
        """This is the number of the matmul's result, which arrives in UB as an input does."""
        operands = operands_read(func, self.signature)
        for op in func.body.ops:
            if isinstance(op, MatmulOp):
                self.product = len(self.values)
                self._add(op, op.results)
            elif isinstance(op, ViewOp) and op in operands:
                self.loads[len(self.values)] = self._load(operands[op], op)
                self._add(op, op.results)
            elif is_alias(op) or (with_images and is_spread(op)):
                self.number[op.results[0]] = self._number_of(op.operands[0], op)
            elif isinstance(op, AllReduceOp) and self.reduced_frame is None:
                cause = "this formula has no operand that says which axes are reduced"
                raise error_at(op, cause, "write a bcast.reduce, and run bcast-form-kernels")
            elif isinstance(op, StepOp) and is_tensor(op.results[0].type):
                for operand in tensor_operands(op):
                    self._number_of(operand, op)
                self.steps.append(op)
                self._add(op, op.results)
        spreads = list(filter(is_spread, self.steps))
        if (
            spreads
            and self.reduced_frame is None
            and (self.product is not None or target_of(func).broadcast_in_transfer)
        ):
            cause = "this kernel broadcasts as it loads, so it has no place for a spread"
            raise error_at(spreads[0], cause, "resume with the target that made it")
        self.scratch = {step: len(self.values) + n for n, step in enumerate(spreads)}
        """This maps each broadcast in UB to a tile that it works in, and no other step reads."""
        self.values += [step.results[0] for step in spreads]
        self.staging: dict[StepOp, int] = {}
        """This maps each broadcast that may be done in place to the tile that it fills first."""
        if self.frame == DYNAMIC_FRAME and self.reduced_frame is None:
            self.staging = dict(zip(spreads, count(len(self.values))))
            self.values += [step.results[0] for step in spreads]
        self.spread_of_scratch = {n: op for op, n in (*self.scratch.items(), *self.staging.items())}
        self.results = {self.number[s.result]: s for s in self.steps if isinstance(s, AllReduceOp)}
        """This maps the result of each reduction to its step."""
        self.reduction_scratch: dict[AllReduceOp, int] = {}
        """On a chip without registers, this maps each reduction to a tile that it works in."""
        if self.results and not target_of(func).register_chains:
            self.reduction_scratch = dict(zip(self.results.values(), count(len(self.values))))
            self.values += [step.result for step in self.reduction_scratch]

        returned = func.get_return_op()
        assert returned is not None
        self.stores: dict[int, list[Output]] = {}
        """This maps the number of each returned value to the outputs that it is stored to."""
        for output, value in zip(self.signature.outputs, returned.operands, strict=True):
            if value not in self.number and isinstance(value.owner, ViewOp):
                value = value.owner.source
            self.stores.setdefault(self._number_of(value, returned), []).append(output)

        self.images: list[Image] = []
        self.tables: frozenset[int] = frozenset()
        """These are the tables of offsets, by which a chip with registers moves parts."""
        self._names: dict[int, str] = {}
        self._elements: dict[int, Element] = {}
        if with_images:
            self._add_images()

    @cached_property
    def is_strided(self) -> bool:
        """Tells whether some operand may have gaps, or its axes in another order."""
        return bool(self.with_gaps)

    @cached_property
    def with_gaps(self) -> list[Input | Output]:
        """Returns the operands that make it strided."""
        return [] if self.reduced_frame else list(filter(self._has_gaps, self._operands))

    @property
    def _operands(self) -> dict[Input | Output, int]:
        loaded = ((load.tensor, value) for value, load in self.loads.items())
        stored = ((output, value) for value, outputs in self.stores.items() for output in outputs)
        return dict((*loaded, *stored))

    def _has_gaps(self, operand: Input | Output) -> bool:
        if not self.signature.may_have_gaps(operand) or 0 in self.frame:
            return False
        if self.declared is not None:
            return self.declared.has_gaps(operand.name)
        if self.space is None:
            return True
        strides = self.access_of(operand).strides
        return strides != dense_strides(shape_in(self.frame, strides))

    def _add_images(self) -> None:
        """Replaces the operands that are not dense by images, each with a table or scratch."""
        dense = (1,) if self.frame == DYNAMIC_FRAME else dense_strides(self.frame)
        loads = self.loads.values()
        broadcast = {each.tensor for each in loads if each.is_dynamic or each.strides != dense}
        parts = {p: n for p, n in self._operands.items() if p in broadcast or self._has_gaps(p)}
        tables: dict[Hashable, int] = {}

        def new_value(image: Image, role: str, element: Element) -> int:
            self._names[value := len(self.values)] = f"{image.name}_{role}"
            self._elements[value] = element
            self.values.append(self.values[image.parts[0]])
            return value

        for image in images_of(self.signature, self.space, parts, self.declared):
            value = new_value(image, "image", image.element)
            if not target_of(self.func).register_chains:
                aid = new_value(image, "scratch", image.element)
            elif (aid := tables.get(image.layout_key, -1)) < 0:
                offsets = OFFSET_TYPES[offset_bytes(image.element.bytes)]
                aid = tables[image.layout_key] = new_value(image, "offsets", offsets)
            self.images.append(image._replace(value=value, aid=aid))
            for operand, part in zip(image.operands, image.parts, strict=True):
                self._names.setdefault(part, self.name(part))
                if isinstance(operand, Input):
                    self.loads.setdefault(value, self.loads.pop(part))
                else:
                    self.stores.setdefault(value, [operand])
                    self.stores[part].remove(operand)
        self.stores = {value: outputs for value, outputs in self.stores.items() if outputs}
        self.tables = frozenset(tables.values())

    @property
    def work(self) -> Sequence[Work]:
        """Returns the steps, after the work on the loaded images and before that on the others."""
        by_table = {each.aid: each for each in self.images if each.aid in self.tables}
        return [
            *(ImageStep(each, fills_table=True) for each in by_table.values()),
            *(ImageStep(each) for each in self.images if not each.is_stored),
            *self.steps,
            *(ImageStep(each) for each in self.images if each.is_stored),
        ]

    @cached_property
    def overwritten(self) -> set[int]:
        """Returns the values over which some instruction writes its result."""
        steps = (step for step in self.steps if isinstance(step, PrimitiveOp))
        return {
            self.number[op.inputs[op.overwritten]] for op in steps if op.overwritten is not None
        }

    @cached_property
    def spread_uses(self) -> dict[int, SpreadUse]:
        """Maps the result of each `bcast.spread` to what its readers allow."""
        return SpreadUse.of_all([*self.scratch], self.steps, self.number, {*self.stores})

    @cached_property
    def shared_spreads(self) -> set[int]:
        """Returns the operand and the result of each `bcast.spread` that is not its only reader.

        With images the two are one value, so no instruction may overwrite either.
        """
        readers = Counter(value for step in self.steps for value in self._dataflow(step).reads)
        ends = ((self.source_of(op), self.number[op.results[0]]) for op in self.scratch)
        return {value for pair in ends if readers[pair[0]] > 1 for value in pair}

    @cached_property
    def scalar_inputs(self) -> list[Input]:
        """Returns the inputs that are read only as scalars, and never loaded into a tile."""
        read = {op.source for op in self.func.body.ops if isinstance(op, ExtractOp)}
        parameters = parameter_values(self.func, self.signature).items()
        used = [each for value, each in parameters if isinstance(each, Input) and value in read]
        loaded = {load.tensor for load in self.loads.values()}
        return [each for each in used if each not in loaded]

    @cached_property
    def inputs_needed_whole(self) -> set[int]:
        """Returns the inputs that must fill a tile: for a store, a reduction or a fused step."""
        fused = [op for op in self.steps if is_fused_instruction(op)]
        fused += self.results.values()
        taken = (self.number.get(value) for op in fused for value in op.operands)
        return self.loads.keys() & {*self.stores, *taken}

    @cached_property
    def adaptable_inputs(self) -> frozenset[int]:
        """Returns the inputs whose layout in UB the host may choose at launch.

        If such an input turns out to be broadcast, it can be loaded at its own size, or only once.
        """
        return frozenset(
            {n for n, load in self.loads.items() if load.is_dynamic} - self.inputs_needed_whole
        )

    @cached_property
    def variation(self) -> VariationAnalysis:
        """Returns the analysis of the axes along which each value varies."""
        leaves = {
            value: Variation(mask_of(n for n, step in enumerate(load.strides) if step), 1 << value)
            for value, load in self.loads.items()
        }
        if self.product is not None:
            leaves[self.product] = Variation(mask_of(range(len(self.frame))))
        return VariationAnalysis(leaves, map(self._dataflow, self.steps))

    @cached_property
    def origins(self) -> dict[int, Load | None]:
        """Maps each value that precedes a broadcast in UB to the input whose shape it has.

        A value that is computed from scalars alone maps to None.
        """
        if not self.scratch:
            return {}
        sources = (n for n in map(self.source_of, self.scratch) if n not in self.reduced)
        inputs = self.variation.origins(sources)
        return {value: None if n is None else self.loads[n] for value, n in inputs.items()}

    @cached_property
    def reduced(self) -> frozenset[int]:
        """Returns the values that have one element for each result of the reductions."""
        if self.reduced_frame is None:
            return frozenset()
        known, is_reduced = self.reduced_frame.is_like_results, self.signature.is_reduced
        return reduced_values(
            [self._dataflow(step) for step in self.steps if not is_spread(step)],
            self.results.keys(),
            {value for value, load in self.loads.items() if known(load.tensor)},
            {value for value, outputs in self.stores.items() if any(map(is_reduced, outputs))},
            {self.number[step.results[0]] for step in self.steps if is_splat(step)},
        )

    @cached_property
    def sweeps(self) -> Sweeps:
        """Returns the sweeps of a kernel that reduces, for the steps as they are now."""
        stores = {
            output.name: SweptStore(
                value, self.signature.is_reduced(output), self._replaced(output)
            )
            for value, outputs in self.stores.items()
            for output in outputs
        }
        firsts = ((value, step.partner) for value, step in self.results.items())
        pairs = {value: self.number[first.result] for value, first in firsts if first}
        return Sweeps(list(map(self._dataflow, self.steps)), self.results.keys(), stores, pairs)

    @cached_property
    def kept(self) -> frozenset[int]:
        """Returns the broadcast values that are the same for all results of the reductions."""
        if (frame := self.reduced_frame) is None:
            return frozenset()
        spreads = {self.number[op.results[0]]: self.source_of(op) for op in self.scratch}
        inputs = {value: self.origins.get(source) for value, source in spreads.items()}
        if target_of(self.func).register_chains and target_of(self.func).broadcast_in_transfer:
            inputs |= {value: self.loads[value] for value in self.adaptable_inputs - self.reduced}
        shared = (n for n, x in inputs.items() if x and frame.is_shared_by_results(x.tensor))
        uniform = (n for n, source in spreads.items() if self.is_uniform(source))
        return frozenset((*shared, *uniform))

    def is_uniform(self, value: int) -> bool:
        """Tells whether the value is computed from scalars alone, and then broadcast in UB."""
        return value in self.origins and self.origins[value] is None

    @cached_property
    def space(self) -> IterationSpace | None:
        """Returns the frame with its kinds of axes and all accesses, or None if it is dynamic."""
        if self.reduced_frame is not None:
            return None
        if self.declared is not None:
            return self.declared.nominal() if self.declared.is_planned else None
        return frame_of(self.signature)

    def access_of(self, tensor: Input | Output) -> StridedAccess:
        """Returns where a load or store finds its tensor, over the parallel axes of a static frame.

        The offset counts from the start of what the caller passes. A kernel's pointer to a view
        includes it already. In a dynamic frame, the host asks with `ub.frame_strides`.
        """
        assert self.space is not None
        offset = self.space.accesses[tensor.name].offset
        return StridedAccess(self.space.strides(tensor.name), offset)

    def source_of(self, spread: StepOp) -> int:
        """Returns the number of the value that a `bcast.spread` broadcasts."""
        return self.number[spread.operands[0]]

    def shape_key(self, value: int) -> Hashable:
        """Returns a key that is equal for two values if one vector loop can compute both."""
        origin = self.origins.get(value)
        key = value in self.origins if origin is None else origin.layout_key
        if self.reduced_frame is None:
            return key
        return key, value in self.reduced, self.sweeps.stage_of(value)

    @cached_property
    def sparsity(self) -> int:
        """Returns the greatest `Signature.sparsity` among the inputs that are broadcast in UB."""
        tensors = (load.tensor for load in self.origins.values() if load)
        return max(filter(None, map(self.signature.sparsity, tensors)), default=1)

    def _load(self, tensor: Input, view: ViewOp) -> Load:
        if (frame := self.reduced_frame) is not None:
            has_gaps = target_of(self.func).broadcast_in_transfer and not frame.is_dense(tensor)
            strides = None if self.declared is None else self.declared.strides[tensor.name]
            return Load(tensor, (1,), has_gaps or not frame.is_full(tensor), strides)
        if view.access is not None:
            return Load(tensor, view.access.strides)
        if self.space is not None and self.declared is not None:
            return Load(tensor, self.space.strides(tensor.name))
        known = known_strides(self.signature, tensor)
        if self.declared is None or known == (0,):
            return Load(tensor, known or (1,), is_dynamic=known is None)
        is_dynamic = self.declared.is_broadcast(tensor.name)
        return Load(tensor, (1,), is_dynamic, self.declared.strides[tensor.name])

    def _add(self, op: Operation, results: Sequence[SSAValue]) -> None:
        for result in results:
            if pattern_of(result.type) != self._pattern:
                raise error_at(op, "this tensor does not have the shape of the function's frame")
            self.number[result] = len(self.values)
            self.values.append(result)

    def _number_of(self, value: SSAValue, user: Operation) -> int:
        if value not in self.number:
            raise error_at(user, "this operand is neither a view of an input nor a step's result")
        return self.number[value]

    def tile_element(self, value: int) -> Element:
        """Returns the element type of a value's tile.

        A stored value takes its output's type, which may differ if a bitcast renames the tile. The
        copy to GM needs that type, whereas an instruction can reinterpret its operands.
        """
        if value in self._elements:
            return self._elements[value]
        is_scratch = value in self.reduction_scratch.values()
        stores = None if is_scratch else self.stores.get(self.number[self.values[value]])
        return stores[0].element if stores else element_of(self.values[value].type)

    def is_mask(self, value: int) -> bool:
        """Tells whether the value's tile holds one bit for each element."""
        return is_mask(self.values[value])

    @cached_property
    def element_bytes(self) -> list[int]:
        """Returns the size of each value's element type, by the value's number."""
        numbered = enumerate(self.values)
        return [(self._elements.get(n) or element_of(value.type)).bytes for n, value in numbered]

    @cached_property
    def element_bits(self) -> list[int]:
        """Returns the bits that one element of each value takes in UB, which is 1 for a mask."""
        return [1 if self.is_mask(n) else 8 * size for n, size in enumerate(self.element_bytes)]

    @cached_property
    def may_bypass(self) -> list[int]:
        """Returns the inputs that may bypass the L2 cache, which are those not updated in place.

        Stores go through the cache, and not every chip says what a load past it does to a line
        that an earlier tile's store has left dirty.
        """
        replaced = set(map(self.signature.aliased_input, self.signature.outputs))
        return [value for value, load in self.loads.items() if load.tensor not in replaced]

    def name(self, value: int) -> str:
        """Returns a name for the value: the user's if it has one, and otherwise a made-up one."""
        if value in self._names:
            return self._names[value]
        if value in self.loads:
            return self.loads[value].tensor.name
        if value in self.staging.values():
            return self.name(self.number[self.values[value]])
        if value in self.spread_of_scratch or value in self.reduction_scratch.values():
            return f"{self.name(self.number[self.values[value]])}_scratch"
        if value == self.product and value not in self.stores:
            return name_of(self.values[value]) or "product"
        stored_as = self.stores[value][0].name if value in self.stores else None
        return name_of(self.values[value]) or stored_as or f"t{value - len(self.loads)}"

    def graph(
        self,
        in_place: bool,
        early_stores: bool,
        invariant: Collection[int] = (),
        small: Collection[int] = (),
        early_loads: bool = False,
        shortcuts: Shortcuts = _NO_SHORTCUTS,
    ) -> Graph:
        """Returns the graph on which liveness and buffers are computed.

        No result may take the buffer of a value that is `invariant` across iterations, or that is
        `small` because it is loaded at its own size. The node of a spread that `shortcuts` skips
        reads and writes nothing. The flags mean what they do in a `Plan`.
        """
        outputs = {value: self._replaced(*stores) for value, stores in self.stores.items()}
        work = self.work
        nodes = [self._node(step, in_place, shortcuts) for step in work]
        sources = {value: self.spread_uses[value].source for value in shortcuts.skipped}
        if sources or shortcuts.compact:
            nodes = [_shortened(node, sources, shortcuts.compact) for node in nodes]
        last_reader = {value: index for index, node in enumerate(nodes) for value in node.reads}
        for index, (step, node) in enumerate(zip(work, nodes, strict=True)):
            if node.tied is not None and (last_reader[node.tied] != index or node.tied in outputs):
                assert not isinstance(step, ImageStep)
                raise error_at(step, "this overwrites a value that is still needed")
        small, private = {*small, *self.reduced}, self.kept.union(invariant, self.results)
        private = frozenset(sources.get(value, value) for value in private)
        widths = [0 if n in small else bits for n, bits in enumerate(self.element_bits)]
        for scratch in {image.aid for image in self.images} - self.tables:
            widths[scratch] = SCRATCH_BITS
        return Graph(nodes, outputs, early_stores, widths, private, early_loads)

    def _replaced(self, *outputs: Output) -> list[int]:
        """Returns the inputs whose memory the caller may have passed for these outputs."""
        in_place_of = list(map(self.signature.aliased_input, outputs))
        return [value for value, load in self.loads.items() if load.tensor in in_place_of]

    def graph_for(
        self, plan: Plan, shortcuts: Shortcuts = _NO_SHORTCUTS, **values: Collection[int]
    ) -> Graph:
        """Returns `graph` with the plan's flags. `values` are its further arguments."""
        return self.graph(
            plan.in_place,
            plan.early_stores,
            early_loads=plan.early_loads,
            shortcuts=shortcuts,
            **values,
        )

    def _dataflow(self, step: StepOp) -> Node:
        """Returns the values that a step reads and writes, with no constraint on their buffers."""
        reads = tuple(self._number_of(value, step) for value in tensor_operands(step))
        return Node(reads, tuple(self.number[result] for result in step.results))

    def _node(self, step: Work, in_place: bool, shortcuts: Shortcuts) -> Node:
        unused_scratch = shortcuts.unused_scratch
        if isinstance(step, ImageStep):
            aid = step.image.aid
            return step.node(aid in self.tables, aid not in unused_scratch)
        reads, writes, *_ = self._dataflow(step)
        if isinstance(step, AllReduceOp):
            return Node(reads, (*writes, *filter(None, [self.reduction_scratch.get(step)])))
        if step in self.scratch:
            scratch = self.scratch[step]
            if writes[0] in shortcuts.in_place:
                return Node(reads, (*writes, self.staging[step], scratch), tied=reads[0])
            return Node(reads, writes if scratch in unused_scratch else (*writes, scratch))
        if isinstance(step, PrimitiveOp) and step.overwritten is not None:
            return Node(reads, writes, tied=self._number_of(step.inputs[step.overwritten], step))
        if not in_place:
            return Node(reads, writes)
        return Node(reads, writes, overwritable=reads, sources=self._sources.get(step, {}))

    @cached_property
    def _sources(self) -> dict[StepOp, dict[int, frozenset[int]]]:
        """Maps each result of a step that has several to the operands that it is computed from."""
        found = {}
        for step in (each for each in self.steps if len(each.results) > 1):
            sources = {v: frozenset([self._number_of(v, step)]) for v in tensor_operands(step)}
            for op in primitives_of(step):
                parts = (sources.get(value, ()) for value in op.inputs)
                sources[op.result] = frozenset().union(*parts)
            results = zip(step.results, yielded_by(step), strict=True)
            found[step] = {self.number[result]: sources[value] for result, value in results}
        return found


def _shortened(node: Node, sources: Mapping[int, int], compact: Collection[int]) -> Node:
    """Returns the node as it is if the spreads of these `sources` are skipped."""
    if node.writes[0] in sources:
        return Node((), ())
    broadcast = {sources.get(value, value) for value in node.reads if value in compact}
    reads, overwritable = (
        tuple(dict.fromkeys(sources.get(value, value) for value in each))
        for each in (node.reads, node.overwritable)
    )
    return node._replace(
        reads=reads, overwritable=tuple(each for each in overwritable if each not in broadcast)
    )
