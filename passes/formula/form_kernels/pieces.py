"""Cuts each output into pieces, each of which is one element-wise expression of views of inputs.

A view of an element-wise result is that operation on the same view of each operand, once they are
broadcast. So each value is read along a *path* of views, which grows on the way from an output to
the inputs. At a concat, the output is cut into the elements that come from each part.

A value that a piece can neither read along its path nor compute in its frame is stored in the
workspace by pieces of its own, and is then read as an input is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.dialects.bcast import BroadcastOp, PrimitiveOp, is_scalar
from bcast.dialects.bcast.virtual import ComputedOp
from bcast.dialects.utils.locations import error_at
from bcast.passes.formula.form_kernels import reductions
from bcast.passes.formula.form_kernels.tensors import SPLIT_IT, TOO_LARGE, FormulaTensors
from bcast.shapes import views
from bcast.shapes.extents import product
from bcast.shapes.layout import COPY_IT
from bcast.shapes.signature import Output
from bcast.support.limits import MOST_OPS, MOST_PIECES


class Read(NamedTuple):
    """A read is a value of the formula, as the views of `path` show it."""

    value: SSAValue
    path: reductions.Path


@dataclass
class OutputPiece:
    """A piece stores one expression to `destination`, which is all or part of an output."""

    output: Output
    """This may also stand for a tensor in the workspace."""
    destination: str
    is_whole: bool
    operands: dict[Read, list[Read]] = field(default_factory=dict)
    """This has each read after its operands, so the last is stored. A view has one operand."""
    leaves: dict[Read, str] = field(default_factory=dict)
    """This gives the tensor in memory that each read without operands takes."""
    combiners: dict[Read, views.Combiner] = field(default_factory=dict)
    """This has the reads that are reductions."""
    mask: str | None = None
    """If there are reductions, this tensor has stride 0 on the axes that they all reduce."""
    terms: str | None = None
    """If the frame may be larger than the mask, this tells along which axes."""

    @property
    def tensors(self) -> list[str]:
        """Returns all tensors that have an access in the piece's frame."""
        return [*self.leaves.values(), *filter(None, [self.mask, self.terms]), self.destination]


class _Cut(NamedTuple):
    """A cut selects elements of a destination, and says which part of each concat they read."""

    restrictions: tuple[views.Restrict, ...] = ()
    parts: Mapping[str, int] = {}
    """A concat is known by the name of the view along which it is read."""
    widening: reductions.Path = ()
    """If the destination holds reduced values, these views broadcast it over their operand."""


class _Retry(Exception):
    """The current cut gives no piece, and these take its place."""

    def __init__(self, *cuts: _Cut):
        self.cuts = cuts


class _MustStore(Exception):
    """The named tensor must be stored in the workspace."""

    def __init__(self, name: str):
        self.name = name


