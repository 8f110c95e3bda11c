"""What is derived or counted is current."""

import runpy

import numpy as np
from samples import REPOSITORY

from bcast.passes.expand import coefficients


def test_the_module_is_what_the_script_writes():
    script = runpy.run_path(str(REPOSITORY / "scripts" / "derive_coefficients.py"))
    assert script["OUTPUT"].read_text() == script["module_text"]()


def test_the_tail_of_erf_keeps_rising_past_its_fit():
    exponent = np.polynomial.Polynomial([0, 1]) * (
        1 + np.polynomial.Polynomial(coefficients.ERF_TAIL)
    )
    turns = [root.real for root in exponent.deriv().roots() if abs(root.imag) < 1e-6]
    assert exponent.coef[-1] > 0
    assert all(turn < coefficients.ERF_LIMIT for turn in turns)
