"""Judges random formulas on special values with plain NumPy, and none of bcast's own rules.

NumPy evaluates a formula once for each way in which its inexact functions may err, and a kernel's
result must lie among those results. An element is left out where they differ so much that they
tell nothing, as after a cancellation.
"""

import itertools
import math
import random
from functools import cache
from typing import NamedTuple

import ml_dtypes
import numpy as np
from mpmath import mp

from bcast.compiler import compile
from bcast.compiler.kernel import run_and_judge
from helpers.random_rearrangements import rearrangement

TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i32": np.int32}
ELEMENTS = 600
_SHAPE_FOR_VIEWS = 6, 10, 10
_PROMISED_ULP, _SHORT_FORM_ULP = 4, 1024
_HALF_AN_ULP_OF_BF16 = 2**15
_MOST_INEXACT_OPS = 5
_STABLE = 2.0**-10
_UNROUNDED = (1 - 2.0**-51, 1 + 2.0**-51)
"""Factors for a contracted product. An addend too small for f64 may break its tie either way."""

_SPECIAL = [0, 1e-45, 1e-41, 3e-39, 2.0**-126 - 2.0**-149, 2.0**-126, 2e-37, 1e-20, 6e-8, 0.1, 0.5]
_SPECIAL += [1, 2, 3, 10, 87.5, 89, 100, 1000, 65504, 2**24, 1e20, 3e38, math.inf, math.nan]
_LITERALS = [0.0, 1.0, -1.0, 0.1, 0.5, 2.0, 3.0, 30.0, -88.0, 1e-5, 1e-38, 1e-40, 1e30, -1e9]
_EXPONENTS = [-3, -2, -1, -0.5, 0, 0.5, 1.5, 2.4, 3]
ATTRIBUTE = 0.3


def _where_zeros_tie(function):
    """NumPy leaves the order of -0 and 0 to the processor, so such an element is left out."""
    return lambda a, b: np.ma.array(function(a, b), mask=(a == b) & (1 / a != 1 / b))


def _saturated(x):
    return np.float64(np.float32(np.clip(np.nan_to_num(np.trunc(x)), -(2**31), 2**31 - 1))) + 0


def _in_f32(function):
    return lambda *operands: function(*map(np.float32, operands)).astype(np.float64)


def _rounded(name):
    return lambda x: np.float32(x).astype(TYPES[name]).astype(np.float64)


def _sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def _from_mpmath(function, at_edges):
    """Returns `function` on arrays. `at_edges` gives its value outside its domain, or None."""
    inside = cache(lambda x: float(function(x)))

    def scalar(x):
        edge = math.nan if math.isnan(x) else at_edges(x)
        return inside(x) if edge is None else edge

    return np.vectorize(scalar, otypes=[float])


def _is_pole(x):
    return math.isinf(x) or (x <= 0 and x % 1 == 0)


def _digamma_at_edges(x):
    if x == 0 or x == math.inf:
        return x or -math.copysign(math.inf, x)
    return math.nan if _is_pole(x) else None


SPECIAL_FUNCTIONS = {
    "lgamma": _from_mpmath(
        lambda x: mp.loggamma(x).real, lambda x: math.inf if _is_pole(x) else None
    ),
    "digamma": _from_mpmath(mp.digamma, _digamma_at_edges),
    "erfinv": _from_mpmath(mp.erfinv, lambda x: x if x == 0 else math.nan if abs(x) > 1 else None),
}


def _unless_cancelling(name):
    """Leaves out a negative argument, at which only an absolute error is promised."""
    return lambda x: np.ma.array(SPECIAL_FUNCTIONS[name](x), mask=x < 0)


