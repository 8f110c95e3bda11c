"""Derives the constants of the math expansions, and writes passes/formula/expand/coefficients.py.

Each polynomial is a weighted minimax fit by Lawson's algorithm. Its coefficients are rounded to f32
from the lowest up, and after each rounding the rest are fitted again to make up for it. All of it
is mpmath arithmetic, so every machine writes the same file.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mpmath import mp, mpf

OUTPUT = Path(__file__).parent.parent / "passes" / "formula" / "expand" / "coefficients.py"

_NODES = 64
_ITERATIONS = 12
_PRECISION = 320

# At these arguments, an expansion switches from its polynomial to another formula, or saturates.
LIMITS = {
    "EXPM1_LIMIT": 0.40625,
    "TANH_LIMIT": 0.55078125,
    "SINH_LIMIT": 1.0,
    "ERF_LIMIT": 1.0,
    "SHORT_ERF_LIMIT": 3.125,
    "ERFC_LIMIT": 10.125,
    "ANGLE_LIMIT": 1.0,
    "ASIN_LIMIT": 0.5625,
    "GELU_LIMIT": 14.5,
    "STIRLING_LIMIT": 3.0,
    "ERFINV_LIMIT": 4.5,
}

# These shift the variable of a polynomial, to where it needs the fewest terms.
OFFSETS = {
    "NORMAL_TAIL_3_OFFSET": 2.65625,
    "NORMAL_TAIL_4_OFFSET": 3.34375,
    "NORMAL_TAIL_6_OFFSET": 3.25,
    "ERFINV_CENTRE": 9.0,
}


@dataclass(frozen=True)
class Fit:
    """A fit asks for a polynomial P with `exact(x) ~ base(x) + factor(x) * P(variable(x))`."""

    name: str
    formula: str
    terms: int
    interval: tuple[float, float]
    exact: Callable[[mpf], mpf]
    base: Callable[[mpf], mpf]
    factor: Callable[[mpf], mpf]
    variable: Callable[[mpf], mpf] = lambda x: x
    unit: Callable[[mpf], mpf] | None = None
    """The error is measured relative to this function. By default it is relative to `exact`."""


def _odd(name: str, terms: int, limit: float, exact: Callable[[mpf], mpf]) -> Fit:
    formula = f"{name}(x) = x + x^3 P(x^2)"
    return Fit(name.upper(), formula, terms, (0, limit), exact, lambda x: x, _cube, _square)


def _log_erfc(name: str, form: str, terms: int, start: float, factor: Callable[[mpf], mpf]) -> Fit:
    return Fit(
        name,
        f"ln(erfc(x)) = {form}",
        terms,
        interval=(start, 4),
        exact=lambda x: mp.log(mp.erfc(x)),
        base=lambda x: 0,
        factor=factor,
        # This weight lies between the absolute error of erf and the relative error of erfc, so that
        # 1 - erf keeps its digits.
        unit=lambda x: mp.erfc(x) ** -0.75,
    )


def _square(x: mpf) -> mpf:
    return x**2


def _cube(x: mpf) -> mpf:
    return x**3


def _normal_tail(x: mpf) -> mpf:
    """Returns the upper tail of the normal distribution, without its factor exp(-x^2 / 2)."""
    return mp.exp(x**2 / 2) * mp.ncdf(-x)


def _short_normal_tail(terms: int) -> Fit:
    name = f"NORMAL_TAIL_{terms}"
    offset = OFFSETS[f"{name}_OFFSET"]
    return Fit(
        name,
        f"exp(x^2 / 2) Phi(-x) = P(x / d) / d with d = x + {offset}",
        terms,
        interval=(0, LIMITS["GELU_LIMIT"]),
        exact=_normal_tail,
        base=lambda x: 0,
        factor=lambda x: 1 / (x + offset),
        variable=lambda x: x / (x + offset),
    )


def _erf_logit(terms: int, tolerance: float) -> Fit:
    return Fit(
        f"ERF_LOGIT_{terms}",
        "ln(erfc(-x) / erfc(x)) = x P(x^2)",
        terms,
        interval=(0, 3.7),
        exact=lambda x: mp.log(mp.erfc(-x) / mp.erfc(x)),
        base=lambda x: 0,
        factor=lambda x: x,
        variable=_square,
        # The error that counts is the relative one of 1 + erf(-x). Where that sum is small, it has
        # an absolute error of 2^-22 in any case.
        unit=lambda x: max(1, 2**-22 / tolerance / mp.erfc(x)) * 2 / mp.erfc(-x),
    )


def _log_gamma_near(zero: int, interval: tuple[float, float]) -> Fit:
    def factor(x: mpf) -> mpf:
        return (x + zero - 1) * (x + zero - 2)

    return Fit(
        f"LGAMMA_NEAR_{zero}",
        f"lgamma({zero} + x) = x (x {'-' if zero == 1 else '+'} 1) P(x)",
        terms=13,
        interval=interval,
        exact=lambda x: mp.loggamma(zero + x),
        base=lambda x: 0,
        factor=factor,
    )


@cache
def _digamma_root() -> mpf:
    return mp.findroot(mp.digamma, 1.5)


def _erfinv(name: str, centre: float, interval: tuple[float, float]) -> Fit:
    def argument(w: mpf) -> mpf:
        return mp.sqrt(-mp.expm1(-w))

    return Fit(
        name,
        f"erfinv(y) = y P(x{f' - {centre:g}' if centre else ''}) with x = -ln(1 - y^2)",
        terms=10,
        interval=interval,
        exact=lambda w: mp.erfinv(argument(w)),
        base=lambda w: 0,
        factor=argument,
        variable=lambda w: w - centre,
    )


FITS = (
    Fit(
        "EXP2",
        "2^x = 1 + x P(x)",
        terms=6,
        # The low half of an exponent can take its fraction a little past 1/2.
        interval=(-0.53, 0.53),
        exact=lambda x: 2**x,
        base=lambda x: 1,
        factor=lambda x: x,
    ),
    Fit(
        "EXPM1",
        "expm1(x) = x + x^2 P(x)",
        terms=5,
        interval=(-LIMITS["EXPM1_LIMIT"], LIMITS["EXPM1_LIMIT"]),
        exact=mp.expm1,
        base=lambda x: x,
        factor=_square,
    ),
    Fit(
        "LOG2",
        "log2((1 + x) / (1 - x)) = 2x / ln(2) + x^3 P(x^2)",
        terms=4,
        interval=(0, 0.172),
        exact=lambda x: 2 * mp.atanh(x) / mp.ln2,
        base=lambda x: 2 * x / mp.ln2,
        factor=_cube,
        variable=_square,
    ),
    Fit(
        "LOG1P",
        "log1p(x) = x + x^2 P(x)",
        terms=9,
        interval=(0, 1),
        exact=mp.log1p,
        base=lambda x: x,
        factor=_square,
    ),
    _odd("sinh", 3, LIMITS["SINH_LIMIT"], mp.sinh),
    _odd("tanh", 4, LIMITS["TANH_LIMIT"], mp.tanh),
    Fit(
        "ERF",
        "erf(x) = x + x P(x^2)",
        terms=6,
        interval=(0, LIMITS["ERF_LIMIT"]),
        exact=mp.erf,
        base=lambda x: x,
        factor=lambda x: x,
        variable=_square,
    ),
    _log_erfc("ERF_TAIL", "P(x)", 6, LIMITS["ERF_LIMIT"], lambda x: 1),
    _log_erfc("LOG_ERFC", "x P(x)", 8, 0, lambda x: x),
    Fit(
        "ERFC",
        "(1 + 2x) exp(x^2) erfc(x) = 1 + t P(t) with t = x / (x + 2)",
        terms=9,
        interval=(0, LIMITS["ERFC_LIMIT"]),
        exact=lambda x: (1 + 2 * x) * mp.exp(x**2) * mp.erfc(x),
        base=lambda x: 1,
        factor=lambda x: x / (x + 2),
        variable=lambda x: x / (x + 2),
    ),
    _odd("sin", 4, LIMITS["ANGLE_LIMIT"], mp.sin),
    Fit(
        "COS",
        "cos(x) = 1 + x^2 P(x^2)",
        terms=4,
        interval=(0, LIMITS["ANGLE_LIMIT"]),
        exact=mp.cos,
        base=lambda x: 1,
        factor=_square,
        variable=_square,
    ),
    Fit(
        "SHORT_SIN",
        "sin(x) = x P(x^2)",
        terms=4,
        # An f32 counts the half turns of a large angle so roughly that the rest may pass pi / 2.
        interval=(0, 1.8),
        exact=mp.sin,
        base=lambda x: 0,
        factor=lambda x: x,
        variable=_square,
    ),
    _odd("tan", 9, LIMITS["ANGLE_LIMIT"], mp.tan),
    _odd("asin", 6, LIMITS["ASIN_LIMIT"], mp.asin),
    _odd("atan", 8, 1, mp.atan),
    Fit(
        "GELU",
        "2 (1 + x) exp(x^2 / 2) Phi(-x) = 1 + P((x - 2) / (x + 3))",
        terms=10,
        interval=(0, LIMITS["GELU_LIMIT"]),
        exact=lambda x: 2 * (1 + x) * _normal_tail(x),
        base=lambda x: 1,
        factor=lambda x: 1,
        variable=lambda x: (x - 2) / (x + 3),
    ),
    *map(_short_normal_tail, (3, 4, 6)),
    _erf_logit(4, 2**-10),
    _erf_logit(5, 2**-12),
    Fit(
        "SHORT_ERF",
        "erf(x) = x P(x^2)",
        terms=10,
        interval=(0, LIMITS["SHORT_ERF_LIMIT"]),
        exact=mp.erf,
        base=lambda x: 0,
        factor=lambda x: x,
        variable=_square,
    ),
    _log_gamma_near(1, (-0.5, 0.5)),
    _log_gamma_near(2, (-0.5, LIMITS["STIRLING_LIMIT"] - 2)),
    Fit(
        "STIRLING",
        "lgamma(1/x) = (1/2 - 1/x) (ln(x) + 1) + ln(2 pi / e) / 2 + x P(x^2)",
        terms=3,
        interval=(0, 1 / LIMITS["STIRLING_LIMIT"]),
        exact=lambda x: mp.loggamma(1 / x),
        base=lambda x: (1 / x - 0.5) * (-mp.log(x) - 1) + (mp.log(2 * mp.pi) - 1) / 2,
        factor=lambda x: x,
        variable=_square,
    ),
    Fit(
        "SIN_PI",
        "sin(pi x) / pi = x + x^3 P(x^2)",
        terms=4,
        interval=(0, 0.5),
        exact=lambda x: mp.sinpi(x) / mp.pi,
        base=lambda x: x,
        factor=_cube,
        variable=_square,
    ),
    Fit(
        "DIGAMMA",
        "digamma(x) = d + d P(d) with d = x - DIGAMMA_ROOT",
        terms=10,
        interval=(1, 2),
        exact=mp.digamma,
        base=lambda x: x - _digamma_root(),
        factor=lambda x: x - _digamma_root(),
        variable=lambda x: x - _digamma_root(),
    ),
    Fit(
        "DIGAMMA_TAIL",
        "digamma(1 / x) = -ln(x) - x / 2 + x^2 P(x^2)",
        terms=4,
        interval=(0, 0.5),
        exact=lambda x: mp.digamma(1 / x),
        base=lambda x: -mp.log(x) - x / 2,
        factor=_square,
        variable=_square,
    ),
    Fit(
        "COT_PI",
        "pi cot(pi x) = 1 / x + x P(x^2)",
        terms=7,
        interval=(0, 0.5),
        exact=lambda x: mp.pi * mp.cot(mp.pi * x),
        base=lambda x: 1 / x,
        factor=lambda x: x,
        variable=_square,
        unit=lambda x: 1 / x,
    ),
    _erfinv("ERFINV", 0, (0, LIMITS["ERFINV_LIMIT"])),
    # The largest f32 below 1 gives an x just under 16.
    _erfinv("ERFINV_TAIL", OFFSETS["ERFINV_CENTRE"], (LIMITS["ERFINV_LIMIT"], 16)),
)


def _to_f32(value: mpf) -> mpf:
    with mp.workprec(24):
        return +value


def _least_squares(columns: list[list[mpf]], wanted: list[mpf], weights: list[mpf]) -> list[mpf]:
    weighted = [[w * v for w, v in zip(weights, column, strict=True)] for column in columns]
    gram = mp.matrix([[mp.fdot(row, column) for column in columns] for row in weighted])
    return list(mp.lu_solve(gram, [mp.fdot(row, wanted) for row in weighted]))


def _residuals(columns: list[list[mpf]], wanted: list[mpf], solution: list[mpf]) -> list[mpf]:
    rows = zip(*columns, strict=True)
    return [value - mp.fdot(row, solution) for value, row in zip(wanted, rows, strict=True)]


def solve(fit: Fit) -> tuple[list[mpf], mpf]:
    """Returns the f32 coefficients, lowest degree first, and their largest error at any node."""
    low, high = map(mpf, fit.interval)
    angles = (mp.pi * (2 * node + 1) / (4 * _NODES) for node in range(_NODES))
    nodes = [low + (high - low) * mp.sin(angle) ** 2 for angle in angles]
    samples = [(x, (fit.unit or fit.exact)(x)) for x in nodes]
    wanted = [(fit.exact(x) - fit.base(x)) / unit for x, unit in samples]
    columns = [
        [fit.factor(x) * fit.variable(x) ** power / unit for x, unit in samples]
        for power in range(fit.terms)
    ]

    weights = [mpf(1)] * _NODES
    for _ in range(_ITERATIONS):
        errors = _residuals(columns, wanted, _least_squares(columns, wanted, weights))
        weights = [weight * abs(error) for weight, error in zip(weights, errors, strict=True)]
        weights = [weight / max(weights) for weight in weights]

    coefficients = []
    while columns:
        coefficients.append(_to_f32(_least_squares(columns, wanted, weights)[0]))
        wanted = _residuals([columns.pop(0)], wanted, coefficients[-1:])
    return coefficients, max(map(abs, wanted))


def _polynomial(fit: Fit) -> Iterator[str]:
    coefficients, error = solve(fit)
    low, high = fit.interval
    yield f"# {fit.formula}, on [{low:g}, {high:g}], to {float(error):.1e}"
    yield f"{fit.name} = ("
    yield from (f"    {float(coefficient):.9g}," for coefficient in coefficients)
    yield ")"


def _in_parts(name: str, meaning: str, number: mpf, count: int) -> Iterator[str]:
    parts: list[mpf] = []
    for _ in range(count):
        parts.append(_to_f32(number - sum(parts)))
    yield f"# These add up to {meaning}."
    yield f"{name} = ({', '.join(f'{float(part):.9g}' for part in parts)})"


def _turn_bits() -> Iterator[str]:
    yield "# This maps every 32nd power of two P to frac(P 2^-23 / (2 pi)), in 31-bit words."
    yield "TURN_BITS = {"
    for exponent in range(0, 128, 32):
        turns = mp.ldexp(1 / (2 * mp.pi), exponent - 23)
        words = (int(mp.ldexp(turns, 31 * place)) % 2**31 for place in range(1, 5))
        yield f"    2.0**{exponent}: ({', '.join(f'0x{word:08X}' for word in words)}),"
    yield "}"


def module_text() -> str:
    """Returns the text of the generated module."""
    with mp.workprec(_PRECISION):
        sections = [
            [
                '"""Holds constants that scripts/derive_coefficients.py generates. Do not edit it.',
                "",
                "A polynomial P is a tuple of its coefficients, lowest degree first.",
                '"""',
            ],
            [f"{name} = {value}" for name, value in (LIMITS | OFFSETS).items()],
            *map(_polynomial, FITS),
            _in_parts("QUARTER_TURN", "pi / 2", mp.pi / 2, 3),
            _in_parts("DIGAMMA_ROOT", "the positive zero of digamma", _digamma_root(), 2),
            _turn_bits(),
        ]
        return "\n\n".join("\n".join(section) for section in sections) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(module_text())
