"""The formula that an error gives for a function is that function."""

import numpy as np
import pytest
from python_reading import evaluate
from samples import formula

from bcast.compiler import InputError, compile
from bcast.frontend.unknown_calls import FORMULAS

torch = pytest.importorskip("torch")

X = torch.tensor([-7, -2, -0.3, 0, 0.25, 0.75, 2, 7, np.nan, 1], dtype=torch.float64)
Y = X.roll(1)
NUMBERS = {"alpha": 0.5, "slope": 0.5, "weight": 0.5}
FURTHER = {"celu": [0.5], "elu": [0.5], "leaky_relu": [0.5], "prelu": [X.new_tensor([0.5])]}
FURTHER |= {"fmax": [Y], "fmin": [Y], "lerp": [Y, 0.5]}
NOT_IN_PYTORCH = {"exp10": lambda x: 10**x, "ln": torch.log}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_suggested_formula(name):
    with pytest.raises(InputError) as caught:
        compile(formula(f"y = {name}(x)", x=[4]))
    suggested = caught.value.fix.removeprefix("write it out: ")
    owner = torch.nn.functional if hasattr(torch.nn.functional, name) else torch
    function = NOT_IN_PYTORCH.get(name) or getattr(owner, name)
    found = evaluate(f"z = {suggested}", {"x": X.numpy(), "y": Y.numpy()}, NUMBERS)["z"]
    np.testing.assert_allclose(found, function(X, *FURTHER.get(name, [])), atol=1e-12)


def test_a_tensor_that_numpy_cannot_take():
    with pytest.raises(InputError, match="detach"):
        compile(formula("y = x + 1", x=[3])).run({"x": torch.ones(3, requires_grad=True)})
