"""Chooses among the trials, and picks out those that tell most about why."""

import math
from collections.abc import Sequence

from bcast.dialects.records import Candidate
from bcast.dialects.shapes import show
from bcast.passes.plan.trials import Trial
from bcast.support.tables import counted

_AS_GOOD_AS_THE_FASTEST = 1.03
_LEAN_EXCESS = 0.05
_MOST_RIVALS = 8


def best(trials: Sequence[Trial]) -> Trial:
    """Of those about as fast as the fastest: lean traffic, tiles that overlap, few flags, least UB.

    None is taken that is slower than the first. A plan for an open frame is simply the fastest,
    since a launch will differ from those that it was judged on.
    """
    slack = _AS_GOOD_AS_THE_FASTEST if len(trials[0].sketches) == 1 else 1
    good_enough, close = trials[0].microseconds, [trials[0]]
    for trial in sorted(trials, key=lambda each: each.least_us):
        if trial.least_us <= good_enough:
            good_enough = min(good_enough, trial.microseconds * slack)
            close.append(trial)
    return min((each for each in close if each.microseconds <= good_enough), key=_drawbacks)


def _drawbacks(trial: Trial) -> tuple[float, ...]:
    last = trial.sketches[-1]
    # A launch may cut smaller tiles than a plan for an open frame was judged on.
    spare = trial.plan.versions if len(trial.sketches) > 1 else 0
    speed = _traffic_class(trial), not last.overlaps, -spare, last.flags
    return *speed, trial.ub_bytes, trial.microseconds


def _traffic_class(trial: Trial) -> int:
    """0 if it moves at most 5% more than it must, 1 up to 10%, and so on."""
    read, written, reread, _ = trial.sketches[-1].extent.traffic
    return max(0, math.ceil(reread / max(1, read + written) / _LEAN_EXCESS) - 1)


def _is_lean(trial: Trial) -> bool:
    return _traffic_class(trial) == 0


def rivals(chosen: Trial, trials: Sequence[Trial]) -> list[Candidate]:
    """The chosen plan, and then the best plan that makes each decision another way."""
    ours = _decisions(chosen)
    fastest: dict[tuple[int, object], Trial] = {}
    for trial in sorted(trials, key=lambda each: each.least_us):
        differing: list[tuple[int, object]] = [
            (n, theirs) for n, theirs in enumerate(_decisions(trial)) if theirs != ours[n]
        ]
        if not differing and trial.plan.tile_elems != chosen.plan.tile_elems:
            differing = [(len(ours), trial.plan.tile_elems < chosen.plan.tile_elems)]
        # A change in how inputs arrive may bring others with it.
        keys = [each for each in differing if len(differing) == 1 or each[0] == 0]
        if _is_lean(trial) and not _is_lean(chosen):
            keys.append((-1, "lean"))
        for key in keys:
            held = fastest.setdefault(key, trial)
            if trial.least_us < held.microseconds and trial.microseconds < held.microseconds:
                fastest[key] = trial
    lean = [fastest.pop((-1, "lean"))] if (-1, "lean") in fastest else []
    losers = [each for each in fastest.values() if each not in lean]
    losers = sorted(losers, key=lambda each: each.microseconds)[:_MOST_RIVALS] + lean
    return [_candidate(t) for t in (chosen, *sorted(losers, key=lambda t: t.microseconds))]


def _decisions(trial: Trial) -> tuple[str, str, str]:
    """How inputs arrive, the versions, and how buffers are reused."""
    plan, layout = trial.plan, trial.sketches[-1].tiles.layout
    reuse = "shared" if plan.share else "in place" if plan.in_place else "own"
    return layout.summary, str(plan.versions), reuse + ", late stores" * (not plan.early_stores)


def _candidate(trial: Trial) -> Candidate:
    plan, extent = trial.plan, trial.sketches[-1].extent
    tile = f"{counted(plan.trips, 'tile')} a core" if plan.trips else show(extent.tile)
    inputs, _, reuse = _decisions(trial)
    moved = extent.read + extent.reread + extent.written
    figures = round(trial.microseconds * 1e3), trial.ub_bytes, moved, trial.sketches[-1].flags
    return Candidate(tile, inputs, plan.versions, reuse, *figures)
