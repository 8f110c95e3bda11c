"""Whatever values the operands take inside their intervals, the result lies inside its own."""

import zlib
from functools import partial

import numpy as np
import pytest

from bcast.dialects.bcast.primitives import PRIMITIVES, Typing
from bcast.shapes.elements import BOOL, ELEMENTS, F16, F32, I8, I64, U8, Kind
from bcast.shapes.signature import Input
from bcast.sim.bounds import Interval, rounding
from bcast.sim.bounds.images import image
from bcast.sim.bounds.promises import PROMISES, SMALLEST_NORMAL
from bcast.sim.data.values import Values
from bcast.sim.meanings import carried, meaning

COUNT = 4000
_NEVER_BOUNDED = ("splat", "spread", "mul_add_relu", "add_relu", "sub_relu")
"""The graph of a formula writes these out."""
_MACHINE_CASTS = {
    "saturate": (I64, I8),
    "cast_nearest": (F32, I8),
    "cast_odd": (F32, F16),
    "cast_toward_zero": (I64, F32),
}


def cases():
    for name, primitive in PRIMITIVES.items():
        for of in (F32, I8, U8, I64, BOOL):
            if of.kind not in primitive.accepts or name in _NEVER_BOUNDED:
                continue
            results = [BOOL if primitive.typing is Typing.PREDICATE else of]
            if name == "cast":
                results = ELEMENTS.values()
            elif name == "bitcast":
                results = [to for to in ELEMENTS.values() if to.bytes == of.bytes]
                results = [to for to in results if BOOL not in (of, to)]
            elif name.endswith("_words"):
                results = [I64] if of is I64 else []
            elif name in _MACHINE_CASTS:
                results = [to for source, to in [_MACHINE_CASTS[name]] if source is of]
            yield from (
                pytest.param(name, of, to, id=f"{name}-{of.name}-{to.name}") for to in results
            )
    yield pytest.param("bitcast", ELEMENTS["i32"], F32, id="bitcast-i32-f32")


def interval_and_members(element, rng):
    """Intervals of every width, and a function that draws a value from each."""
    values = Values(Input("x", element, ()))

    def ordinals():
        special = rng.choice(values.special[values.special == values.special], COUNT)
        drawn = np.where(rng.random(COUNT) < 0.3, special, values.scattered(rng, (COUNT,)))
        return values.ordinals(drawn)

    first = ordinals()
    nearby = first + (rng.integers(-(2**26), 2**26, COUNT) >> rng.integers(0, 40, COUNT))
    second = values.ordinals(values.at(np.where(rng.random(COUNT) < 0.7, nearby, ordinals())))
    low, high = np.minimum(first, second), np.maximum(first, second)
    may_be_nan = rng.random(COUNT) < 0.05 if element.kind is Kind.FLOAT else None

    def member():
        inside = rng.integers(low, high, endpoint=True)
        drawn = values.at(np.where(rng.random(COUNT) < 0.5, inside, ordinals().clip(low, high)))
        if may_be_nan is not None:
            drawn[may_be_nan & (rng.random(COUNT) < 0.3)] = rng.choice([np.nan, -np.nan])
        return drawn

    return Interval(values.at(low), values.at(high), may_be_nan), member


@pytest.mark.parametrize(("name", "of", "to"), [*cases()])
@np.errstate(all="ignore")
def test_no_result_escapes(name, of, to):
    rng, primitive = np.random.default_rng(zlib.crc32(name.encode())), PRIMITIVES[name]
    elements = [BOOL if primitive.typing is Typing.CHOICE else of, of, of][: primitive.arity]
    intervals, members = zip(*(interval_and_members(each, rng) for each in elements), strict=True)
    function, widen = meaning(name, of, to, np.float32), np.asarray
    is_approximate = name in PROMISES and of is F32
    if is_approximate:
        function, widen = partial(primitive.evaluate, np), partial(np.asarray, dtype=np.float64)
        intervals = [each.astype(np.float64) for each in intervals]
    bound = image(name, function, *intervals)
    if is_approximate:
        bound = rounding.blurred(bound)
    for _ in range(8):
        operands = [widen(member()) for member in members]
        result = function(*operands)
        if name in ("maximum", "minimum", "clamp"):
            # NumPy may give either zero.
            result = image(name, function, *map(Interval.exactly, operands)).low
        wrong = np.flatnonzero(~bound.contains(result))[:1]
        assert not wrong.size, [[a[wrong] for a in each[:2]] for each in (*intervals, bound)] + [
            each[wrong] for each in (*operands, result)
        ]


@pytest.mark.parametrize("name", ["mul", "div", "floor_div", "eq", "ne"])
@np.errstate(all="ignore")
def test_an_operand_that_stands_twice_has_one_value(name):
    x, member = interval_and_members(F32, np.random.default_rng(0))
    function = partial(PRIMITIVES[name].evaluate, np)
    bound = image(name, function, x, x)
    assert not (bound.low < 0).any()
    assert all(bound.contains(function(each, each)).all() for each in (member() for _ in range(8)))


@pytest.mark.parametrize("ulp", [1, 2, 4])
@np.errstate(all="ignore")
def test_an_error_admits_the_floats_within_it_and_no_others(ulp):
    rng, values = np.random.default_rng(0), Values(Input("x", F32, ()))
    nearest = values.at(rng.integers(1, 255, COUNT) * 2**23 + rng.integers(-9, 9, COUNT))
    nearest = np.concatenate([nearest, values.scattered(rng, (COUNT,))])
    exact = nearest * (1 + rng.uniform(-1, 1, nearest.size) * 2.0**-24)
    spacing = np.ldexp(1.0, np.frexp(np.maximum(np.abs(exact), SMALLEST_NORMAL))[1] - 24)
    point = Interval.exactly(exact)
    bound = rounding.faithful(point) if ulp == 1 else rounding.within(point, ulp, SMALLEST_NORMAL)
    for steps in range(-12, 13):
        found = values.at(values.ordinals(carried(exact, F32, np.float32)) + steps)
        is_close = np.abs(found - exact) <= ulp * spacing
        if ulp == 1:
            beyond = np.nextafter(found, np.where(found < exact, np.inf, -np.inf).astype("f4"))
            is_close &= (beyond - exact) * (found - exact) < 0
        is_close &= np.signbit(found) == np.signbit(exact)
        is_plain = np.isfinite(found) & (exact != 0)
        assert np.array_equal(bound.contains(found)[is_plain], is_close[is_plain])
