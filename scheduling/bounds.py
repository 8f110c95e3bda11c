"""Lower bounds on II that take no search. Each carries its cause, for the explanation."""

from collections.abc import Iterator
from itertools import islice, permutations
from typing import NamedTuple, TypeAlias

from bcast.scheduling.arcs import Cycle, fastest_pace
from bcast.scheduling.constraints import Constraints, Resource

_MOST_CLIQUES = 200


class Clique(NamedTuple):
    """Tasks of which any two take turns."""

    spans: dict[int, int]
    """For each, the least time from its start to that of any other."""


Cause: TypeAlias = Resource | Clique | Cycle | None


class Bound(NamedTuple):
    ii: int
    cause: Cause
    """None for the problem's own floor."""


def lower_bound(constraints: Constraints) -> Bound:
    busiest = occupancy_bound(constraints)
    arcs = constraints.arcs(constraints.most_versions)
    ii, _, recurrence = fastest_pace(len(constraints.holds), arcs, busiest.ii)
    return busiest if recurrence is None else Bound(ii, recurrence)


def occupancy_bound(constraints: Constraints) -> Bound:
    """The bound that neither dependences nor versions change."""
    holds = constraints.holds
    alone = (Clique({task: hold}) for task, hold in enumerate(holds))
    pairs = (Clique({t.a: t.a_to_b, t.b: t.b_to_a}) for t in constraints.exclusions)
    bounds = [
        *(Bound(sum(holds[task] for task in each.tasks), each) for each in constraints.resources),
        *(Bound(sum(c.spans.values()), c) for c in (*alone, *pairs, *cliques(constraints))),
        Bound(constraints.problem.least_ii, None),
    ]
    return max(bounds, key=lambda bound: bound.ii)


def cliques(constraints: Constraints) -> Iterator[Clique]:
    """The maximal ones, where exclusions or shared ports make them more than one pipe's tasks."""
    holds = constraints.holds
    claims = [task for resource in constraints.resources for task in resource.tasks]
    if not constraints.exclusions and len(claims) == len(set(claims)):
        return
    gaps: list[dict[int, int]] = [{} for _ in holds]
    for resource in constraints.resources:
        for a, b in permutations([task for task in resource.tasks if holds[task]], 2):
            gaps[a][b] = holds[a]
    for a, b, a_to_b, b_to_a, _ in constraints.exclusions:
        if a_to_b and b_to_a:
            gaps[a][b] = max(a_to_b, gaps[a].get(b, 0))
            gaps[b][a] = max(b_to_a, gaps[b].get(a, 0))

    def grow(members: list[int], open_: set[int], closed: set[int]) -> Iterator[list[int]]:
        """Bron and Kerbosch's enumeration, with a pivot."""
        if not open_ and not closed:
            yield members
        elif open_:
            pivot = max(sorted(open_ | closed), key=lambda task: len(open_ & gaps[task].keys()))
            for task in sorted(open_ - gaps[pivot].keys()):
                near = set(gaps[task])
                yield from grow([*members, task], open_ & near, closed & near)
                open_, closed = open_ - {task}, closed | {task}

    for members in islice(grow([], set(range(len(holds))), set()), _MOST_CLIQUES):
        if len(members) > 1:
            yield Clique({a: min(gaps[a][b] for b in members if b != a) for a in sorted(members)})
