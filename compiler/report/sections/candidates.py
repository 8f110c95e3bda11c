"""Writes the section that lists the plans that the planner compared, and why each one lost."""

from collections.abc import Sequence

from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.figures import Report
from bcast.compiler.report.sections import TextSection
from bcast.dialects.bcast.candidates import BufferReuse, Candidate, LoadTechnique
from bcast.shapes import show
from bcast.support.tables import counted, table
from bcast.targets.scenarios import SCENARIOS

_NOTICEABLE = 0.005
"""A relative difference below this would be printed as 0%."""
_LOADS = {
    LoadTechnique.ROWS: "by rows",
    LoadTechnique.PADDED_ROWS: "padded rows",
    LoadTechnique.NDDMA: "NDDMA",
    LoadTechnique.SPLAT: "splat",
    LoadTechnique.GATHER: "gather",
    LoadTechnique.REPEAT: "repeat",
    LoadTechnique.IMAGES: "images",
    LoadTechnique.HOISTED: "hoisted",
    LoadTechnique.HOISTED_IN_GROUPS: "hoisted for each group",
    LoadTechnique.BYPASS_L2: "L2 bypass",
}
_REUSE = {
    BufferReuse.SHARED: "shared",
    BufferReuse.IN_PLACE: "in place",
    BufferReuse.NONE: "no reuse",
}


def candidates(analysis: Analysis, report: Report) -> TextSection | None:
    """Lists the chosen plan and its closest alternatives."""
    if not (plans := Candidate.all_of(analysis.kernel)):
        # Equal slots and the plan of a reduction follow from rules, and have had no alternatives.
        if analysis.plan.equal_slots or analysis.launch_summary.sweeps:
            return None
        advice = [
            "This IR came with its plan. To see the alternatives, explain its source,",
            "or save it with the option candidates=true of bcast-plan or bcast-pipeline.",
        ]
        return TextSection("Candidates: not recorded", advice)
    notes = ["Of the plans close to the fastest, the one that loses least if the model errs wins."]
    if analysis.is_tiled_at_launch:
        notes.append("The shapes are dynamic, so these figures are for typical sizes.")
    if analysis.stages:
        notes.append("These estimates leave out the link's bandwidth.")
    return TextSection("Candidates, as the planner estimated them", notes, _table(plans))


def _table(plans: Sequence[Candidate]) -> list[str]:
    chosen, *others = plans
    outcomes = ["chosen", *(_why_it_lost(each, chosen) for each in others)]
    rows = [
        (*_choices(each).values(), each.gm_bytes, f"{each.estimate_ns / 1e3:.2f}", outcome)
        for each, outcome in zip(plans, outcomes, strict=True)
    ]
    return table([*_choices(chosen), "GM bytes", "us", "outcome"], rows)


def _choices(plan: Candidate) -> dict[str, object]:
    """Returns the cells that describe a plan, by the headings of their columns."""
    if (cube := plan.cube) is not None:
        heads = f"{cube.heads} x " * (cube.heads > 1)
        return {
            "tile": f"{heads}{cube.rows} x {cube.columns}",
            "K in L1": cube.depth,
            "K in L0": cube.pass_depth,
            "segments": cube.segments,
            "strip rows": cube.strip,
        }
    vector = plan.vector
    assert vector is not None
    per_core = f"{counted(vector.tiles_per_core, 'tile')} per core"
    return {
        "tile": show(vector.tile) if vector.tile else per_core,
        "loads": ", ".join(_LOADS[each] for each in vector.loads) or "plain",
        "versions": vector.versions,
        "buffers": _REUSE[vector.reuse] + ", late stores" * (not vector.early_stores),
        "UB bytes": vector.ub_bytes,
    }


def _why_it_lost(plan: Candidate, chosen: Candidate) -> str:
    slower = plan.estimate_ns / max(1, chosen.estimate_ns) - 1
    if slower >= _NOTICEABLE:
        more = plan.gm_bytes / max(1, chosen.gm_bytes) - 1
        return f"{slower:.0%} slower" + f", and moves {more:.0%} more" * (more >= _NOTICEABLE)
    speed = f"{-slower:.0%} faster" if slower <= -_NOTICEABLE else "as fast"
    return f"{speed}, but {drawback}" if (drawback := _drawback(plan, chosen)) else speed


def _drawback(plan: Candidate, chosen: Candidate) -> str | None:
    """Says which tie-break the plan lost, as far as its record shows."""
    if plan.cube and chosen.cube:
        if plan.cube.segments > chosen.cube.segments:
            return "has more segments"
        return "has shorter chunks of K" if plan.cube.depth < chosen.cube.depth else None
    theirs, ours = plan.vector, chosen.vector
    assert theirs is not None and ours is not None
    scenarios = zip(plan.scenario_ns, chosen.scenario_ns, SCENARIOS, strict=False)
    losses = ((own / max(1, best) - 1, each.name) for own, best, each in scenarios)
    loss, scenario = max(losses, default=(0, ""))
    drawbacks = {
        f"{loss:.0%} slower with {scenario}": loss >= 2 * _NOTICEABLE,
        "needs more flags": theirs.flags > ours.flags,
        "moves more bytes": plan.gm_bytes > chosen.gm_bytes,
        "overlaps less": theirs.versions < ours.versions,
    }
    return next((text for text, applies in drawbacks.items() if applies), None)
