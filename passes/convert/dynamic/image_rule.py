"""Builds the host's functions that cut a dynamic frame into tiles whose images fit in UB.

The room that an image needs depends on its strides and on the shape of the tile, and not smoothly.
So the host tries the usual tile, and then smaller ones until all images fit.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, IntAttr, StringAttr, i1
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.analysis.images import Image
from bcast.analysis.tiles.broadcast import MOST_ROW_STRIDE
from bcast.analysis.tiles.image import lay_out, typical_room
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.ub.attributes import COMMENT
from bcast.dialects.utils.names import name_of
from bcast.passes.convert.core_split import CoreSplit, split_over_cores
from bcast.passes.convert.dynamic.tile_rule import COUNTING_TILES, grid_of, tile_limit, tile_shape
from bcast.passes.convert.tiling_data import TilingFunction, finish_function, start_function
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, pack_axes, unpack_axes
from bcast.targets.model import Target

_ROWS_OF_A_TRANSPOSING_TILE = 64
_WHOLE = 256
"""Shares of a tile count in these units."""
_ATTEMPTS = 40
"""Each attempt takes off a quarter or more, so the last has one element, which always fits."""


class ImageData(NamedTuple):
    """Holds the operands of the ops on an image. Its axes have the parts first."""

    strides: SSAValue
    steps: SSAValue
    pitch: SSAValue
    slice: SSAValue | None
    """This is None if registers move the parts."""


class LayoutResults(NamedTuple):
    """Holds the results of an image's function."""

    layout: ImageData
    share: SSAValue
    """There is room for this share of the tile, as far as room grows with its size."""


class Cut(NamedTuple):
    """Holds the shape of a full tile, and its number of elements."""

    tile_shape: SSAValue
    elements: SSAValue


class ImageTiling(NamedTuple):
    """Holds the results of the tiling function."""

    used_cores: SSAValue
    split: CoreSplit
    tile_shape: SSAValue
    grid: SSAValue