_NUMPY = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
_NUMPY += " arcsin arccos arctan arcsinh arccosh arctanh"
INEXACT = {f"{name}({{}})": getattr(np, name) for name in _NUMPY.split()} | {
    "({} / {})": np.divide,
    "({} ** {})": np.power,
    "hypot({}, {})": np.hypot,
    "arctan2({}, {})": np.arctan2,
    "reciprocal({})": np.reciprocal,
    "rsqrt({})": lambda x: 1 / np.sqrt(x),
    "sigmoid({})": _sigmoid,
    "softplus({})": lambda x: np.logaddexp(0, x),
    "erf({})": np.vectorize(math.erf),
    "erfc({})": np.vectorize(math.erfc),
    "erfinv({})": SPECIAL_FUNCTIONS["erfinv"],
    **{f"{name}({{}})": _unless_cancelling(name) for name in ("lgamma", "digamma")},
    "mish({})": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "logsigmoid({})": lambda x: -np.logaddexp(0, -x),
    "elu({})": lambda x: np.where(x > 0, x, np.expm1(x)),
    "hardsigmoid({})": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hardswish({})": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "ldexp({}, {})": lambda x, n: x * np.exp2(np.clip(n, -400, 400)),
}
INEXACT |= {
    "silu({})": lambda x: x * _sigmoid(x),
    "gelu({})": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
    "gelu({}, 'tanh')": lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
}
_SHORT = "exp2 expm1 log2 log10 cbrt sin cos tanh erf erfc softplus silu mish"
SHORT_FORM_ULP = {
    **{f"{name}({{}})": _SHORT_FORM_ULP for name in _SHORT.split()},
    **dict.fromkeys(("({} ** {})", "hypot({}, {})", "gelu({}, 'tanh')"), _SHORT_FORM_ULP),
    "gelu({})": _HALF_AN_ULP_OF_BF16,
}
PASSING_ON = {f"{n}({{}})": getattr(np, n) for n in ("abs", "sign", "floor", "ceil", "trunc")} | {
    "(-{})": np.negative,
    "round({})": np.rint,
    "maximum({}, {})": _where_zeros_tie(np.maximum),
    "minimum({}, {})": _where_zeros_tie(np.minimum),
    "copysign({}, {})": lambda a, b: np.ma.array(np.copysign(a, b), mask=np.isnan(b)),
}
CASTS = {f"cast({{}}, {name})": _rounded(name) for name in ("f32", "f16", "bf16")}
EXACT = {
    "({} + {})": np.add,
    "({} - {})": np.subtract,
    "({} * {})": np.multiply,
    "({} % {})": _in_f32(np.remainder),
    "({} // {})": _in_f32(np.floor_divide),
    "fmod({}, {})": _in_f32(np.fmod),
    "cast(cast({}, i32), f32)": _saturated,
    "leaky_relu({}, 0.3)": lambda x: np.where(x > 0, x, float(np.float32(0.3)) * x),
    "nan_to_num(cast({}, f32))": _in_f32(np.nan_to_num),
    "div({}, {}, rounding_mode='trunc')": _in_f32(lambda a, b: np.trunc(a / b)),
}
RELATIONS = {"<": np.less, "<=": np.less_equal, "==": np.equal, "!=": np.not_equal}
_COMMON = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "sqrt({})", "exp({})", "log({})"]
_FUNCTIONS = INEXACT | PASSING_ON | CASTS | EXACT
_PERIODIC = ("sin({})", "cos({})", "tan({})")


class Node(NamedTuple):
    """A node is an op or a leaf of a random expression."""

    template: str
    operands: tuple = ()
    type: str | None = None
    """As NumPy has it, but that arithmetic gives f32. A literal or an attribute has none."""
    is_view: bool = False
    """It only rearranges the elements of its operands."""

    def __str__(self):
        return self.template.format(*self.operands)

    def walk(self):
        yield self
        for operand in self.operands:
            yield from operand.walk()


def _shared_type(operands):
    types = {each.type for each in operands} - {None}
    return types.pop() if len(types) == 1 else "f32"


def _scalar(rng):
    return Node(rng.choice([*(f"({each})" for each in _LITERALS), "alpha"]))


def _expression(rng, inputs, depth):
    if not depth:
        name = rng.choice(list(inputs))
        return Node(name, type=inputs[name])

    def pair():
        tensor = _expression(rng, inputs, depth - 1)
        is_scalar = rng.random() < 0.4
        other = _scalar(rng) if is_scalar else _expression(rng, inputs, rng.randrange(depth))
        return rng.sample([tensor, other], 2)

    if rng.random() < 0.12:
        condition, arms = Node(f"({{}} {rng.choice(list(RELATIONS))} {{}})", tuple(pair())), pair()
        return Node("where({}, {}, {})", (condition, *arms), _shared_type(arms))
    template = rng.choice(rng.choice([_COMMON, list(_FUNCTIONS)]))
    operands = pair() if template.count("{}") == 2 else [_expression(rng, inputs, depth - 1)]
    if template == "({} ** {})" and operands[1].type is None:
        operands[1] = Node(f"({rng.choice(_EXPONENTS)})")
    if template in CASTS:
        return Node(template, tuple(operands), template[9:-1])
    return Node(
        template, tuple(operands), _shared_type(operands) if template in PASSING_ON else "f32"
    )


