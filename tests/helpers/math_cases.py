"""Lists the math functions with their references and arguments, and measures their errors."""

import math
import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple
from unittest import mock

import numpy as np

from bcast.compiler import compile
from bcast.compiler.kernel import run_and_judge
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.dialects.bcast.target import target_of
from bcast.passes.formula.expand.demands import Demands
from bcast.shapes.elements import ELEMENTS
from bcast.sim.bounds.promises import PROMISES, SHORT_PROMISES, Promise
from bcast.sim.conversions import dtype_of, float_limits
from bcast.sim.engine import numerics

TINY = float(np.finfo(np.float32).tiny)
HUGE = float(np.finfo(np.float32).max)

_SPECIAL = [0, 1e-45, 1e-40, TINY - 2.0**-149, TINY, 1e-20]
_SPECIAL += [0.25, 0.5, 1, 1.5, 2, 3, 4, 2**24 - 1, 2**24, 1e30, HUGE]
SPECIAL = np.float32([math.nan, *(s * v for v in [*_SPECIAL, math.inf] for s in (1.0, -1.0))])


def any_f32(rng, count):
    """Draws f32 values with uniformly random bits, so every exponent is equally likely."""
    values = rng.integers(0, 2**32, count, dtype=np.uint32).view(np.float32)
    return np.where(np.isnan(values), np.float32(1), values)


def _signs(rng, count):
    return rng.choice([-1.0, 1.0], count)


def _around(reach, *points):
    """Any f32, a uniform and a logarithmic draw up to `reach`, and ever closer to `points`."""

    def draw(rng, count):
        n = count // 4
        nearby = 1 + _signs(rng, n) * 2 ** rng.uniform(-24, -1, n)
        parts = [
            any_f32(rng, n),
            rng.uniform(-reach, reach, n),
            _signs(rng, n) * reach * 2 ** rng.uniform(-32, 0, n),
            _signs(rng, n) * rng.choice([0.5, 1, *points], n) * nearby,
        ]
        return [np.concatenate(parts).astype(np.float32)]

    return draw


# The f32 that are nearest to a multiple of pi / 2: within 1.6e-9, 2.0e-9 and 4.2e-9.
_HARDEST_ANGLES = list(map(float.fromhex, ["0x1.f37c8ap95", "0x1.47d0fep34", "0x1.f9cbe2p7"]))


def _angles(rng, count):
    (drawn,) = _around(100, *(np.arange(1, 9) * np.pi / 4))(rng, count)
    return [np.concatenate([drawn, np.float32(_HARDEST_ANGLES)])]


def _power_arguments(rng, count):
    """Results all over the range, from bases near 1, from any base, and from negative ones."""
    n = count // 4
    near_one = 1 + _signs(rng, n) * 2 ** rng.uniform(-23, -1, n)
    parts = [near_one, rng.uniform(0.5, 2, n), np.abs(any_f32(rng, n)), -rng.uniform(0, 10, n)]
    base = np.concatenate(parts).astype(np.float32)
    with np.errstate(all="ignore"):
        exponent = (rng.uniform(-155, 135, 4 * n) / np.log2(np.abs(base))).astype(np.float32)
    return [base, np.where(base < 0, np.rint(exponent), exponent)]


def _pairs(rng, count):
    """Unrelated magnitudes, similar ones, and nearly whole quotients."""
    n = count // 3
    b = np.concatenate([any_f32(rng, n), rng.uniform(-10, 10, 2 * n)]).astype(np.float32)
    multiples = b[-n:] * np.rint(2 ** rng.uniform(0, 26, n))
    return [np.concatenate([any_f32(rng, n), rng.uniform(-10, 10, n), multiples]).astype("f4"), b]


def _pairs_of_f16(rng, count):
    return list(np.float32(rng.integers(0, 2**16, (2, count), dtype=np.uint16).view(np.float16)))


def _as_f16(x):
    return np.float32(np.float16(x))


class Case(NamedTuple):
    """A case is a formula, its reference in f64, and a function that draws its arguments."""

    formula: str
    reference: Callable
    draw: Callable
    function: str | None = None
    """Whose promise it is held to, if that is not the first function that the formula calls."""

    @property
    def name(self):
        return self.function or self.formula.partition("(")[0]

    @property
    def promise(self):
        return PROMISES.get(self.name, Promise(0))

    def short_promise(self, dtype):
        """Returns the promise for a result that is stored in 16 bits."""
        return SHORT_PROMISES[ELEMENTS[dtype]].get(self.name, self.promise)