class PieceFinder:
    """Finds the pieces of a formula's outputs, and of the values that it must store in between."""

    def __init__(self, func: FuncOp, tensors: FormulaTensors):
        self._func, self._tensors = func, tensors
        self._names = {value: name for name, value in tensors.values.items()}
        self._stored: dict[str, Output] = {}
        """This maps each value that is stored in the workspace to the output that stands for it."""
        self._reads = 0

    def pieces(self) -> list[OutputPiece]:
        """Returns the pieces, each after those whose results it reads."""
        tensors = self._tensors
        while True:
            try:
                return self._pieces()
            except _MustStore as needed:
                temporary, name = tensors.add_temporary(needed.name), f"{needed.name}_out"
                self._stored[needed.name] = Output(
                    tensors.names.new(name),
                    temporary.element,
                    is_list=tensors.own.has_lists,
                    into=temporary.name,
                )
                self._check_count(len(self._stored))

    def _pieces(self) -> list[OutputPiece]:
        found, self._reads = list[OutputPiece](), 0
        for output, value, destination in self._assignments():
            pending = [_Cut()]
            while pending:
                try:
                    found.append(self._piece(output, value, destination, pending.pop()))
                except _Retry as retry:
                    pending += reversed(retry.cuts)
                self._check_count(len(found) + len(pending))
        return found

    def _check_count(self, pieces: int) -> None:
        if pieces > MOST_PIECES:
            cause = f"this op's concats and reductions cut it into more than {MOST_PIECES} pieces"
            raise error_at(self._func, cause, "move some of them to an op of their own")

    def _assignments(self) -> Iterator[tuple[Output, SSAValue, str]]:
        """Yields each value that is stored, with its output and the tensor that it fills."""
        tensors, returned = self._tensors, self._func.get_return_op()
        assert returned is not None
        for name in [each.name for each in tensors.placement.in_order if each.name in self._stored]:
            yield self._stored[name], tensors.values[name], str(self._stored[name].into)
        for output, value in zip(tensors.outputs, returned.operands, strict=True):
            assert output.into is not None
            if isinstance(kind := tensors[output.into].derivation, views.Assemble):
                for name, part in zip(kind.values, kind.parts, strict=True):
                    yield output, tensors.values[name], part
            else:
                yield output, value, output.into

    def _cuts(self, cut: _Cut, mask: str) -> Iterator[_Cut]:
        """Yields a cut for each part of a concat that some of the selected elements may read."""
        tensors, placement = self._tensors, self._tensors.placement
        within = tensors.before_reshapes(tensors.through(mask, cut.restrictions))
        selected = product(placement.shape(within).axes)
        for part in range(len(placement.concat_of(mask).parts)):
            restriction, parts = views.Restrict(within, part), {**cut.parts, mask: part}
            if (kept := placement.count_kept(restriction)) == selected:
                yield cut._replace(parts=parts)
                return
            if kept != 0:
                yield cut._replace(restrictions=(*cut.restrictions, restriction), parts=parts)

    def _piece(self, output: Output, value: SSAValue, destination: str, cut: _Cut) -> OutputPiece:
        tensors = self._tensors
        is_whole = tensors[destination].view is None and not cut.restrictions
        viewed = tensors.through(destination, (*cut.widening, *cut.restrictions))
        piece = OutputPiece(output, viewed, is_whole)
        # A formula may be thousands of ops deep, which is too much for recursion.
        stored = Read(value, (views.BroadcastTo(destination), *cut.widening))
        pending: list[tuple[Read, list[Read] | None]] = [(stored, None)]
        while pending:
            read, operands = pending.pop()
            if operands is not None:
                piece.operands[read] = operands
            elif read not in piece.operands:
                self._count_read()
                operands = self._operands(read, cut, piece)
                pending += [(read, operands), *((each, None) for each in reversed(operands))]
        shape = tensors.placement.shape(piece.destination)
        if tensors.own.has_static_shapes and not tensors.have_frame(piece.tensors, shape):
            raise _MustStore(self._reshaped_in(piece))
        return piece

    def _operands(self, read: Read, cut: _Cut, piece: OutputPiece) -> list[Read]:
        """Returns the tensors that a read takes, or makes it a leaf if it takes one in memory."""
        tensors, (value, path) = self._tensors, read
        if (name := self._names.get(value)) is None:
            if not isinstance(op := value.owner, PrimitiveOp | BroadcastOp):
                raise error_at(value, "only primitives can compute a value that is viewed")
            return [Read(each, path) for each in op.operands if not is_scalar(each.type)]
        tensor, lineage = tensors[name], tensors.placement.lineage(name)
        stored = [
            p.name for p in lineage if self._stored.get(p.name, piece.output) is not piece.output
        ]
        if name in stored or (lineage[-1].is_given and not stored):
            held = str(self._stored[name].into) if stored else name
            # One element is the same in every view of its broadcast.
            is_one = set(tensor.shape) <= {1}
            viewed = held if is_one else tensors.through(held, (*path, *cut.restrictions))
            piece.leaves[read] = tensors.before_broadcast(viewed)
            return []
        if tensor.view is not None:
            return [Read(tensors.values[tensor.view.source], (tensor.view.kind, *path))]
        if isinstance(tensor.virtual, views.Concat):
            part = self._part_of(name, path, cut, piece)
            return [
                Read(tensors.values[tensor.virtual.parts[part]], (views.Embed(name, part), *path))
            ]
        if isinstance(tensor.virtual, views.Reduction):
            return [self._reduced(name, tensor.virtual, read, cut, piece)]
        if not (isinstance(op := value.owner, ComputedOp) and op.value is not None):
            raise error_at(value, f"'{name}' has a shape but no values, so nothing can read it")
        # A broadcast that follows covers this one.
        is_covered = bool(path) and isinstance(path[0], views.BroadcastTo)
        return [Read(op.value, path if is_covered else (views.BroadcastTo(name), *path))]

    def _part_of(self, concat: str, path: reductions.Path, cut: _Cut, piece: OutputPiece) -> int:
        """Returns the part of a concat that the cut reads, or has the cut made finer."""
        if (mask := self._tensors.through(concat, path)) in cut.parts:
            return cut.parts[mask]
        cuts = [*self._cuts(cut, mask)]
        # A reduction needs all its elements in one piece.
        is_in_reduction = any(read not in piece.operands for read in piece.combiners)
        if is_in_reduction and any(each.restrictions for each in cuts):
            raise _MustStore(concat)
        raise _Retry(*cuts)

    def _reduced(
        self, name: str, kind: views.Reduction, read: Read, cut: _Cut, piece: OutputPiece
    ) -> Read:
        """Enters a reduction in the piece, and returns the read of its operand."""
        tensors, operand = self._tensors, self._tensors.values[kind.operand]
        if reductions.is_trivial(tensors, name, kind.operand):
            return Read(operand, (views.ReshapeAs(name), *read.path))
        if cut.restrictions:
            raise _MustStore(name)
        if reductions.is_only_reshaped(tensors, name, read.path) and not (
            cut.widening or piece.mask
        ):
            raise _Retry(_Cut(widening=(views.ReshapeAs(name), views.BroadcastTo(kind.operand))))
        found = reductions.in_frame(tensors, name, kind.operand, read.path)
        if found is None or not reductions.have_same_axes(tensors, piece.mask, found.mask):
            raise _MustStore(name)
        if found.may_stretch and cut.widening:
            raise _MustStore(name)
        if found.may_stretch and piece.mask is None:
            piece.terms = tensors.terms_of(found.mask)
        piece.mask, piece.combiners[read] = piece.mask or found.mask, kind.combiner
        return Read(operand, found.path)

    def _reshaped_in(self, piece: OutputPiece) -> str:
        """Returns a value that is reshaped in a piece for which no strides exist.

        Once each such value is stored, all reshapes are of dense tensors, and strides do exist.
        """
        tensors = self._tensors
        named = (self._names[each.value] for each in piece.operands if each.value in self._names)
        viewed = (each.view for name in named for each in tensors.placement.lineage(name))
        reshapes = views.Reshape | views.ReshapeAs
        for source in (view.source for view in viewed if view and isinstance(view.kind, reshapes)):
            if not (source in self._stored or tensors[source].is_given):
                return source
        raise error_at(
            self._func, f"no strides take '{piece.output.name}' from the inputs", COPY_IT
        )

    def _count_read(self) -> None:
        self._reads += 1
        if self._reads > 4 * MOST_OPS:
            raise error_at(self._func, f"{TOO_LARGE} takes too many ops", SPLIT_IT)
