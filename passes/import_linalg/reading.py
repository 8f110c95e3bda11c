"""Reads foreign ops as loop nests, and refuses those that are none."""

from collections.abc import Callable, Collection, Iterable, Sequence

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    TensorType,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from bcast.dialects import bcast, shapes
from bcast.dialects.elements import constant_value, element_type
from bcast.dialects.foreign.names import NAMED_OPS, dialect_of, enum_case, op_name
from bcast.dialects.foreign.refusals import (
    ELEMENT_WISE,
    REARRANGE_ELSEWHERE,
    REDUCE_ELSEWHERE,
    refusal,
)
from bcast.dialects.locations import error_at, location_of
from bcast.passes.import_linalg.arithmetic import ARITHMETIC_OPS, compute_arithmetic
from bcast.passes.import_linalg.named import compute_named
from bcast.passes.import_linalg.nests import Access, Loops, Nest
from bcast.passes.import_linalg.terms import Emitter, Term
from bcast.support.errors import InputError

_PURE_DIALECTS = ("arith", "bcast", "hfusion", "index", "linalg", "math", "symbol", "tensor")
# The host checks by itself that extents agree, which is what front ends assert.
_REMARKS = ("affine.apply", "annotation.mark", "cf.assert", "symbol.bind_symbolic_shape")


def read_block(block: Block) -> list[Nest]:
    """The ops on which the terminator's operands depend, for values or for extents, in order."""
    *ops, terminator = block.ops
    needed, nests = set(terminator.operands), []
    for op in reversed(ops):
        name = op_name(op)
        if not needed.isdisjoint(op.results):
            nests.append(_read(op))
            needed.update(access.value for access in nests[-1].accesses)
        elif name not in _REMARKS and not (op.results and dialect_of(name) in _PURE_DIALECTS):
            raise refusal(name, location_of(op))
    return nests[::-1]


def _read(op: Operation) -> Nest:
    name = op_name(op)
    reader = _primitive if isinstance(op, bcast.PrimitiveOp) else _READERS.get(name)
    if reader is None:
        if name.startswith("arith.index_cast"):
            if _producer(op.operands[0]) == "linalg.index":
                raise refusal("linalg.index", location_of(op))
            cause = "computes with an extent, or with an index"
            raise _error(op, cause, "pass the number as a scalar argument")
        raise refusal(name, location_of(op))
    for value in (*op.operands, *op.results):
        if not (isinstance(value.type, TensorType) or bcast.is_scalar(value.type)):
            raise _error(op, f"works on {value.type}, but only ranked tensors can be imported")
    if len(op.results) != 1 and reader is not _generic:
        raise _error(op, "must have one result")
    nest = reader(op)
    indexed = (
        [(a.value, a.loops) for a in nest.accesses],
        zip(op.results, nest.results, strict=True),
    )
    for value, loops in (pair for pairs in indexed for pair in pairs):
        if len(loops) != _rank(value):
            raise _error(op, f"expects rank {len(loops)} where it has {value.type}")
    return nest


def _error(op: Operation, cause: str, fix: str | None = None) -> InputError:
    return error_at(op, f"'{op_name(op)}' {cause}", fix)


def _producer(value: SSAValue) -> str | None:
    return op_name(value.owner) if isinstance(value.owner, Operation) else None


def _rank(value: SSAValue) -> int:
    return len(shapes.pattern_of(value.type))


def _identity(value: SSAValue) -> Loops:
    return tuple(range(_rank(value)))


def _operands(op: Operation, least: int, most: int | None = None) -> Sequence[SSAValue]:
    if not least <= len(op.operands) <= (most or len(op.operands)):
        raise _error(op, f"cannot take {len(op.operands)} operands")
    return op.operands


def _pointwise(op: Operation, operands: Iterable[SSAValue]) -> list[Access]:
    """Each operand has the result's shape, or rank 0."""
    return [Access(value, _identity(op.results[0]) if _rank(value) else ()) for value in operands]


def _unchanged(emitter: Emitter, operands: Sequence[Term]) -> Sequence[Term]:
    return operands


def _arithmetic(op: Operation) -> Nest:
    accesses, results = _pointwise(op, op.operands), [_identity(op.results[0])]
    return Nest(op, accesses, results, lambda emitter, xs: [compute_arithmetic(emitter, xs)])


def _constant(op: Operation) -> Nest:
    def compute(emitter: Emitter, _: Sequence[Term]) -> list[Term]:
        value, element = op.get_attr_or_prop("value"), emitter.element(op.results[0].type)
        number = None if value is None else constant_value(value)
        if isinstance(value, DenseIntOrFPElementsAttr) and len(value) and value.is_splat():
            number = constant_value(next(value.iter_attrs()))
        if number is None:
            raise _error(op, "holds a table of values, not one", "pass the table as an input")
        return [emitter.constant(number, element)]

    return Nest(op, [], [_identity(op.results[0])], compute)


