"""The formula that an error gives for a pasted call computes what that call does."""

import math

import numpy as np
import pytest
from helpers.python_oracle import evaluate

from bcast.compiler import InputError, compile
from bcast.frontend.language.calls import FUNCTIONS
from bcast.frontend.language.hints.equivalents import FORMULAS
from bcast.frontend.language.lowering import lower_source
from bcast.support.source import Source

# Without PyTorch, `import torch` would find this folder.
pytest.importorskip("torch.library")

import torch

X = np.array([-7, -2, -0.3, 0, 0.256, 0.75, 2, 7, np.nan]).reshape(3, 3)
MATRIX = np.arange(9.0).reshape(3, 3) - 2
INPUTS = {"x": X, "w": np.roll(X, 1), "p": MATRIX, "q": MATRIX**2, "c": np.array([0.1, 0.2, 0.3])}
INPUTS |= {"cube": np.arange(-20.0, 7).reshape(3, 3, 3), "i": np.array([-7, 7, 2**40 + 1])}
ATTRS = {"k": 0.5}
DECLARED = """in x, w : f32[3, 3]; in p, q : f16[3, 3]; in c : f32[3]; in cube : f32[3, 3, 3]
    in i : i64[3]; attr k : float; out y : f32"""

IN_PYTORCH = """
    torch.logit(x); torch.logit(x, eps=0.3); F.prelu(cube, c); torch.sinc(x); 1 / torch.sinc(x * w)
    F.tanhshrink(x) ** 2; F.tanhshrink((-2) ** p - -x if k > 0 else (x + w) * 2)
    torch.round(x, decimals=2); torch.round(x * 9, decimals=-1)
    torch.where(x > 0, other=x, input=w); torch.clamp_min(x, min=1)
    torch.clamp_max(x, max=1); torch.max(x, w); torch.min(x, other=2 * w)
    torch.remainder(x, other=-2); torch.fmod(x, other=-2)
    2 * torch.matmul(p, q); F.linear(p, q)
    F.linear(p, q, bias=c); torch.addmm(c, p, q, beta=k, alpha=2); torch.addmm(x, p, q, beta=0)
"""
IN_NUMPY = """
    np.round(x, 1); np.around(x, decimals=2); np.sinc(x)
    np.dot(p, q); np.int32(p / 2); round(k + 0.06, ndigits=1); math.log(k, 3); max(k, 2, -3)
    math.remainder(k + 5, 2); float("-inf"); float("1e-3"); ln(x)
"""


def calls(listed):
    return [each.strip() for line in listed.strip().splitlines() for each in line.split(";")]


def source(expression):
    return f"op f {{ {DECLARED}\ny = {expression} }}"


def fix_for(pasted):
    with pytest.raises(InputError) as caught:
        compile(source(pasted))
    return caught.value.fix


def value_of(expression):
    lower_source(Source("<fix>", source(expression)), None, {})
    along = {"along": lambda w, axis: w.reshape(-1, *[1] * (2 - axis))}
    return evaluate(f"y = {expression}", INPUTS, ATTRS | along)["y"]


def following_the_fix(pasted):
    formula = fix_for(pasted).removeprefix("write ").removeprefix("it out: ").partition(";")[0]
    # Three of the cases have an operator before or after the call.
    before, after = pasted[:4] * pasted[0].isdigit(), pasted[pasted.rindex(")") + 1 :]
    return value_of(before + formula + after)


@pytest.mark.parametrize("pasted", calls(IN_PYTORCH))
def test_a_call_of_pytorch(pasted):
    tensors = {name: torch.from_numpy(each) for name, each in INPUTS.items()}
    expected = eval(pasted, {"torch": torch, "F": torch.nn.functional} | tensors | ATTRS).numpy()
    np.testing.assert_allclose(following_the_fix(pasted), expected, atol=1e-12, strict=True)


@pytest.mark.parametrize("pasted", calls(IN_NUMPY))
def test_a_call_of_numpy_or_python(pasted):
    scope = {"np": np, "math": math, "ln": np.log} | INPUTS | ATTRS
    with np.errstate(all="ignore"):
        expected = eval(pasted, scope)
    found = following_the_fix(pasted)
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_every_formula_is_tried():
    assert [name for name in FORMULAS if f"{name}(" not in IN_PYTORCH + IN_NUMPY] == []


@pytest.mark.parametrize("pasted", ["np.log(x, w)", "pow(i, 2, 5)"])
def test_an_argument_with_another_meaning_gets_no_formula(pasted):
    assert fix_for(pasted) is None


def test_no_function_of_a_library_is_taken_for_a_slip():
    libraries = np, math, torch, torch.special, torch.nn.functional
    names = {name for each in libraries for name in dir(each) if name[0].islower()}
    fixes = {}
    for name in sorted(names - {*FUNCTIONS}):
        try:
            lower_source(
                Source("<call>", f"op f {{ in x : f32[]; out y : f32; y = {name}(x) }}"), None, {}
            )
        except InputError as error:
            fixes[name] = error.fix or ""
    assert len(fixes) > 1000
    assert {name: fix for name, fix in fixes.items() if "did you mean" in fix} == {}