def _with_views(rng, node, inputs):
    """Returns the expression with some of its tensors rearranged, or joined with an input."""
    node = node._replace(operands=tuple(_with_views(rng, each, inputs) for each in node.operands))
    if node.type is None or rng.random() < 0.75:
        return node
    return _rearranged(rng, node, inputs)


def _rearranged(rng, node, inputs):
    template = rearrangement(rng, _SHAPE_FOR_VIEWS)
    operands = (node, _expression(rng, inputs, 0))[: 1 + ("{1}" in template)]
    return Node(template, operands, _shared_type(operands), is_view=True)


def _behind_views(nodes):
    return [each for n in nodes for each in (_behind_views(n.operands) if n.is_view else [n])]


def _choices(node):
    """For each op that may give more than one result, by identity, the ways in which it may."""
    choices = {id(each): (0, -1, 1) for each in node.walk() if each.template in INEXACT}
    for each in node.walk():
        if each.template in ("({} + {})", "({} - {})"):
            products = (
                term for term in _behind_views(each.operands) if term.template == "({} * {})"
            )
            choices |= dict.fromkeys(map(id, products), (0, *_UNROUNDED))
    return choices


class Formula:
    """This is a seeded random formula, with its inputs and the results that NumPy allows."""

    def __init__(self, seed, views=False):
        rng = random.Random(seed)
        self.seed = seed
        self.types = {name: rng.choice(["f32", "f32", "f32", "f16", "bf16"]) for name in "abc"}
        self.root = _expression(rng, self.types, rng.randint(1, 4))
        while len(_choices(self.root)) > _MOST_INEXACT_OPS:
            self.root = _expression(rng, self.types, 3)
        self.stored = rng.choice(["f32", "f32", "f32", "f16", "bf16"])
        self.options = {
            "target": rng.choice(["ascend950", "ascend950", "ascend910b"]),
            "preset": rng.choice(["tuned", "tuned", "tuned", "paradigm"]),
        }
        self.shape = shape = _SHAPE_FOR_VIEWS if views else (ELEMENTS,)
        if views:
            self.root = _rearranged(rng, _with_views(rng, self.root, self.types), self.types)
            shape = rng.choice([shape[0], "M"]), *shape[1:]
        extents = ", ".join(map(str, shape))
        declared = "; ".join(f"in {name} : {of}[{extents}]" for name, of in self.types.items())
        declared += f"; attr alpha : float = {ATTRIBUTE}; out y : {self.stored}{'[*]' * views}"
        self.source = f"op f {{ {declared}; y = {self.root} }}"

    @np.errstate(all="ignore")
    def inputs(self):
        """Draws equal parts of special values, values of any magnitude and ordinary values."""
        rng = np.random.default_rng(self.seed)

        def drawn():
            kinds = [rng.choice(_SPECIAL, ELEMENTS), 2 ** rng.uniform(-150, 128, ELEMENTS)]
            kinds.append(rng.uniform(0, 4, ELEMENTS))
            signs = rng.choice([-1, 1, 1], ELEMENTS)
            return np.float32(signs * np.choose(rng.integers(0, 3, ELEMENTS), kinds))

        return {name: drawn().astype(TYPES[of]) for name, of in self.types.items()}

    @np.errstate(all="ignore")
    def allowed(self, inputs):
        """Returns NumPy's results for each way of erring, and a mask of where they agree."""
        choices = _choices(self.root)
        # The manual lets a function err more before a rounding to 16 bits.
        rounded = [
            each for each in self.root.walk() if each.template in CASTS and each.type != "f32"
        ]
        rounded += [self.root] * (self.stored != "f32")
        for each in (below for root in rounded for below in root.walk()):
            if more := SHORT_FORM_ULP.get(each.template, 0) // _PROMISED_ULP:
                choices[id(each)] = 0, -more, more
        ways = [
            dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())
        ]
        is_settled = np.ones(ELEMENTS, bool)

        def rows(node, places):
            """Returns, for each element of the output, the node's value at its place."""
            if not node.operands:
                scope = {name: each[places] for name, each in inputs.items()} | {"alpha": ATTRIBUTE}
                value = np.float32(eval(node.template, scope)).astype(np.float64)
                return np.broadcast_to(value, (len(ways), ELEMENTS))
            if node.is_view:
                first, second = np.arange(2 * ELEMENTS).reshape(2, *self.shape)
                moved = eval(node.template.format("a", "b"), {"np": np, "a": first, "b": second})
                which, places = np.divmod(moved.ravel()[places], ELEMENTS)
                return np.choose(which, [rows(each, places) for each in node.operands])
            operands = [rows(each, places) for each in node.operands]
            result = _applied(node, operands)
            is_settled[np.ma.getmaskarray(result).any(0)] = False
            result = _erring(np.ma.getdata(result), [way.get(id(node), 0) for way in ways])
            is_settled[~_agree(result)] = False
            if node.template in _PERIODIC:
                is_settled[np.ptp(operands[0], axis=0) > _STABLE] = False
            return result

        return _rounded(self.stored)(rows(self.root, np.arange(ELEMENTS))), is_settled

    def judged(self, engine="sim"):
        """Runs the kernel, and returns what `compared` says of its output."""
        inputs = self.inputs()
        # The product's own verdict on the numbers has no say here.
        shaped = {name: each.reshape(self.shape) for name, each in inputs.items()}
        verdict = run_and_judge(compile(self.source, **self.options), shaped, {}, engine)
        return self.compared(inputs, verdict.execution.outputs["y"].ravel())

    @np.errstate(all="ignore")
    def compared(self, inputs, found):
        """Returns how many elements were compared, and describes a wrong one, if any."""
        found, (allowed, is_settled) = found.astype(np.float64), self.allowed(inputs)
        is_right = (allowed.min(0) <= found) & (found <= allowed.max(0))
        is_right &= np.signbit(found) == np.signbit(allowed[0])
        is_right |= np.isnan(found) & np.isnan(allowed[0])
        if not (wrong := np.flatnonzero(is_settled & ~is_right)).size:
            return int(is_settled.sum()), None
        at = wrong[0]
        given = ", ".join(f"{name} = {float(x[at])!r}" for name, x in inputs.items())
        return int(is_settled.sum()), f"{found[at]!r} should be {allowed[0, at]!r} at {given}"


