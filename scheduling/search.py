"""Branch and bound for one initiation interval.

With II fixed, every dependence is a difference constraint, and a node of the search keeps the
earliest starts that satisfy those it has. Two things can still be wrong with them: two tasks
overlap on a resource, or the versions that they need overflow a memory. Each is a branch.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from bcast.scheduling.model import Dependence, Problem, Schedule
from bcast.support.budget import Budget
from bcast.support.numbers import ceil_div


@dataclass
class _Node:
    starts: list[int]
    gaps: list[dict[int, int]]
    """`gaps[a][b]` is the least `starts[b] - starts[a]`."""
    least_versions: list[int]
    most_versions: list[int]

    def copy(self) -> "_Node":
        # `require` replaces a task's gaps instead of changing them, so nodes can share them.
        return _Node(self.starts[:], self.gaps[:], self.least_versions[:], self.most_versions[:])

    def require(self, before: int, after: int, gap: int, budget: Budget) -> bool:
        """Add a constraint and push later tasks. False if it closes a cycle that cannot be met."""
        if self.gaps[before].get(after, gap - 1) >= gap:
            return True
        self.gaps[before] = self.gaps[before] | {after: gap}
        pushed = deque([before])
        while pushed:
            task = pushed.popleft()
            budget.spend(1 + len(self.gaps[task]))
            for successor, least in self.gaps[task].items():
                if self.starts[successor] < self.starts[task] + least:
                    if successor == before:
                        return False
                    self.starts[successor] = self.starts[task] + least
                    pushed.append(successor)
        return True


class Search:
    """Finds a schedule at `ii`, in at most `most_bytes` over all memories if that is given."""

    def __init__(self, problem: Problem, ii: int, budget: Budget, most_bytes: int | None = None):
        self.problem = problem
        self.ii = ii
        self.budget = budget
        self.claims = claims_by_resource(problem)
        self.through: list[list[Dependence]] = [[] for _ in problem.buffers]
        for edge in problem.dependences:
            if edge.buffer is not None:
                self.through[edge.buffer].append(edge)
        self.limits = [
            (capacity, [b for b, buffer in enumerate(problem.buffers) if buffer.memory == memory])
            for memory, capacity in problem.capacities.items()
        ]
        if most_bytes is not None:
            self.limits.append((most_bytes, list(range(len(problem.buffers)))))

    def run(self) -> Schedule | None:
        """None proves that there is none. Raises `BudgetSpent` if that stays open."""
        open_branches = [self._roots()]
        while open_branches:
            node = next(open_branches[-1], None)
            if node is None:
                open_branches.pop()
                continue
            self.budget.spend(len(self.problem.tasks) + len(self.problem.dependences))
            versions = self._needed_versions(node)
            branches = self._split_on_memory(node, versions) or self._split_on_overlap(node)
            if branches is None:
                return Schedule(self.ii, tuple(node.starts), tuple(versions))
            open_branches.append(branches)
        return None

    def _roots(self) -> Iterator[_Node]:
        tasks, buffers = self.problem.tasks, self.problem.buffers
        most = [buffer.max_versions for buffer in buffers]
        node = _Node([0] * len(tasks), [{} for _ in tasks], [1] * len(buffers), most)
        if self._require_all(node, self.problem.dependences):
            yield node

    def _require_all(self, node: _Node, edges: Sequence[Dependence]) -> bool:
        for edge in edges:
            distance = edge.distance if edge.buffer is None else node.most_versions[edge.buffer]
            if not node.require(edge.src, edge.dst, edge.latency - distance * self.ii, self.budget):
                return False
        return True

    def _needed_versions(self, node: _Node) -> list[int]:
        def distance(edge: Dependence) -> int:
            return ceil_div(node.starts[edge.src] + edge.latency - node.starts[edge.dst], self.ii)

        return [
            max([least, *map(distance, edges)])
            for least, edges in zip(node.least_versions, self.through, strict=True)
        ]

    def _split_on_memory(self, node: _Node, versions: list[int]) -> Iterator[_Node] | None:
        sizes = [buffer.size for buffer in self.problem.buffers]
        for capacity, members in self.limits:
            if sum(node.least_versions[b] * sizes[b] for b in members) > capacity:
                return iter(())
            if sum(versions[b] * sizes[b] for b in members) > capacity:
                spare = (b for b in members if versions[b] > node.least_versions[b])
                largest = max(spare, key=sizes.__getitem__)
                return self._fewer_or_as_many(node, largest, versions[largest])
        return None

    def _fewer_or_as_many(self, node: _Node, buffer: int, versions: int) -> Iterator[_Node]:
        fewer = node.copy()
        fewer.most_versions[buffer] = versions - 1
        if self._require_all(fewer, self.through[buffer]):
            yield fewer
        node.least_versions[buffer] = versions
        yield node

    def _split_on_overlap(self, node: _Node) -> Iterator[_Node] | None:
        for claimants in self.claims:
            by_phase = sorted(claimants, key=lambda task: node.starts[task] % self.ii)
            for a, b in pairwise([*by_phase, by_phase[0]]):
                turns, phase = divmod(node.starts[b] - node.starts[a], self.ii)
                if a != b and phase < self.problem.tasks[a].hold:
                    return self._either_order(node, a, b, turns * self.ii)
        return None

    def _either_order(self, node: _Node, a: int, b: int, shift: int) -> Iterator[_Node]:
        """Task `b` collides with the instance of `a` that starts `shift` cycles later."""
        tasks = self.problem.tasks
        for first, second, gap in (a, b, tasks[a].hold + shift), (b, a, tasks[b].hold - shift):
            child = node.copy()
            if child.require(first, second, gap, self.budget):
                yield child


def claims_by_resource(problem: Problem) -> list[list[int]]:
    claims: dict[str, list[int]] = {}
    for index, task in enumerate(problem.tasks):
        for resource in sorted(task.resources):
            claims.setdefault(resource, []).append(index)
    return list(claims.values())
