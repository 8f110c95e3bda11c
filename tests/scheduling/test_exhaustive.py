"""The solver against a search of every phase and every version count, on small random loops."""

import random
from itertools import combinations, permutations, product

import pytest

from bcast.scheduling.checker import violations
from bcast.scheduling.model import Buffer, Dependence, Exclusion, Problem, Schedule, Status, Task
from bcast.scheduling.solver import QUICK, Effort, solve

RULES = ["issue", "fixed", "buffer", "versions", "capacity", "resource", "owner", "window"]
ENGINES = {"search": QUICK, "cp-sat": Effort(search=0, cp_sat=10)}
LONGEST = 4


def random_problem(seed, rules):
    rng = random.Random(seed)
    count = rng.choice([1, 2, 3, 3, 3, 4, 4])

    def cycles():
        return rng.randint(0, LONGEST)

    def some(most, rule):
        return range(rng.randint(1, most) if rule in rules else 0)

    def task(index):
        shared = ["MTE2", "Vector", "Scalar"] if "resource" in rules else ["Scalar"]
        pipes = rng.sample(shared, rng.choice([1, 1, 1, min(2, len(shared))]))
        ports = ["AIV"] if "resource" in rules and rng.random() < 0.3 else []
        return Task(f"t{index}", 0, cycles() * ("issue" in rules), tuple(pipes), tuple(ports))

    def ends():
        return rng.randrange(count), rng.randrange(count)

    edges = []
    for _ in some(4, "fixed"):
        src, dst = ends()
        distance = rng.choice([0, 0, 0, 1] if src < dst else [0, 1, 1, 1, 1, 2, 2])
        edges.append(Dependence(src, dst, cycles(), distance))
    buffers = [
        Buffer(f"b{b}", rng.randint(0, 4), rng.choice("UUL"), rng.randint(1, 3))
        if "versions" in rules
        else Buffer(f"b{b}", rng.randint(1, 4), "U", 1)
        for b in some(3, "buffer")
    ]
    for b in range(len(buffers)):
        edges += (Dependence(*ends(), cycles(), buffer=b) for _ in range(2))
    capacities = {
        memory: sum(b.size for b in buffers if b.memory == memory) + spare
        for memory in "UL"
        for spare in [rng.choice([-1, 0, *range(1, 7)]) if "capacity" in rules else 99]
    }
    exclusions = [
        Exclusion(*rng.sample(range(count), 2), cycles(), cycles())
        for _ in some(3, "owner")
        if count > 1
    ]
    return Problem(
        tuple(map(task, range(count))),
        tuple(edges),
        tuple(buffers),
        {memory: max(0, size) for memory, size in capacities.items()},
        tuple(exclusions),
        enable_offset="window" not in rules,
    )


def exhaustive(problem):
    """A best schedule, or None. One task at a time takes no longer than the last II tried."""
    tasks = problem.tasks
    counts = product(*(range(1, buffer.max_versions + 1) for buffer in problem.buffers))
    fitting = [
        versions
        for versions in sorted(counts, key=problem.bytes_used)
        if all(problem.bytes_used(versions, m) <= size for m, size in problem.capacities.items())
    ]
    turns = [(each.a, each.b, each.a_to_b, each.b_to_a) for each in problem.exclusions]
    for (i, a), (j, b) in combinations(enumerate(tasks), 2):
        if {*a.pipes, *a.ports} & {*b.pipes, *b.ports} - {"Scalar"}:
            turns.append((i, j, a.hold, b.hold))

    for ii in range(max(1, *(task.hold for task in tasks)), LONGEST * len(tasks) + 1):
        candidates = [
            r
            for r in product([0], *[range(ii)] * (len(tasks) - 1))
            if all(
                (r[j] - r[i] >= x and r[i] + ii - r[j] >= y)
                or (r[i] - r[j] >= y and r[j] + ii - r[i] >= x)
                for i, j, x, y in turns
            )
        ]
        for versions, phases in product(fitting, candidates):
            if starts := with_stages(problem, ii, phases, versions):
                return Schedule(ii, starts, versions)
    return None


def with_stages(problem, ii, phases, versions):
    """Delay tasks by whole stages until all hold. More rounds than tasks means never."""
    gaps = [
        (e.src, e.dst, e.latency - ii * (e.distance if e.buffer is None else versions[e.buffer]))
        for e in problem.dependences
    ]
    for (i, a), (j, b) in permutations(enumerate(problem.tasks), 2):
        if not problem.enable_offset and set(a.pipes) & set(b.pipes):
            gaps.append((i, j, 1 - ii))
    starts = list(phases)
    for _ in range(len(starts) + 1):
        before = starts[:]
        for src, dst, gap in gaps:
            if (late := starts[src] + gap - starts[dst]) > 0:
                starts[dst] += -(-late // ii) * ii
        if starts == before:
            return tuple(starts)
    return None


def assert_agrees(problem):
    best = exhaustive(problem)
    assert best is None or not list(violations(problem, best))
    for engine, effort in ENGINES.items():
        solution = solve(problem, effort)
        if best is None:
            assert solution.status is Status.INFEASIBLE, (engine, problem)
            continue
        found = solution.schedule
        assert (found.ii, solution.status) == (best.ii, Status.OPTIMAL), (engine, problem)
        assert solution.memory_proven, (engine, problem)
        assert problem.bytes_used(found.versions) == problem.bytes_used(best.versions), problem


def test_every_combination_of_rules():
    for seed, switches in enumerate(product([False, True], repeat=len(RULES))):
        assert_agrees(
            random_problem(seed, {r for r, on in zip(RULES, switches, strict=True) if on})
        )


@pytest.mark.parametrize("off", [None, *RULES])
def test_all_rules_but_one(off):
    for seed in range(30):
        assert_agrees(random_problem(f"{off} {seed}", set(RULES) - {off}))
