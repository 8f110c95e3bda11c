"""Prices the broadcasts of a chip whose copies cannot broadcast, call by call as they are printed.

A call repeats over 8 blocks at a time. Its strides count blocks, and one of 0 broadcasts.
"""

import math
from collections.abc import Sequence

from bcast.support.numbers import ceil_div
from bcast.targets.costs import BLOCKS_IN_A_REPEAT, MOST_REPEATS, Cost, CostModel
from bcast.targets.model import Instruction, Target

_MOST_BLOCKS_IN_A_STRIDE = 255
_CONFLICTING_STRIDE = 4
"""Of the strides below 8, this one puts two blocks of a repeat into each group of banks."""
_OFFSET_BYTES = 4
_TYPICAL_BOX = (64, 64)


def instruction_on_rows(
    model: CostModel,
    instruction: Instruction,
    width: int,
    rows: int,
    columns: int,
    pitch: int,
    by_banks: float = 0,
) -> Cost:
    """Prices an instruction with a broadcast source, on rows of elements of `width` bytes."""
    block = model.target.block_bytes // width
    lanes, step = BLOCKS_IN_A_REPEAT * block, pitch // block
    in_a_row, has_tail = ceil_div(columns, lanes), columns > lanes and columns % lanes > 0
    repeats = rows * in_a_row
    if step < BLOCKS_IN_A_REPEAT <= rows:
        whole, left = divmod(rows, BLOCKS_IN_A_REPEAT)
        blocks = ceil_div(columns, block)
        calls = blocks * (ceil_div(whole, MOST_REPEATS) + (left > 0))
        repeats = blocks * (whole + (left > 0)) * (2 if step == _CONFLICTING_STRIDE else 1)
    elif step <= _MOST_BLOCKS_IN_A_STRIDE and in_a_row < rows * (1 + has_tail):
        calls = in_a_row * ceil_div(rows, MOST_REPEATS)
    else:
        calls = rows * (ceil_div(in_a_row - has_tail, MOST_REPEATS) + has_tail)
    as_one_call = model.instruction(
        instruction, len(instruction.operands) + 1, repeats * lanes, by_banks
    )
    return model.vector_work(as_one_call.hold - model.target.timing.vector_start_cycles, calls)


def fills_only_blocks(
    rows: int, columns: int, pitch: int, width: int, down: bool, target: Target
) -> bool:
    """Tells whether a repeat of constant rows makes one block of each source element."""
    return columns * width == target.block_bytes and (rows == 1 or (down and pitch == columns))


def repeat(
    model: CostModel, rows: int, columns: int, pitch: int, width: int, down: bool, across: bool
) -> Cost:
    """Prices a broadcast in UB that is done by copies with block strides.

    `down` and `across` say whether the source varies down the rows and along a row. If it is
    constant along a row, a fill of one block for each row comes first.
    """
    target, block = model.target, model.target.block_bytes // width
    if not across and fills_only_blocks(rows, columns, pitch, width, down, target):
        return _fill(model, rows)
    sources = rows if down else 1
    if pitch == columns and down == across:
        rows, columns = 1, rows * columns
    is_packed = rows > 1 and pitch % block > 0
    if is_packed and across:
        first = gather(model, [min(rows, block), columns], width)
        further = ceil_div(rows, block) - 1
        rest = _copies(model, further, block * columns * width)
        return model.with_barriers(Cost.of_sequence([first, rest]), 1 if further else 0)
    if is_packed:
        # On average, a row starts in the middle of a block.
        per_row = ceil_div(columns * width + target.block_bytes // 2, target.register_bytes)
        cost = model.vector_work(rows * per_row, min(rows, block) * per_row)
    else:
        cost = _copies(model, rows, columns * width)
    return cost if across else _after_fill(model, sources, cost)


def has_rows_of_blocks(axes: Sequence[tuple[int, int]], width: int, target: Target) -> bool:
    """Tells whether copies can move a box of these sizes and strides, with no gather."""
    *outer, (columns, across) = [each for each in axes if each[0] > 1] or [(1, 1)]
    block = target.block_bytes // width
    if not outer or columns % block or across > 1:
        return False
    if across:
        return all(stride % block == 0 for _, stride in outer)
    return _span(outer) * block <= math.prod(size for size, _ in axes)


def box(model: CostModel, axes: Sequence[tuple[int, int]], width: int) -> Cost:
    """Prices a broadcast in UB of a box with these sizes and strides, listed outermost first."""
    sizes = [size for size, _ in axes if size > 1]
    if not has_rows_of_blocks(axes, width, model.target):
        return gather(model, sizes, width)
    *outer, (columns, across) = (each for each in axes if each[0] > 1)
    rows = max(sizes[:-1])
    cost = _copies(model, rows, columns * width).repeated(math.prod(sizes[:-1]) // rows)
    return cost if across else _after_fill(model, _span(outer), cost)


def gather(model: CostModel, sizes: Sequence[int], width: int) -> Cost:
    """Prices a broadcast in UB that is done by a gather.

    The gather first builds an index sequence by doubling, and then computes the offsets in three
    passes for each axis. For narrow elements, it does that in several parts.
    """
    elements, passes = math.prod(sizes), 3 * sum(size > 1 for size in sizes) + 1
    calls = offsets_per_element(width) * (passes + (elements - 1).bit_length())
    cycles = (passes + model.target.timing.gather_cycles) * ceil_div(elements, model.target.lanes)
    return model.with_barriers(model.vector_work(cycles, calls + 1), calls - 1)


def offsets_per_element(width: int) -> int:
    """Returns how many elements of `width` bytes a gather's scratch needs for each offset."""
    return max(1, _OFFSET_BYTES // width)


def gathered_for_an_unaligned_row(model: CostModel) -> int:
    """Returns how many elements a gather handles in the time that one unaligned row wastes."""
    typical = gather(model, _TYPICAL_BOX, _OFFSET_BYTES)
    return round(model.unaligned_row_cycles * math.prod(_TYPICAL_BOX) / typical.hold)


def _span(axes: Sequence[tuple[int, int]]) -> int:
    return 1 + sum((size - 1) * stride for size, stride in axes)


def _fill(model: CostModel, blocks: int) -> Cost:
    return model.vector_work(ceil_div(blocks, BLOCKS_IN_A_REPEAT))


def _after_fill(model: CostModel, blocks: int, copies: Cost) -> Cost:
    return model.with_barriers(Cost.of_sequence([_fill(model, blocks), copies]), 1)


def _copies(model: CostModel, rows: int, row_bytes: int) -> Cost:
    per_row = ceil_div(row_bytes, model.target.register_bytes)
    calls = min(per_row * ceil_div(rows, MOST_REPEATS), 2 * rows if per_row > 1 else rows)
    return model.vector_work(rows * per_row, calls)
