"""Judges one execution: its hazards by the checker, its numbers by the reference."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.sim.acceptance import Comparison, compare
from bcast.sim.arrays import Array, Execution
from bcast.sim.checker import check
from bcast.sim.reference import evaluate
from bcast.sim.trace import Finding
from bcast.support.errors import CheckError

_TOLERATED_NON_FINITE = 0.01
_MOST_ENGINE_FINDINGS = 5


@dataclass(frozen=True)
class Verdict:
    execution: Execution
    findings: list[Finding]
    comparisons: dict[str, Comparison]
    """Empty if the input was already lowered, and so has no formula to compare with."""
    warnings: list[str]

    def require_pass(self) -> None:
        wrong = (
            Finding("wrong result", f"in '{name}', {comparison.worst}")
            for name, comparison in self.comparisons.items()
            if not comparison.passed
        )
        if failures := [*self.findings, *wrong]:
            raise CheckError("\n  ".join(["the kernel failed its checks:", *map(str, failures)]))


def judge(execution: Execution, formula: FuncOp | None, arguments: Mapping[str, Any]) -> Verdict:
    findings = [*check(execution.trace), *execution.findings[:_MOST_ENGINE_FINDINGS]]
    if formula is None:
        warning = "the input is already lowered, so there is no formula to compare the results with"
        return Verdict(execution, findings, {}, [warning])

    @cache
    def plain_run() -> dict[str, Array]:
        return evaluate(formula, arguments, precision="float32")

    comparisons, warnings = {}, []
    for name, expected in evaluate(formula, arguments).items():
        comparisons[name] = compare(execution.outputs[name], expected, lambda: plain_run()[name])  # noqa: B023
        non_finite = (
            1 - np.count_nonzero(np.isfinite(expected)) / expected.size if expected.size else 0
        )
        if non_finite > _TOLERATED_NON_FINITE:
            warnings.append(
                f"{non_finite:.0%} of the reference for '{name}' is not finite, which weakens the "
                "comparison; a range(lo, hi) on the inputs guides seeded data"
            )
    return Verdict(execution, findings, comparisons, warnings)