def _primitive(op: Operation) -> Nest:
    """Our own ops may stand among the foreign ones."""

    def compute(emitter: Emitter, operands: Sequence[Term]) -> Sequence[Term]:
        if not isinstance(op, bcast.PrimitiveOp) or op.primitive.name == "splat":
            return operands
        to = emitter.element(op.result.type)
        return [emitter.apply(op.primitive.name, *operands, to=to)]

    def trailing(value: SSAValue) -> Loops:
        extents = shapes.pattern_of(value.type)
        first = _rank(op.results[0]) - len(extents)
        return tuple(None if n == 1 else first + axis for axis, n in enumerate(extents))

    accesses = [Access(value, trailing(value)) for value in op.operands]
    return Nest(op, accesses, [_identity(op.results[0])], compute)


def _sized_by(op: Operation, extents: Sequence[SSAValue]) -> list[Access]:
    """The tensors from which `tensor.dim` takes the dynamic extents of the result."""
    pattern = shapes.pattern_of(op.results[0].type)
    accesses, fresh = [], len(pattern)
    for loop, extent in zip((a for a, n in enumerate(pattern) if n == "?"), extents, strict=False):
        if isinstance(dim := extent.owner, Operation) and op_name(dim) == "tensor.dim":
            source, index = _operands(dim, 2, 2)
            taken = _constant_index(index)
            loops = tuple(loop if a == taken else fresh + a for a in range(_rank(source)))
            accesses.append(Access(source, loops, is_read=False))
            fresh += len(loops)
    return accesses


def _constant_index(value: SSAValue) -> float | None:
    if isinstance(op := value.owner, Operation) and op_name(op) == "arith.constant":
        number = op.get_attr_or_prop("value")
        return None if number is None else constant_value(number)
    return None


def _empty(op: Operation) -> Nest:
    def compute(emitter: Emitter, _: Sequence[Term]) -> Sequence[Term]:
        raise _error(op, "has no values, but they are read", "give it some with linalg.fill")

    return Nest(op, _sized_by(op, op.operands), [_identity(op.results[0])], compute)


def _splat(op: Operation) -> Nest:
    value, *extents = _operands(op, 1)
    accesses = [Access(value, ()), *_sized_by(op, extents)]
    return Nest(op, accesses, [_identity(op.results[0])], _unchanged)


def _from_elements(op: Operation) -> Nest:
    if len(set(op.operands)) != 1:
        raise _error(op, "builds a table of values", "pass the table as an input")
    return Nest(op, [Access(op.operands[0], ())], [_identity(op.results[0])], _unchanged)


def _extract(op: Operation) -> Nest:
    source = _operands(op, 1)[0]
    if set(shapes.pattern_of(source.type)) - {1}:
        cause = f"picks one element of {source.type}, but inputs are only read whole, or broadcast"
        raise _error(op, cause, "pass the element as an input")
    return Nest(op, [Access(source, (None,) * _rank(source))], [()], _unchanged)


def _cast(op: Operation) -> Nest:
    loops = _identity(op.results[0])
    return Nest(op, [Access(_operands(op, 1, 1)[0], loops)], [loops], _unchanged)


def _reshape(op: Operation) -> Nest:
    source = _operands(op, 1)[0]
    before, after = (shapes.pattern_of(value.type) for value in (source, op.results[0]))
    keeps_extents = op_name(op) in ("tensor.collapse_shape", "tensor.expand_shape")
    kept = [n for n in before if n != 1]
    if kept != [n for n in after if n != 1] or not (keeps_extents or "?" not in kept):
        if op_name(op) == "tensor.extract_slice":
            raise refusal(op_name(op), location_of(op))
        raise _error(
            op,
            f"turns {shapes.show(before)} into {shapes.show(after)}, "
            "but a reshape may only add and remove axes of extent 1",
            "give the arguments and results that shape: a dense array needs no copy for it",
        )

    def numbered(extents: shapes.ShapePattern) -> Loops:
        loops = iter(range(len(kept)))
        return tuple(None if extent == 1 else next(loops) for extent in extents)

    return Nest(op, [Access(source, numbered(before))], [numbered(after)], _unchanged)


def _axis_list(op: Operation, key: str, rank: int) -> list[int]:
    stored = op.get_attr_or_prop(key)
    axes = [int(a) for a in stored.iter_values()] if isinstance(stored, DenseArrayBase) else [-1]
    if len(set(axes) & set(range(rank))) != len(axes):
        raise _error(op, f"needs '{key}' to list different axes below {rank}")
    return axes


def _moved(op: Operation, loops: Iterable[int]) -> Nest:
    source, init = _operands(op, 2, 2)
    accesses = [Access(source, tuple(loops)), Access(init, _identity(init), is_read=False)]
    return Nest(op, accesses, [_identity(init)], _unchanged)


def _broadcast(op: Operation) -> Nest:
    rank = _rank(op.results[0])
    added = _axis_list(op, "dimensions", rank)
    return _moved(op, (axis for axis in range(rank) if axis not in added))


def _transpose(op: Operation) -> Nest:
    permutation = _axis_list(op, "permutation", _rank(op.results[0]))
    return _moved(op, sorted(range(len(permutation)), key=permutation.__getitem__))


