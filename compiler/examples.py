"""Chooses the example shapes at which a kernel is reported on, and run with seeded data.

An operator on lists has one example for each member of the lists.
"""

import re
from collections.abc import Collection, Mapping
from functools import cache, partial

from xdsl.dialects.func import FuncOp

from bcast.analysis.host_calls import has_frames
from bcast.dialects.bcast.signature import read_signature
from bcast.frontend.specialize import bind_shapes
from bcast.shapes import ShapePattern, is_ranked, is_static
from bcast.shapes.binding import with_shapes
from bcast.shapes.samples import sample_call, with_sample_shapes
from bcast.shapes.signature import Signature
from bcast.support.errors import UsageError, suggest
from bcast.support.limits import MOST_MEMBERS

Shapes = dict[str, ShapePattern]

_MEMBERS = re.compile("(0|[1-9][0-9]{0,8})(?:-(0|[1-9][0-9]{0,8}))?")
_FURTHER_MEMBERS = ((5, 77), (3, 0))
"""If the caller gives no shapes, these are the last extents of the list members after the first."""


def split_by_member(signature: Signature, given: Shapes) -> tuple[Shapes, list[Shapes]]:
    """Splits `given` into the shapes of all members, and those of one, such as `xs.0`.

    A key such as `xs.2-5` gives a shape to each member of a range, which includes both ends.
    """
    lists = {tensor.name for tensor in signature.given_inputs if tensor.is_list}
    shared, members = Shapes(), dict[int, Shapes]()
    for key, shape in given.items():
        name, _, numbers = key.rpartition(".")
        if name not in lists or not (ends := _MEMBERS.fullmatch(numbers)):
            shared[key] = shape
        elif name in given:
            raise UsageError(f"'{name}' already gives the shape of '{key}'", fix="leave one out")
        else:
            first, last = int(ends[1]), int(ends[2] or ends[1])
            if not first <= last < MOST_MEMBERS:
                raise UsageError(
                    f"'{key}' must name members from 0 to {MOST_MEMBERS - 1}, in order"
                )
            for number in range(first, last + 1):
                if name in members.setdefault(number, {}):
                    raise UsageError(f"'{name}.{number}' is given two shapes", fix="leave one out")
                members[number][name] = shape
    if missing := set(range(len(members))) - members.keys():
        raise UsageError(f"member {max(members)} has a shape, but member {min(missing)} has none")
    return shared, [members[number] for number in range(len(members))]


def known_shapes(entry: FuncOp, given: Shapes, attrs: Mapping[str, float]) -> list[Shapes]:
    """Returns the input shapes that follow from `given`, for each member of any lists.

    Those are the static shapes or, if a given shape is partly dynamic, the ranked ones.
    """

    def of_member(own: Shapes) -> Shapes:
        is_known = is_static if all(map(is_static, own.values())) else is_ranked
        return {
            tensor.name: tuple(n if isinstance(n, int) else "?" for n in tensor.shape)
            for tensor in bind_shapes(entry, own, attrs).given_inputs
            if is_known(tensor.shape)
        }

    shared, members = split_by_member(read_signature(entry), given)
    return [of_member(shared | each) for each in members or [{}]]


def example_call(
    signature: Signature, shapes: Mapping[str, ShapePattern], absent: Collection[str]
) -> Signature:
    """Returns the signature at these shapes, without the `absent` inputs.

    If all required inputs have their shapes, an optional input with no shape is absent too.
    """
    inputs = signature.given_inputs
    optional = [p.name for p in inputs if p.default is not None]
    for name in absent:
        if name not in optional:
            cause = f"'{signature.name}' has no optional input '{name}'"
            raise UsageError(cause, fix=suggest(name, optional))
    still_dynamic = {p.name for p in inputs if p.name not in shapes and not is_static(p.shape)}
    absent = {*absent, *(still_dynamic if still_dynamic <= {*optional} else ())}
    given = {name: shape for name, shape in shapes.items() if name not in absent}
    return with_shapes(signature, given, absent=absent)


def narrower_shapes(signature: Signature, shapes: Mapping[str, ShapePattern]) -> Shapes:
    """Returns the entries of `shapes` that are more specific than their declarations."""

    def numbers(shape: ShapePattern) -> list[int | None] | None:
        return [n if isinstance(n, int) else None for n in shape] if is_ranked(shape) else None

    declared = signature.input_shapes
    return {name: each for name, each in shapes.items() if numbers(each) != numbers(declared[name])}


def static_examples(
    host: FuncOp, examples: list[Signature], attrs: Mapping[str, float]
) -> list[Signature]:
    """Returns the examples with sample values for their dynamic extents.

    If an operator on lists has just one example and it is dynamic, further members are added.
    """
    sampled = partial(with_sample_shapes, attrs=attrs, accepts=partial(has_frames, host))
    first = sampled(examples[0])
    # An input that is not a list has the same shape for all members.
    shared = {p.name: p.shape for p in first.given_inputs if not p.is_list and is_static(p.shape)}
    if first.has_lists and len(examples) == 1 and has_dynamic_shapes(examples[0]):
        each = with_shapes(examples[0], shared)
        return [first, *(sampled(each, last=last) for last in _FURTHER_MEMBERS)]
    closed = cache(lambda each: sampled(with_shapes(each, shared)))
    return [first, *map(closed, examples[1:])]


def sample_attributes(
    host: FuncOp, example: Signature, attrs: Mapping[str, float]
) -> dict[str, int]:
    """Returns values that fit `example`, for the attributes of shapes that `attrs` lacks."""
    if example.shape_attrs <= attrs.keys():
        return {}
    return sample_call(example, attrs, accepts=partial(has_frames, host)).attrs


def has_dynamic_shapes(example: Signature) -> bool:
    """Tells whether some input that the caller passes has a dynamic shape."""
    return not all(is_static(tensor.shape) for tensor in example.given_inputs)
