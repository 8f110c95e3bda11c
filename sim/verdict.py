"""Judges one execution: its hazards by the checker, and its numbers by their bounds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.shapes import Shape, show
from bcast.sim.acceptance import Acceptance, rule_for
from bcast.sim.arrays import Array
from bcast.sim.bounds import Bounds, Interval
from bcast.sim.checker import all_findings, first_few
from bcast.sim.checker.launches import check_launches
from bcast.sim.comparison import Comparison, Miss, hold
from bcast.sim.cuts import FormulaSlab, OutputGroup, output_groups
from bcast.sim.execution import Execution
from bcast.sim.graph import FormulaGraph
from bcast.sim.lost_digits import lost_digits
from bcast.sim.pieces import PieceTracer
from bcast.sim.reference import Reference
from bcast.sim.trace import Finding
from bcast.support.errors import CheckError
from bcast.support.progress import Progress, silent, tracked
from bcast.targets.model import Target

_TOLERATED_UNCOMPARED = 0.01
_MOST_ENGINE_FINDINGS = 5


@dataclass(frozen=True)
class Verdict:
    """This is the judgement of one call. It has passed if there are no findings."""

    execution: Execution
    findings: list[Finding]
    comparisons: dict[str, Comparison]
    """The keys are the names of the outputs."""
    warnings: list[str]

    def require_pass(self) -> None:
        """Raises a `CheckError` that lists the findings, if there are any."""
        if self.findings:
            lines = ["the kernel failed its checks:", *map(str, self.findings)]
            raise CheckError("\n  ".join(lines))


def judge(
    execution: Execution,
    formula: FuncOp | None,
    arguments: Mapping[str, Any],
    progress: Progress = silent,
    *,
    bounds_only: bool = False,
) -> Verdict:
    """Checks `execution` for hazards, and compares its outputs with `formula`.

    `bounds_only` leaves out the vendor's rule and the warnings. Those describe how a formula fares
    on ordinary data, and would mislead on extreme values.
    """
    hazards = hazards_of(execution, progress)
    verdict = compare(execution, formula, arguments, progress, bounds_only=bounds_only)
    return replace(verdict, findings=[*hazards, *verdict.findings])


def judge_list(
    execution: Execution,
    formula: FuncOp | None,
    members: Sequence[Mapping[str, Any]],
    progress: Progress,
    *,
    bounds_only: bool,
) -> Verdict:
    """Checks each launch for hazards, and compares each member's outputs with `formula`."""
    outputs: list[dict[str, Array]] = [{} for _ in members]
    for key, array in execution.outputs.items():
        name, _, number = key.rpartition(".")
        outputs[int(number)][name] = array
    verdicts = [
        compare(replace(execution, outputs=own), formula, each, progress, bounds_only=bounds_only)
        for own, each in zip(outputs, members, strict=True)
    ]
    numbered = list(enumerate(verdicts))
    wrong = first_few(f.within(f"in member {n}") for n, v in numbered for f in v.findings)
    return Verdict(
        execution,
        findings=[*hazards_of(execution, progress), *wrong],
        comparisons={f"{name}.{n}": c for n, v in numbered for name, c in v.comparisons.items()},
        warnings=list(dict.fromkeys(warning for each in verdicts for warning in each.warnings)),
    )


def nothing_compared(comparisons: Mapping[str, Comparison]) -> list[Finding]:
    """Reports each output that no launch has checked. `comparisons` are sums over all launches."""
    return [
        Finding(
            "nothing compared",
            f"every element of '{name}' is NaN or could have any value, so nothing was checked; "
            "check the formula, or guide the data with range(lo, hi) on the inputs",
        )
        for name, comparison in comparisons.items()
        if comparison.is_vacuous
    ]


def hazards_of(
    execution: Execution, progress: Progress, excused: Collection[str] = ()
) -> list[Finding]:
    """Returns what the checker and the engine have found, except for the `excused` kinds."""
    trace, launches = execution.trace, execution.launches
    checked = (
        all_findings(trace, progress)
        if launches is None
        else check_launches(trace, launches, progress)
    )
    by_checker, by_engine = (
        [finding for finding in found if finding.kind not in excused]
        for found in (first_few(checked), execution.findings)
    )
    return [*by_checker, *by_engine[:_MOST_ENGINE_FINDINGS]]


def compare(
    execution: Execution,
    formula: FuncOp | None,
    arguments: Mapping[str, Any],
    progress: Progress,
    *,
    bounds_only: bool = False,
) -> Verdict:
    """Judges the numbers alone, for the outputs that `execution` has."""
    if formula is None:
        warning = "the input is already lowered, so there is no formula to compare the results with"
        return Verdict(execution, [], {}, [warning])

    graph, outputs = FormulaGraph(formula, arguments), execution.outputs
    if findings := [*_wrong_shapes(outputs, graph)]:
        return Verdict(execution, findings, {}, [])
    target, groups = execution.trace.target, output_groups(graph)
    comparisons = dict.fromkeys(outputs, Comparison())
    for group in groups:
        findings += _held_to_bounds(outputs, group, target, comparisons, progress)
    findings += _malformed_bools(outputs)
    if bounds_only:
        return Verdict(execution, findings, comparisons, [])

    for group in groups:
        for name, acceptance in held_to_the_vendors_rule(outputs, group, progress).items():
            comparisons[name] = replace(comparisons[name], acceptance=acceptance)
    warnings = [
        f"{1 - each.compared / each.elements:.0%} of '{name}' is NaN or could have any value, "
        "which weakens the comparison"
        for name, each in comparisons.items()
        if each.compared < (1 - _TOLERATED_UNCOMPARED) * each.elements
    ]
    warnings += lost_digits(graph, target, outputs)
    return Verdict(execution, findings, comparisons, warnings)