def _applied(node, operands):
    if node.template.startswith("where"):
        return np.where(*operands)
    if node.template in _FUNCTIONS:
        exponent = node.operands[-1]
        if node.template == "({} ** {})" and exponent.type is None:
            # NumPy takes a scalar exponent of 0.5 for a square root.
            return operands[0] ** float(operands[1][0, 0])
        return _FUNCTIONS[node.template](*operands)
    relation = RELATIONS[node.template.split()[1]]
    a, b = map(_rounded(_shared_type(node.operands)), operands)
    # Two operands may be equal for an error that lies between those that are tried.
    may_meet = (a.min(0) <= b.max(0)) & (b.min(0) <= a.max(0))
    varies = (a.min(0) < a.max(0)) | (b.min(0) < b.max(0))
    return np.ma.array(np.float64(relation(a, b)), mask=np.broadcast_to(may_meet & varies, a.shape))


def _erring(exact, ways):
    """Rounds each row to f32, after moving it by the error that its way has."""
    ulp = np.ldexp(1.0, np.frexp(np.clip(np.abs(exact), 2.0**-126, 2.0**127))[1] - 24)
    ways = np.array(ways)[:, None]
    moved = np.copysign(np.maximum(np.abs(exact) + ways * _PROMISED_ULP * ulp, 0), exact)
    rounded = np.float32(np.where(exact == 0, exact, moved)).astype(np.float64)
    return np.where(np.isin(ways, _UNROUNDED), exact * ways, rounded)


def _agree(rows):
    first = rows[0]
    is_near = (rows == first) | (np.abs(rows - first) <= _STABLE * np.abs(first)) & np.isfinite(
        first
    )
    is_near &= np.signbit(rows) == np.signbit(first)
    return (is_near | np.isnan(rows) & np.isnan(first)).all(0)