def layout_function(
    name: str, rank: int, image: Image, plan: Plan, target: Target
) -> TilingFunction[LayoutResults]:
    """Returns the function that lays out an image, from the tile's shape and the strides in GM."""
    axes, arguments = ub.AxesType(IntAttr(rank)), _image_arguments(image, rank, "")
    comment = (
        f"Lays out a tile of {image.name} in UB as it lies in GM. Its buffers hold `share` of it, "
        "out of kWhole."
    )
    arguments = {"tile_shape": axes, **arguments}
    func, build = start_function(f"{name}.{image.name}_layout", arguments, comment)
    shape, strides = (unpack_axes(build, each) for each in func.args[:2])
    spacing = build.index(func.args[2] if len(image.parts) > 1 else 0)
    shape, strides = [build.index(len(image.parts)), *shape], [spacing, *strides]
    steps, pitch, slice_size, needed = lay_out(build, image, shape, strides, target)
    share, rooms = _whole(build), typical_room(image, plan.tile_elems, target)
    for what, has, needs in zip(rooms._fields, rooms, needed, strict=True):
        if has:
            room = build.constant(has * _WHOLE, f"k{what.title()}RoomTimesWhole")
            share = build.min(share, (room // build.max(needs, 1)).named(f"{what}_share"))
    layout = ImageData(
        pack_axes(strides, "all_strides"),
        pack_axes(steps, "steps"),
        pitch.named("pitch").value,
        None if target.register_chains else slice_size.named("slice").value,
    )
    return finish_function(func, LayoutResults(layout, share.named("share").value))


def _whole(build: IndexBuilder) -> Index:
    return build.constant(_WHOLE, "kWhole")


def _image_arguments(image: Image, rank: int, prefix: str) -> dict[str, Attribute]:
    """Returns what the host asks about an image: its strides, and the distance between parts."""
    strides: dict[str, Attribute] = {f"{prefix}strides": ub.AxesType(IntAttr(rank))}
    return strides | {f"{prefix}spacing": IndexType()} if len(image.parts) > 1 else strides


def cut_function(name: str, rank: int, row_multiple: int, target: Target) -> TilingFunction[Cut]:
    """Returns the function that gives the tile of at most `limit` elements.

    The tile is flat, unless some operand is transposed. It then takes a piece of each of several
    rows, so that this operand has runs too. Such a piece is a `row_multiple` of elements.
    """
    arguments = {"extents": ub.AxesType(IntAttr(rank)), "limit": IndexType(), "is_transposed": i1}
    func, build = start_function(
        f"{name}.cut", arguments, "Cuts a tile of at most `limit` elements."
    )
    multiple, lanes = (
        build.constant(row_multiple, "kRowMultiple"),
        build.constant(target.lanes, "kLanes"),
    )
    extents, limit = unpack_axes(build, func.args[0]), build.index(func.args[1])
    # An empty frame has one row, of no length.
    length = build.max(extents[-1], 1).named("length")
    even = length.ceil_div(length.ceil_div(limit)).round_up(lanes).named("even")
    flat = build.min(even, limit).named("flat", "A flat tile takes an even piece of a long row.")
    per_row = limit // build.min(
        extents[-2], build.constant(_ROWS_OF_A_TRANSPOSING_TILE, "kTransposedRows")
    )
    piece = build.max(
        per_row.named("per_row") // multiple * multiple,
        build.constant(target.block_bytes, "kShortestPiece"),
    )
    piece = build.min(piece, flat).named(
        "piece", "For a transposed operand to have runs too, a tile takes a piece of several rows."
    )
    columns = build.min(build.select(func.args[2], piece, flat), length).named("columns")
    is_whole = build.compare(columns, "eq", length)
    is_aligned = build.compare(columns % multiple, "eq", 0)
    may_stack = build.any_of([is_whole, build.all_of([func.args[2], is_aligned])])
    why = "Only rows that start on a block can lie beside each other, unless they are whole."
    build.name_condition(may_stack, "may_stack", why)
    sizes = tile_shape(extents, columns, build.select(may_stack, limit // columns, 1))
    elements = math.prod(sizes[1:], start=sizes[0]).named("elements")
    return finish_function(func, Cut(pack_axes(sizes, "tile_shape"), elements.value))


def tiling_function(
    name: str,
    rank: int,
    cut: TilingFunction[Cut],
    layouts: Mapping[Image, TilingFunction[LayoutResults]],
    plan: Plan,
    target: Target,
    stays_flat: bool,
) -> TilingFunction[ImageTiling]:
    """Returns the function that chooses the tile. It takes each image's arguments in turn."""
    arguments: dict[str, Attribute] = {"extents": ub.AxesType(IntAttr(rank)), "cores": IndexType()}
    for image in layouts:
        arguments |= _image_arguments(image, rank, f"{image.name}_")
    comment = "Chooses a tile whose images fit in UB, and shares the tiles among the cores."
    func, build = start_function(f"{name}.tiling", arguments, comment)
    (frame, cores), rest = func.args[:2], iter(func.args[2:])
    asked = {image: [next(rest) for _ in _image_arguments(image, rank, "")] for image in layouts}
    extents = unpack_axes(build, frame)
    strides = [each[0] for each in asked.values()]
    is_transposed = build.truth(False) if stays_flat else _is_transposed(extents, strides)

    def attempt(build: IndexBuilder, limit: SSAValue) -> tuple[SSAValue, SSAValue]:
        shape, elements = cut.call(build, [frame, limit, is_transposed])
        share = _whole(build)
        for image, function in layouts.items():
            share = build.min(share, function.call(build, [shape, *asked[image]]).share)
        fits = named(build.compare(share.named("least_share"), "eq", _whole(build)), "fits")
        kept = build.min(share, build.constant(_WHOLE * 3 // 4, "kThreeQuarters"))
        smaller = build.max(kept * elements // _whole(build), 1)
        return build.select(fits, limit, smaller.named("smaller")).value, fits

    total = math.prod(extents[1:], start=extents[0]).named("total")
    limit = _until_done(build, tile_limit(total, cores, plan, target).value, attempt)
    shape = cut.call(build, [frame, limit, is_transposed]).tile_shape
    grid = grid_of(extents, unpack_axes(build, shape))
    tiles = math.prod(grid[1:], start=grid[0]).named("tiles", COUNTING_TILES)
    results = ImageTiling(*split_over_cores(tiles, cores, None), shape, pack_axes(grid, "grid"))
    return finish_function(func, results)


def _is_transposed(extents: Sequence[Index], strides: Sequence[SSAValue]) -> SSAValue:
    """Emits the test that some image lies along the last axis but one, and rows may be cut."""
    build, tests = extents[0].builder, []
    for each in strides:
        *_, down, across = unpack_axes(build, each)
        tests.append(
            build.all_of([build.compare(down, "sgt", 0), build.compare(down, "slt", across)])
        )
        build.name_condition(tests[-1], f"{name_of(each)}_cross")
    fits_a_copy = build.compare(
        extents[-1], "sle", build.constant(MOST_ROW_STRIDE, "kMostRowStride")
    )
    why = "An image is transposed if its rows are closer to each other than its columns."
    return named(build.all_of([build.any_of(tests), fits_a_copy]), "is_transposed", why)


def _until_done(
    build: IndexBuilder,
    first: SSAValue,
    attempt: Callable[[IndexBuilder, SSAValue], tuple[SSAValue, SSAValue]],
) -> SSAValue:
    """Emits a loop that replaces a limit by that of `attempt`, until that says it is done."""
    types = IndexType(), i1
    body, done, trying = Block(arg_types=[IndexType(), *types]), Block(), Block()
    start, stop, step = (
        build.value(0),
        build.value(build.constant(_ATTEMPTS, "kAttempts")),
        build.value(1),
    )
    loop = build.insert(scf.ForOp(start, stop, step, [first, build.truth(False)], body))
    _, limit, is_done = map(named, body.args, ("attempt", "tried_limit", "is_done"))
    body.add_op(choice := scf.IfOp(is_done, types, Region(done), Region(trying)))
    body.add_op(scf.YieldOp(*map(named, choice.results, ("next_limit", "has_fitted"))))
    done.add_op(scf.YieldOp(limit, is_done))
    trying.add_op(scf.YieldOp(*attempt(build.at(InsertPoint.at_end(trying)), limit)))
    loop.attributes[COMMENT] = StringAttr("Shrink the tile by a quarter or more until it fits.")
    return loop.results[0]
