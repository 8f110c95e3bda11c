"""Lays out an image, which is a box of a tensor that lies in UB as it does in GM.

The axes that step through GM with no gap, or only a short one, form a *run*, which one row of a
copy moves. Each run starts on a block in UB. So the two halves of whole rows are one run, and so
are two interleaved parts, while a column has a run for each element.

The rule is written once, for numbers and for IR alike: the planner applies it to static shapes, and
the host to those of a launch.
"""

from collections.abc import Sequence
from itertools import product
from typing import Generic, NamedTuple, TypeVar

from bcast.analysis.images import Image
from bcast.analysis.tiles.numbers import Arithmetic, IndexNumber, divided_up, rounded_up
from bcast.targets.image_costs import SLICES, word_bytes
from bcast.targets.model import Target

_N = TypeVar("_N", bound=IndexNumber)


class Room(NamedTuple, Generic[_N]):
    """Holds the elements of UB that an image needs, that each part does, and its scratch."""

    image: _N
    part: _N
    scratch: _N


class ImageLayout(NamedTuple, Generic[_N]):
    """Holds the operands of the ops that move an image and its parts."""

    steps: Sequence[_N]
    pitch: _N
    """An axis belongs to the run if its step is below this."""
    slice: _N
    """The parts are moved in slices of this many elements. It is 0 if they need none."""
    room: Room[_N]


def lay_out(
    numbers: Arithmetic[_N],
    image: Image,
    shape: Sequence[_N],
    strides: Sequence[_N],
    target: Target,
) -> ImageLayout[_N]:
    """Returns the layout of a full tile, whose `shape` and `strides` have the parts first."""
    named, select, compare = numbers.named, numbers.select, numbers.compare
    block, zero = target.block_bytes // image.element.bytes, numbers.index(0)
    a_block, elements = numbers.constant(block, "kBlockElements"), numbers.index(1)
    for size in shape[1:]:
        elements *= size
    # A gap of up to a block costs no more than a further row would. A tile of one element joins
    # nothing, so that it needs no scratch, and always fits.
    is_one = compare(named(elements, "elements"), "eq", 1)
    gap = named(select(is_one, -1, a_block if image.takes_gaps else 0), "longest_gap")

    run, outside = numbers.index(1), list(shape)
    inner_first = [0, *reversed(range(1, len(shape)))]
    # The second pass finds the axes that lie outside a later one, as a transposed axis does.
    for prefix, axis in product(("first_", ""), inner_first):
        joined = select(compare(strides[axis], "sle", run + gap), outside[axis], 1)
        joined = named(joined, f"{prefix}joined{axis}")
        run = named(run + (joined - 1) * strides[axis], f"{prefix}run{axis}")
        outside[axis] = named(outside[axis] // joined, f"{prefix}outside{axis}")
    total = pitch = named(
        rounded_up(run, a_block),
        "pitch",
        "Join into one run, which one row of a copy moves, each axis that continues it with at "
        "most a short gap. A second pass finds transposed axes. Axis 0 counts the parts.",
    )

    steps = list(strides)
    for axis in inner_first:
        before, total = total, named(total * outside[axis], f"room{axis}")
        why = "In UB, the runs lie one after another." if axis == inner_first[-1] else ""
        step = select(compare(outside[axis], "sgt", 1), before, steps[axis])
        steps[axis] = named(step, f"step{axis}", why)
    layout = ImageLayout(steps, pitch, zero, Room(total, elements, zero))
    return layout if target.register_chains else _with_slices(numbers, image, shape, layout, block)


def _with_slices(
    numbers: Arithmetic[_N], image: Image, shape: Sequence[_N], layout: ImageLayout[_N], block: int
) -> ImageLayout[_N]:
    """Cuts the parts into slices along their outermost axis, unless their rows are whole blocks."""
    select, compare, steps, parts = numbers.select, numbers.compare, layout.steps, len(image.parts)
    named, a_block = numbers.named, numbers.constant(block, "kBlockElements")
    elements = size = step = numbers.index(1)
    span = named(steps[0] * (parts - 1) + 1, "span0")
    skew = steps[0] % a_block if parts > 1 else numbers.index(0)
    for axis in reversed(range(1, len(shape))):
        extent, apart = named(shape[axis], f"size{axis}"), steps[axis]
        is_apart = numbers.all_of([compare(extent, "sgt", 1), compare(apart, "ne", size * step)])
        numbers.name_condition(is_apart, f"is_apart{axis}")
        skew = named(
            skew + select(is_apart, apart % a_block + elements % a_block, 0), f"skew{axis}"
        )
        step = named(select(is_apart, apart, step), f"outer_step{axis}")
        size = named(select(is_apart, 1, size) * extent, f"outer_size{axis}")
        elements = named(elements * extent, f"elements{axis}")
        span = named(span + (extent - 1) * apart, f"span{axis}")
    # That axis now has this `size` and `step`, with all the axes that continue it.
    inside = named(
        span - (size - 1) * step,
        "inside",
        "Find the outermost axis of a part. The skew is 0 if every row is whole blocks.",
    )
    period = named(elements // size, "period")

    granule = a_block
    for fewer in (block >> shift for shift in range(1, block.bit_length())):
        is_aligned = compare(step * fewer % a_block + period * fewer % a_block, "eq", 0)
        numbers.name_condition(is_aligned, f"aligns_by{fewer}")
        granule = named(select(is_aligned, fewer, granule), f"granule{fewer}")
    rows = named(
        numbers.min(
            rounded_up(divided_up(size, numbers.constant(SLICES, "kSlices")), granule), size
        ),
        "even_rows",
        "Skewed parts move in slices of that axis, each of which must start on a block.",
    )
    if image.is_stored:
        why = "Slices that overlap in the image would be written over each other."
        rows = named(select(compare(step, "slt", inside), size, rows), "rows", why)

    before_last = named((size - 1) // rows * rows, "before_last")
    in_image = named(rounded_up((rows - 1) * step + inside, a_block), "in_image")
    in_part = named(rounded_up(rows * period, a_block), "in_part")
    words = image.element.bytes // word_bytes(image.element.bytes)
    numbers.name_condition(is_whole := compare(skew, "eq", 0), "has_whole_blocks")
    room = Room(
        named(
            select(is_whole, layout.room.image, before_last * step + in_image),
            "image_room",
            "The last slice needs as much room as any other.",
        ),
        named(select(is_whole, elements, before_last * period + in_part), "part_room"),
        named(select(is_whole, 0, (in_image + in_part * parts) * (words * block)), "scratch_room"),
    )
    return ImageLayout(steps, layout.pitch, select(is_whole, 0, rows * period), room)


def typical_room(image: Image, elements: int, target: Target) -> Room[int]:
    """Returns the room that an image gets if only a launch tells its layout.

    It suffices for a tile of this many elements whose parts leave no gaps. For any other, the host
    cuts a smaller tile.
    """
    parts, per_word = len(image.parts), 2 // word_bytes(image.element.bytes)
    scratch = 0 if target.register_chains else (2 * parts + 1) * elements * per_word
    return Room(parts * elements, elements, scratch)