def _indexing_maps(op: Operation) -> list[Loops]:
    """Those that the op states, or else the identity."""
    maps = op.get_attr_or_prop("indexing_maps")
    if maps is None and op_name(op) != "linalg.generic":
        return [access.loops for access in _pointwise(op, op.operands)]
    if not isinstance(maps, ArrayAttr) or len(maps) != len(op.operands):
        raise _error(op, "needs an indexing map for each operand")
    return [_loops(op, each) for each in maps]


def _loops(op: Operation, indexing: Attribute) -> Loops:
    if not isinstance(indexing, AffineMapAttr):
        raise _error(op, f"has {indexing} for an indexing map")
    indices = indexing.data.results
    loops = [index.position for index in indices if isinstance(index, AffineDimExpr)]
    if len(set(loops)) + indices.count(AffineConstantExpr(0)) != len(indices):
        cause = f"has the map {indexing.data}, but each index must be a loop of its own, or 0"
        raise _error(op, cause, REARRANGE_ELSEWHERE)
    return tuple(i.position if isinstance(i, AffineDimExpr) else None for i in indices)


def _named(op: Operation) -> Nest:
    operands, maps = _operands(op, 2), _indexing_maps(op)
    accesses = [Access(v, maps[i], i < len(operands) - 1) for i, v in enumerate(operands)]
    return Nest(op, accesses, maps[-1:], lambda emitter, xs: [compute_named(emitter, xs)])


def _generic(op: Operation) -> Nest:
    """Also `linalg.map`, whose body need not take the `outs` operand."""
    _require_parallel(op)
    block = _body(op)
    assert block.last_op is not None
    yielded = block.last_op.operands
    body = computed(read_block(block), yielded)
    read = dict.fromkeys((*(value for nest in body for value in nest.reads), *yielded))
    maps = _indexing_maps(op)
    inner = [argument for argument in block.args if argument in read]
    captured = [value for value in read if not _is_defined_in(block, value)]
    accesses = [
        *(
            Access(value, maps[i], any(argument.index == i for argument in inner))
            for i, value in enumerate(op.operands)
        ),
        *(Access(value, (None,) * _rank(value)) for value in captured),
    ]

    def compute(emitter: Emitter, operands: Sequence[Term]) -> list[Term]:
        values = dict(zip((*inner, *captured), (term.value for term in operands), strict=True))
        for nest in body:
            values |= nest.emit(emitter, values)
        # The op's results are better names than those inside its body.
        for value, result in zip(yielded, op.results, strict=True):
            if value not in (*inner, *captured) and result.name_hint:
                values[value].name_hint = result.name_hint
        return [Term(emitter, values[value]) for value in yielded]

    return Nest(op, accesses, maps[-len(op.results) :], compute)


def _is_defined_in(block: Block, value: SSAValue) -> bool:
    return value.owner is block or value.owner.parent is block


def _require_parallel(op: Operation) -> None:
    iterators = op.get_attr_or_prop("iterator_types")
    for loop, iterator in enumerate(iterators if isinstance(iterators, ArrayAttr) else ()):
        if enum_case(iterator) != ("linalg.iterator_type", "parallel"):
            cause = f"is a reduction over loop {loop}, but {ELEMENT_WISE}"
            raise _error(op, cause, REDUCE_ELSEWHERE)


def _body(op: Operation) -> Block:
    blocks: list[Block] = [block for region in op.regions for block in region.blocks]
    last = blocks[0].last_op if len(blocks) == 1 else None
    if last is None or op_name(last) != "linalg.yield" or len(last.operands) != len(op.results):
        raise _error(op, "needs a body of one block, which yields a value for each result")
    elements = tuple(element_type(value.type) for value in _operands(op, len(op.results)))
    is_map = op_name(op) == "linalg.map"
    if blocks[0].arg_types not in (elements, elements[:-1] if is_map else elements):
        raise _error(op, f"needs a body that takes ({', '.join(map(str, elements))})")
    return blocks[0]


def computed(nests: Sequence[Nest], results: Collection[SSAValue]) -> list[Nest]:
    """Those whose values reach `results`. The others only give extents."""
    needed, kept = set(results), []
    for nest in reversed(nests):
        if not needed.isdisjoint(nest.op.results):
            kept.append(nest)
            needed.update(nest.reads)
    return kept[::-1]


_RESHAPES = ("collapse_shape", "expand_shape", "reshape", "extract_slice")

_READERS: dict[str, Callable[[Operation], Nest]] = {
    **dict.fromkeys(ARITHMETIC_OPS, _arithmetic),
    **dict.fromkeys(NAMED_OPS, _named),
    **dict.fromkeys(("bcast.broadcast", "bcast.extract"), _primitive),
    **{f"tensor.{name}": _reshape for name in _RESHAPES},
    "arith.constant": _constant,
    "linalg.broadcast": _broadcast,
    "linalg.generic": _generic,
    "linalg.map": _generic,
    "linalg.transpose": _transpose,
    "tensor.cast": _cast,
    "tensor.empty": _empty,
    "tensor.extract": _extract,
    "tensor.from_elements": _from_elements,
    "tensor.splat": _splat,
}
