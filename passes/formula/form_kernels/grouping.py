"""Groups pieces into kernels, in an order in which no input is overwritten too soon."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects.func import FuncOp

from bcast.dialects.bcast.interface import output_ops
from bcast.dialects.bcast.parameters import slots_of
from bcast.dialects.utils.locations import error_at
from bcast.passes.formula.form_kernels.pieces import OutputPiece
from bcast.passes.formula.form_kernels.reductions import have_same_axes
from bcast.passes.formula.form_kernels.tensors import FormulaTensors
from bcast.shapes.in_place import have_same_access
from bcast.shapes.layout import Layout
from bcast.shapes.signature import Output
from bcast.support.errors import InputError


class Group:
    """A group is the pieces that one kernel computes. They have one shape."""

    def __init__(self, piece: OutputPiece, tensors: FormulaTensors):
        self.pieces, self._tensors, self._placement = [piece], tensors, tensors.placement
        self.shape = self._placement.shape(piece.destination)
        self.replaced: dict[str, str] = {}
        """This maps each destination that may be in place to the view whose memory it has."""

    @property
    def reads(self) -> list[str]:
        """Returns the inputs and the views of them that the kernel reads."""
        return [*dict.fromkeys(name for each in self.pieces for name in each.leaves.values())]

    @property
    def operands(self) -> list[str]:
        """Returns all tensors that have an access in the frame. The destinations come last."""
        destinations = (each.destination for each in self.pieces)
        terms = next((each.terms for each in self.pieces if each.mask), None)
        return [*self.reads, *filter(None, [self.mask, terms]), *destinations]

    @property
    def mask(self) -> str | None:
        """Returns the tensor that has stride 0 on the reduced axes, if the kernel reduces."""
        return next((each.mask for each in self.pieces if each.mask), None)

    def takes(self, piece: OutputPiece) -> bool:
        """Tells whether the piece can be computed in the same frame."""
        tensors, ours = self._tensors, [name for each in self.pieces for name in each.tensors]
        if self._placement.shape(piece.destination) != self.shape:
            return False
        if not have_same_axes(tensors, self.mask, piece.mask):
            return False
        apart = tensors.have_frame(ours, self.shape) and tensors.have_frame(
            piece.tensors, self.shape
        )
        return not apart or tensors.have_frame([*ours, *piece.tensors], self.shape)

    def share_reads(self) -> None:
        """Makes the pieces read the same elements through one view, the first that has them."""
        placement, reads = self._placement, set(self.reads)
        first: dict[tuple[str, Layout | str], str] = {}
        shared = {}
        for name in (each.name for each in placement.in_order if each.name in reads):
            access = placement.lineage(name)[-1].name, placement.layout_in(name, self.shape) or name
            shared[name] = first.setdefault(access, name)
        for piece in self.pieces:
            piece.leaves = {read: shared[name] for read, name in piece.leaves.items()}


def group_pieces(
    func: FuncOp, pieces: Sequence[OutputPiece], tensors: FormulaTensors
) -> list[Group]:
    """Returns the groups in the order in which the host launches their kernels."""
    groups: list[Group] = []
    order, writers = TopologicalSorter[Group](), defaultdict[str, list[Group]](list)
    for piece in pieces:
        needed = [
            each for name in piece.leaves.values() for each in writers[tensors.root(name).name]
        ]
        # A piece joins the last kernel that it can, since it may overwrite what others read.
        later = groups[max(map(groups.index, needed), default=-1) + 1 :]
        if (group := next((each for each in reversed(later) if each.takes(piece)), None)) is None:
            groups.append(group := Group(piece, tensors))
        else:
            group.pieces.append(piece)
        order.add(group, *needed)
        writers[tensors.root(piece.destination).name].append(group)
    for group in groups:
        group.share_reads()
    for output, own in zip(tensors.outputs, tensors.own.outputs, strict=True):
        if (replaced := tensors.own.aliased_input(own)) is not None:
            _order_in_place(func, output, replaced.name, groups, tensors, order)
    try:
        return [*order.static_order()]
    except CycleError:
        cause = "this op needs several kernels, and one reads an input that an earlier one replaces"
        raise error_at(func, cause, "leave 'inplace' out") from None


def _order_in_place(
    func: FuncOp,
    output: Output,
    replaced: str,
    groups: Sequence[Group],
    tensors: FormulaTensors,
    order: TopologicalSorter[Group],
) -> None:
    """Pairs each read of an input with the store that replaces it, or orders it before them all."""
    stores = {g: [p.destination for p in g.pieces if p.output is output] for g in groups}
    for group in groups:
        reads = [name for name in group.reads if tensors.root(name).name == replaced]
        if reads and not stores[group]:
            for writer in (each for each in groups if stores[each]):
                order.add(writer, group)
            continue
        for read in reads:
            free = (each for each in stores[group] if each not in group.replaced)
            same = (each for each in free if have_same_access(tensors.placement, read, each))
            if (destination := next(same, None)) is None:
                raise _not_in_place(func, output, replaced, not tensors.own.has_static_shapes)
            group.replaced[destination] = read


def _not_in_place(func: FuncOp, output: Output, replaced: str, is_dynamic: bool) -> InputError:
    needs = "may need" if is_dynamic else "needs"
    reason = f"one tile {needs} elements of '{replaced}' that another tile overwrites"
    cause = f"'{output.name}' cannot take the place of '{replaced}': {reason}"
    fix = "leave 'inplace' out"
    if is_dynamic:
        fix += ", or declare the shapes so that the parts are seen to match, as in [M, 2 * H]"
    return _error(func, output, cause, fix)


def _error(func: FuncOp, output: Output, cause: str, fix: str) -> InputError:
    """Returns an error at an output's declaration, or else at the value that is stored to it."""
    returned = func.get_return_op()
    assert returned is not None
    position = [slot.name for slot in slots_of(func) if slot.is_result].index(output.name)
    own = next((op for op in output_ops(func) if op.output.data == output.name), None)
    return error_at(own or returned.operands[position], cause, fix)
