"""Judges one execution: its hazards by the checker, its numbers by the reference."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.dialects.signature import Signature
from bcast.sim.acceptance import Worst, comparison_for, forgiven
from bcast.sim.arrays import Array
from bcast.sim.blocks import Block
from bcast.sim.call import Call
from bcast.sim.checker import check
from bcast.sim.execution import Execution
from bcast.sim.products import ExactProduct
from bcast.sim.reference import Reference
from bcast.sim.trace import Finding
from bcast.support.errors import CheckError
from bcast.support.progress import Progress, silent, tracked

_TOLERATED_NON_FINITE = 0.01
_MOST_ENGINE_FINDINGS = 5


@dataclass(frozen=True)
class Verdict:
    execution: Execution
    findings: list[Finding]
    matches: dict[str, str]
    """How close each output is that the acceptance rule passes."""
    warnings: list[str]

    def require_pass(self) -> None:
        if self.findings:
            lines = ["the kernel failed its checks:", *map(str, self.findings)]
            raise CheckError("\n  ".join(lines))


def judge(
    execution: Execution,
    formula: FuncOp | None,
    arguments: Mapping[str, Any],
    progress: Progress = silent,
) -> Verdict:
    hazards = hazards_of(execution, progress)
    verdict = compare(execution, formula, arguments, progress)
    return replace(verdict, findings=[*hazards, *verdict.findings])


def hazards_of(
    execution: Execution, progress: Progress, excused: Collection[str] = ()
) -> list[Finding]:
    by_checker, by_engine = (
        [finding for finding in found if finding.kind not in excused]
        for found in (check(execution.trace, progress), execution.findings)
    )
    return [*by_checker, *by_engine[:_MOST_ENGINE_FINDINGS]]


def compare(
    execution: Execution, formula: FuncOp | None, arguments: Mapping[str, Any], progress: Progress
) -> Verdict:
    """On the numbers alone, of those outputs that `execution` has."""
    if formula is None:
        warning = "the input is already lowered, so there is no formula to compare the results with"
        return Verdict(execution, [], {}, [warning])

    outputs = execution.outputs
    exact, plain = Reference(formula, arguments), Reference(formula, arguments, "float32")

    def plain_block(name: str, block: Block) -> Array:
        return plain.evaluate(block)[name]

    def plain_run(name: str) -> Iterator[tuple[Array, Array]]:
        for block in tracked(exact.blocks, f"comparing {name} with plain f32", progress):
            yield plain_block(name, block), exact.evaluate(block)[name]

    comparisons = {name: comparison_for(array.dtype) for name, array in outputs.items()}
    has_sums = exact.product is not None and exact.product.is_rounded
    for block in tracked(exact.blocks, "comparing with the reference", progress):
        extremes = [exact.evaluate(block, error) for error in (-1, 1) if has_sums]
        golden = exact.evaluate(block)
        for name, output in outputs.items():
            actual, expected = block.of(output), golden[name]
            if extremes:
                actual = forgiven(actual, expected, (each[name] for each in extremes))
            comparisons[name].add(actual, expected, partial(plain_block, name, block))

    findings, matches, warnings = [], {}, []
    allowance = "beyond the rounding of the sums, " if has_sums else ""
    for name, comparison in comparisons.items():
        if (fault := comparison.fault(plain_run(name))) is None:
            matches[name] = allowance + comparison.summary()
        else:
            assert comparison.worst is not None
            call = Call.of(Signature.of(formula), arguments)
            worst = _describe(comparison.worst, outputs[name], call)
            findings.append(Finding("wrong result", f"in '{name}', {worst}; {fault}"))
        if comparison.non_finite > _TOLERATED_NON_FINITE * comparison.size:
            warnings.append(
                f"{comparison.non_finite / comparison.size:.0%} of the reference for '{name}' is "
                "not finite, which weakens the comparison; a range(lo, hi) on the inputs guides "
                "seeded data"
            )
    return Verdict(execution, findings, matches, warnings)


def _describe(worst: Worst, output: Array, call: Call) -> str:
    index = np.unravel_index(worst.position, output.shape)
    signature, values = call
    inputs = []
    if signature.product is not None:
        exact = np.broadcast_to(ExactProduct(call).values, output.shape)[index]
        inputs.append(f"{signature.product} = {exact:.9g}")
    for tensor in (each for each in signature.inputs if not each.is_viewed):
        aligned = values[tensor.name].reshape(tensor.align(values[tensor.name].shape))
        inputs.append(f"{tensor.name} = {np.broadcast_to(aligned, output.shape)[index]!s}")
    found = f"element {list(map(int, index))} is {output[index]!s}, and should be {worst.golden!s}"
    return f"{found} ({', '.join(inputs)})" if inputs else found