def _power_of(exponent):
    exponent = float(np.float32(exponent))
    return Case(f"x ** {exponent:g}", lambda x: np.power(x, exponent), _around(10), "pow")


def _to_the_x(base):
    return Case(f"pow({base}, x)", lambda x: np.power(float(np.float32(base)), x), _around(160))


def _of_f16(name):
    def exact(x):
        return getattr(np, name)((np.float16(x) * np.float32(15.9)).astype(np.float64))

    return Case(f"{name}(cast(x, f16) * 15.9)", exact, _around(65504), name)


def _sigmoid(x):
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


_STEPS = np.log(2.0 ** np.arange(1, 26))
"""Where an exponential passes a power of two, and its ulp doubles."""

_ERFC = np.vectorize(math.erfc)


def _gelu_tanh(x):
    return x * _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def _near_poles(rng, count):
    """Adds arguments ever closer to the negative integers, where the zeros are too."""
    (drawn,) = _around(12, 1.4616321, 1.5, 2, 2.457, 2.7477, 3, 7.5, 2**23)(rng, count * 3 // 4)
    n = count // 4
    nearby = -np.rint(2 ** rng.uniform(0, 8, n)) + _signs(rng, n) * 2 ** rng.uniform(-22, -1, n)
    return [np.concatenate([drawn, np.float32(nearby)])]


def _meaning_of(name):
    """NumPy lacks these, so a test compares our own f64 functions with mpmath's."""
    return partial(PRIMITIVES[name].evaluate, np)


def _with_exponents(rng, count):
    return [
        any_f32(rng, count),
        np.float32(rng.uniform(-1, 1, count) * rng.choice([2, 300], count)),
    ]


def _with_betas(rng, count):
    (product,) = _around(200, *_STEPS, 87, 153)(rng, count)
    exponents = rng.uniform(-1, 1, product.size) * rng.choice([8, 120], product.size)
    beta = rng.choice([1, 1, 1, -1], product.size) * 2**exponents
    with np.errstate(over="ignore"):
        return [np.float32(product / beta), np.float32(beta)]


def _softplus(x, beta):
    return np.where(beta * x > 40, x, np.logaddexp(beta * x, 0) / beta)


def _ldexp(x, y):
    return x * np.exp2(np.clip(y, -400, 400))


HARDWARE = [
    Case("x / y", np.divide, _pairs, "div"),
    Case("sqrt(x)", np.sqrt, _around(4)),
    Case("exp(x)", np.exp, _around(104, 87.33)),
    Case("log(x)", np.log, _around(4)),
]

FUNCTIONS = [
    Case("rsqrt(x)", lambda x: 1 / np.sqrt(x), _around(4)),
    Case("cbrt(x)", np.cbrt, _around(8)),
    Case("sigmoid(x)", _sigmoid, _around(18, *_STEPS, 87)),
    Case("tanh(x)", np.tanh, _around(10, 0.55)),
    Case("erf(x)", np.vectorize(math.erf), _around(6)),
    Case("erfc(x)", np.vectorize(math.erfc), _around(11, 0.25)),
    Case("exp2(x)", np.exp2, _around(160, 128, 150)),
    Case("expm1(x)", np.expm1, _around(20, 0.406, 88.7)),
    Case("log2(x)", np.log2, _around(4, 0.707, 1.414)),
    Case("log10(x)", np.log10, _around(4, 0.1, 10)),
    Case("softplus(x)", lambda x: np.logaddexp(x, 0), _around(104, *_STEPS, 87)),
    Case("logaddexp(x, y)", np.logaddexp, _pairs),
    Case("hypot(x, y)", np.hypot, _pairs),
    Case("sinh(x)", np.sinh, _around(10, *_STEPS, 88, 89.4)),
    Case("cosh(x)", np.cosh, _around(10, *_STEPS, 88, 89.4)),
    Case("asinh(x)", np.arcsinh, _around(4, 2**32)),
    Case("acosh(x)", np.arccosh, _around(4, 2**32)),
    Case("atanh(x)", np.arctanh, _around(1)),
    Case("log1p(x)", np.log1p, _around(4, 2**-24)),
    Case("sin(x)", np.sin, _angles),
    Case("cos(x)", np.cos, _angles),
    Case("tan(x)", np.tan, _angles),
    Case("asin(x)", np.arcsin, _around(1, 0.5625)),
    Case("acos(x)", np.arccos, _around(1, 0.5625)),
    Case("atan(x)", np.arctan, _around(4)),
    Case("atan2(x, y)", np.arctan2, _pairs),
    Case("x ** y", np.power, _power_arguments, "pow"),
]

_SELU = 1.0507009873554805, 1.6732632423543772

ACTIVATIONS = [
    Case("silu(x)", lambda x: x * _sigmoid(x), _around(110, *_STEPS, 87, 90)),
    Case("gelu(x)", lambda x: x * (_ERFC(-x / math.sqrt(2)) / 2), _around(15, 2, 4, 13.2)),
    Case("gelu(x, approximate='tanh')", _gelu_tanh, _around(12, 2, 4, 10), "gelu_tanh"),
    Case("mish(x)", lambda x: x * np.tanh(np.logaddexp(x, 0)), _around(110, *_STEPS, 87, 90)),
    Case("softplus(x, y, inf)", _softplus, _with_betas, "softplus_beta"),
    Case(
        "softplus(x, beta=10)",
        lambda x: _softplus(x, 10),
        _around(11, *_STEPS / 10, 8.7),
        "softplus_beta",
    ),
]

_GATES = [
    "x * sigmoid(x)",
    "0.5 * x * (1 + erf(x * sqrt(0.5)))",
    "0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))",
]
BY_HAND = dict(zip(ACTIVATIONS, _GATES, strict=False))
"""This maps each activation that has a short form to the formula that users write for it."""

SPECIAL_FUNCTIONS = [
    Case("erfinv(x)", _meaning_of("erfinv"), _around(1, 0.9944)),
    Case("lgamma(x)", _meaning_of("lgamma"), _near_poles),
    Case("digamma(x)", _meaning_of("digamma"), _near_poles),
]

# A shorthand has no promise of its own, so each is held to that of a function within 4 ulp.
SHORTHANDS = [
    Case(formula, function, draw, "expm1")
    for formula, function, draw in [
        ("logsigmoid(x)", lambda x: -np.logaddexp(-x, 0), _around(104, *_STEPS, 87)),
        ("elu(x)", lambda x: np.where(x > 0, x, np.expm1(x)), _around(20, 0.406)),
        (
            "selu(x)",
            lambda x: _SELU[0] * np.where(x > 0, x, _SELU[1] * np.expm1(x)),
            _around(20, 0.406),
        ),
        ("leaky_relu(x)", lambda x: np.where(x > 0, x, 0.01 * x), _around(4)),
        ("hardsigmoid(x)", lambda x: np.clip(x + 3, 0, 6) / 6, _around(4, 3)),
        ("hardswish(x)", lambda x: x * np.clip(x + 3, 0, 6) / 6, _around(4, 3)),
        ("ldexp(x, y)", _ldexp, _with_exponents),
    ]
]

# Formulas whose functions are expanded together, or otherwise than when they stand alone.
IN_CONTEXT = [
    Case("1 + tanh(x)", lambda x: 2 * _sigmoid(2 * x), _around(9, *_STEPS / 2, 43), "1 + tanh"),
    Case("1 + erf(x)", lambda x: _ERFC(-x), _around(6), "1 + erf"),
    Case(
        "tanh(log1p(exp(x)))",
        lambda x: np.tanh(np.log1p(np.exp(x))),
        _around(20, *_STEPS, 87),
        "tanh(softplus)",
    ),
    # abs changes nothing here, but it is no product, so this is the form for cancellation.
    Case("abs(sigmoid(x))", _sigmoid, _around(18, *_STEPS, 87), "sigmoid"),
    *(_of_f16(name) for name in ("sin", "cos", "tan")),
]

POWERS = [
    *map(_power_of, (-3, -2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.4, 3, 4, 6)),
    *map(_to_the_x, (-2, 0, 0.9, 1, 2, 10)),
]


# These must equal what NumPy computes in f32, so that is their reference.
EXACT = [
    Case(formula, lambda *xs, f=function: f(*map(np.float32, xs)).astype(np.float64), draw)
    for formula, function, draw in [
        ("fmod(x, y)", np.fmod, _pairs),
        ("x % y", np.remainder, _pairs),
        ("x // y", np.floor_divide, _pairs),
        ("copysign(x, y)", np.copysign, _pairs),
        ("sign(x)", np.sign, _around(100)),
        ("nan_to_num(x)", np.nan_to_num, _around(100)),
        (
            "ldexp(x, cast(y, i16))",
            lambda x, y: np.ldexp(x, np.int32(np.clip(np.nan_to_num(y), -400, 400))),
            _with_exponents,
        ),
        ("div(x, y, rounding_mode='trunc')", lambda x, y: np.trunc(x / y), _pairs),
        ("x % 2", lambda x: x % 2, _around(100)),
        ("x % 360", lambda x: x % 360, _around(1000, 360, 720)),
        ("x // 7", lambda x: x // 7, _around(1000, 7, 21)),
        ("cast(x, f16) % cast(y, f16)", lambda x, y: _as_f16(x) % _as_f16(y), _pairs_of_f16),
        ("cast(x, f16) // cast(y, f16)", lambda x, y: _as_f16(x) // _as_f16(y), _pairs_of_f16),
        ("x // -4", lambda x: x // -4, _around(100)),
        ("fmod(x, 0.1)", lambda x: np.fmod(x, np.float32(0.1)), _around(100)),
    ]
]


ALL = (
    HARDWARE
    + FUNCTIONS
    + SPECIAL_FUNCTIONS
    + ACTIVATIONS
    + SHORTHANDS
    + IN_CONTEXT
    + POWERS
    + EXACT
)


GELU_BY_HAND = [
    case._replace(formula=BY_HAND[case], function=name)
    for case, name in zip(ACTIVATIONS[1:], ["1 + erf", "1 + tanh"], strict=False)
]

WITH_A_SHORT_FORM = [
    case
    for case in [*FUNCTIONS, *ACTIVATIONS, *IN_CONTEXT, _power_of(2.4), _to_the_x(10)]
    # Only a limited angle has a short form.
    if case.short_promise("f16").is_relative and case.formula not in ("sin(x)", "cos(x)")
]


def names_in(formula):
    """Returns the names of the formula's inputs."""
    return ["x", "y"] if re.search(r"\by\b", formula) else ["x"]


@cache
def kernel_for(formula, count, dtype="f32", also_f32=False, **options):
    """Compiles the formula for `count` elements, once for each set of options."""
    inputs = ", ".join(names_in(formula))
    body = f"in {inputs} : {dtype}[{count}]\n out z : {dtype}\n z = {formula}"
    body += "\n out wide : f32\n wide = z" * also_f32
    return compile(f"op f {{\n {body}\n}}", **options)


def run(formula, arguments, **options):
    """Returns the formula's checked result for these arrays."""
    kernel = kernel_for(formula, arguments[0].size, **options)
    return kernel.run(dict(zip(names_in(formula), arguments, strict=True)))["z"]


def erring_either_way():
    """Makes each approximate instruction return either f32 around the exact result, at random."""
    rng = np.random.default_rng(0)

    def either_neighbour(exact):
        nearest = np.atleast_1d(exact).astype(np.float32)
        other = np.nextafter(nearest, np.copysign(np.inf, exact - nearest).astype(np.float32))
        may_err = (nearest != exact) & np.isfinite(nearest) & np.isfinite(other)
        return np.where(may_err & (rng.random(nearest.shape) < 0.5), other, nearest)

    return mock.patch.object(numerics, "_within_one_ulp", either_neighbour)


def issue_cycles(formula, **options):
    """Returns the issue cycles of the formula's arithmetic for one register of elements."""
    module = kernel_for(formula, 4096, **options).module
    target, cycles = target_of(module), 0
    for op in module.walk():
        if isinstance(op, ub.InstructionOp):
            cycles += op.instruction(target).issue
        elif isinstance(op, ub.VectorFunctionOp):
            in_loop = (each for each in op.lane_loop.body.ops if isinstance(each, PrimitiveOp))
            cycles += sum(op.instruction(each, target).issue for each in in_loop)
    return cycles


def arguments_for(case, count, seed=0):
    """Returns every combination of special values, followed by `count` seeded draws."""
    drawn = case.draw(np.random.default_rng(seed), count)
    special = np.meshgrid(*[SPECIAL] * len(drawn))
    return [np.concatenate([a.ravel(), b]) for a, b in zip(special, drawn, strict=True)]


def reference(case, arguments):
    """Returns the result that the case's reference computes in f64."""
    with np.errstate(all="ignore"):
        return case.reference(*(x.astype(np.float64) for x in arguments))


def errors_of(case, arguments, **options):
    """Returns the error of the compiled formula at each argument, in ulps."""
    actual = run(case.formula, arguments, **options)
    exact, promise = reference(case, arguments), case.promise
    if promise.least_at is None:
        return ulp_errors(actual, exact, promise.least)
    with np.errstate(all="ignore"):
        least = promise.least_at(arguments[0].astype(np.float64))
        # Near a zero at a negative argument, the result may have either sign.
        is_near_zero = (least > TINY) & (np.abs(exact) < 1)
        return np.where(
            is_near_zero, np.abs(actual - exact) / least * 2**23, ulp_errors(actual, exact, least)
        )


def ulp_errors(actual, exact, least=TINY):
    """Returns errors in f32 ulps at `exact`. A wrong NaN, infinity or sign gives infinity."""
    with np.errstate(all="ignore"):
        # Overflow is rounding to 2^128.
        found, wanted = (np.clip(v, -(2.0**128), 2.0**128) for v in (actual.astype("f8"), exact))
        spacing = np.ldexp(1.0, np.frexp(np.clip(np.abs(wanted), least, HUGE))[1] - 24)
        errors = np.abs(found - wanted) / spacing
    must_be_exact = (exact == 0) | np.isinf(exact)
    errors[(np.signbit(actual) != np.signbit(exact)) | (must_be_exact & (actual != exact))] = np.inf
    is_nan = np.isnan(actual), np.isnan(exact)
    return np.where(is_nan[0] | is_nan[1], np.where(is_nan[0] == is_nan[1], 0, np.inf), errors)


def short_form_error(case, count, dtype, target):
    """Returns the largest error of a short form before its rounding, as a share of its promise."""
    arguments, promise = arguments_for(case, count), case.short_promise(dtype)
    with mock.patch.object(Demands, "tolerance", return_value=promise.ulp * 2.0**-23):
        kernel = kernel_for.__wrapped__(case.formula, arguments[0].size, target=target)
    inputs = dict(zip(names_in(case.formula), arguments, strict=True))
    with erring_either_way(), np.errstate(all="ignore"):
        # The verdict would hold an f32 output to the full form's error.
        actual = run_and_judge(kernel, inputs, {}, "sim").execution.outputs["z"]
        exact = reference(case, arguments)
        size = np.fmin(np.fmax(np.abs(exact), promise.least), HUGE)
        errors = ulp_errors(actual, exact, promise.least) * 0.5 / np.frexp(size)[0]
    # The manual assumes that Exp gives 0 far below the smallest subnormal.
    is_far = (arguments[0] < -200) & (np.abs(actual) <= np.abs(arguments[0]) * 2.0**-148)
    return (
        float(errors[~(is_far & (case.name in ("silu", "mish", "gelu_tanh")))].max()) / promise.ulp
    )


@np.errstate(all="ignore")
def error_on_every_value(case, dtype, target):
    """Returns the largest error of a function of one 16-bit float, in ulp of that type."""
    numpy_type = dtype_of(ELEMENTS[dtype])
    x, limits = np.arange(2**16, dtype=np.uint16).view(numpy_type), float_limits(numpy_type)
    actual = run(case.formula, [x], dtype=dtype, target=target).astype(np.float64)
    # NumPy's `1 ** x` is NaN for a signalling NaN, which the sum makes quiet.
    exact, overflow = reference(case, [np.float32(x) + -0.0]), 2.0**limits.maxexp
    # Where the promised error is absolute, it counts as half an ulp.
    promise, wide = case.promise, x.astype(np.float64)
    least = promise.least if promise.least_at is None else promise.least_at(wide)
    least = least * (np.abs(wide) if case in GELU_BY_HAND else 1)
    least = np.fmax(least * promise.ulp * 2.0 ** (limits.nmant - 21), float(limits.tiny))
    found, wanted = (np.clip(each, -overflow, overflow) for each in (actual, exact))
    size = np.clip(np.abs(wanted), least, float(limits.max))
    errors = np.abs(found - wanted) / np.ldexp(1.0, np.frexp(size)[1] - 1 - limits.nmant)
    errors[(np.signbit(actual) != np.signbit(exact)) & (least == float(limits.tiny))] = np.inf
    is_nan = np.isnan(actual), np.isnan(exact)
    return np.where(
        is_nan[0] | is_nan[1], np.where(is_nan[0] == is_nan[1], 0, np.inf), errors
    ).max()