def _wrong_shapes(outputs: Mapping[str, Array], graph: FormulaGraph) -> Iterator[Finding]:
    for name, output in outputs.items():
        if output.shape != graph.shapes[name]:
            problem = f"'{name}' is {show(output.shape)}, and should be {show(graph.shapes[name])}"
            yield Finding("wrong result", problem)


def _held_to_bounds(
    outputs: Mapping[str, Array],
    group: OutputGroup,
    target: Target,
    comparisons: dict[str, Comparison],
    progress: Progress,
) -> list[Finding]:
    """Adds the group's figures to `comparisons`, and returns a finding for each wrong output."""
    bounds = Bounds(group.graph, target, group.outputs.values())
    misses: dict[str, list[tuple[Miss, FormulaSlab]]] = {}
    for slab in tracked(group.slabs, "comparing with the reference", progress):
        for name, interval in bounds.evaluate(slab).items():
            if name in outputs:
                comparison, miss = hold(slab.of_output(outputs[name]), interval)
                comparisons[name] += comparison
                if miss is not None:
                    misses.setdefault(name, []).append((miss, slab))
    findings = []
    for name, found in misses.items():
        miss, slab = max(found, key=lambda each: each[0].excess)
        index = tuple(map(int, np.add(slab.corner, np.unravel_index(miss.position, slab.shape))))
        worst = _describe(miss, index, outputs[name])
        if inputs := ", ".join(_inputs_of(group.graph, name, index)):
            worst += f" ({inputs})"
        findings.append(Finding("wrong result", f"in '{name}', {worst}; {comparisons[name]}"))
    return findings


def _malformed_bools(outputs: Mapping[str, Array]) -> Iterator[Finding]:
    """Reports bytes other than 0 and 1, which compare equal to True in NumPy but not in C."""
    for name, output in outputs.items():
        if output.dtype == bool and (codes := output.view(np.uint8)).max(initial=0) > 1:
            index = np.unravel_index(codes.argmax(), codes.shape)
            found = f"element {list(map(int, index))} is the byte {codes[index]}"
            yield Finding("wrong result", f"in '{name}', {found}, and a bool must be 0 or 1")


def held_to_the_vendors_rule(
    outputs: Mapping[str, Array],
    group: OutputGroup,
    progress: Progress = silent,
    thresholds: Mapping[str, float] = {},
) -> dict[str, Acceptance]:
    """Applies the rule to the outputs of a group. `thresholds` has any of a task's own, by type."""
    exact, plain = (Reference(group.outputs.values(), each) for each in (np.float64, np.float32))

    def plain_slab(name: str, slab: FormulaSlab) -> Array:
        return plain.evaluate(slab)[name]

    def plain_run(name: str) -> Iterator[tuple[Array, Array]]:
        for slab in tracked(group.slabs, f"comparing {name} with plain f32", progress):
            yield plain_slab(name, slab), exact.evaluate(slab)[name]

    types = {name: outputs[name].dtype for name in group.outputs if name in outputs}
    rules = {name: rule_for(of, thresholds.get(of.name)) for name, of in types.items()}
    for slab in tracked(group.slabs, "applying the vendor's rule", progress):
        golden = exact.evaluate(slab)
        for name, rule in rules.items():
            rule.add(slab.of_output(outputs[name]), golden[name], partial(plain_slab, name, slab))
    return {name: rule.result(plain_run(name)) for name, rule in rules.items()}


def _describe(miss: Miss, index: Shape, output: Array) -> str:
    allowed = _in_words(miss.bound.map(lambda end: end.astype(output.dtype)))
    return f"element {list(index)} is {output[index]!s}, and should be {allowed}"


def _inputs_of(graph: FormulaGraph, output: str, index: Shape) -> list[str]:
    """Describes the elements that one of an output is computed from, in the order of the inputs."""
    signature, found = graph.call.signature, list[tuple[int, str]]()
    place = np.ravel_multi_index((0, *index), (1, *graph.shapes[output]))
    (piece,) = PieceTracer(graph).pieces(
        {output: graph.outputs[output]}, graph.shapes[output], np.array([place])
    )
    names, has_views = (
        [p.name for p in signature.inputs],
        signature.inputs != signature.given_inputs,
    )
    for memory, (element,), leaf, _ in (r for r in piece.reads.values() if not r.is_in_row):
        if leaf is None:
            found.append((-1, f"{signature.product} = {memory[element]:.9g}"))
            continue
        name = f"remote({leaf.tensor.name})" if leaf.ring_offset else leaf.tensor.name
        if has_views and memory.size > 1:
            name += show(map(int, np.unravel_index(element, leaf.stored.shape)))
        found.append((names.index(leaf.tensor.name), f"{name} = {memory[element]!s}"))
    return [text for _, text in sorted(found)]


def _in_words(bound: Interval) -> str:
    low, high = str(bound.low), str(bound.high)
    numbers = low if low == high else f"between {low} and {high}"
    return f"{numbers}, or nan" if bound.may_be_nan else numbers
