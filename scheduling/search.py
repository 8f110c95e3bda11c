"""A search for a schedule at one II.

It keeps the earliest starts that satisfy the arcs so far. Two things can still be wrong with them:
two tasks collide, or the versions that they need overflow a memory. Each is a choice between two
constraints. A dead end names the decisions that it rests on, so the search jumps straight back to
the last of those, whose alternative now follows from the others.
"""

from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple, TypeAlias

from bcast.scheduling.arcs import Arc, Cycle, Timetable
from bcast.scheduling.constraints import Constraints, Limit
from bcast.scheduling.model import Schedule
from bcast.support.budget import Budget


class _AtMost(NamedTuple):
    buffer: int
    versions: int


class _AtLeast(NamedTuple):
    buffer: int
    versions: int


_Constraint: TypeAlias = Arc | _AtMost | _AtLeast
_Choice: TypeAlias = tuple[_Constraint, _Constraint]
_Blame: TypeAlias = int
"""Bit n stands for the decision at depth n."""


class _Decision(NamedTuple):
    alternative: _Constraint
    table: tuple[list[int], int]
    least: list[int]
    least_blames: list[_Blame]


class Search:
    def __init__(self, constraints: Constraints, ii: int, budget: Budget):
        self.constraints, self.ii, self.budget = constraints, ii, budget
        self.refuted_below: int | None = None
        """The least II that mends one of the dead ends so far. A refutation holds below it."""
        self._table = Timetable([0] * len(constraints.holds), ii, budget)
        self._limits = constraints.limits
        self._least = [1] * len(constraints.sizes)
        self._least_blames = [0] * len(constraints.sizes)
        self._decisions: list[_Decision] = []
        self._step_work = 4 * len(constraints.holds) + sum(map(len, constraints.through))
        self._dead_end = self._blame(
            self._table.add_all(constraints.arcs(constraints.most_versions))
        )

    def find(self, most_bytes: int | None = None) -> Schedule | None:
        """None proves that there is no schedule. Raises `BudgetSpent` if that stays open.

        Calling it again with fewer bytes resumes the search.
        """
        if most_bytes is not None:
            everything = Limit(most_bytes, list(range(len(self._least))))
            self._limits = [*self.constraints.limits, everything]
            if self._dead_end is None:
                self._dead_end = self._overfull()
        while self._dead_end != 0:
            self.budget.spend(self._step_work)
            if self._dead_end is not None:
                self._dead_end = self._jump_back(self._dead_end)
                continue
            versions = self.constraints.needed_versions(self._table.starts, self.ii)
            if choice := self._overflow(versions) or self._collision():
                self._dead_end = self._decide(*choice)
            else:
                return Schedule(self.ii, tuple(self._table.starts), tuple(versions))
        return None

    def _decide(self, first: _Constraint, second: _Constraint) -> _Blame | None:
        self._decisions.append(
            _Decision(second, self._table.save(), self._least[:], self._least_blames[:])
        )
        return self._impose(first, 1 << (len(self._decisions) - 1))

    def _jump_back(self, blame: _Blame) -> _Blame | None:
        depth = blame.bit_length() - 1
        alternative, table, self._least, self._least_blames = self._decisions[depth]
        del self._decisions[depth:]
        self._table.restore(table)
        dead_end = self._overfull()
        return self._impose(alternative, blame ^ (1 << depth)) if dead_end is None else dead_end

    def _impose(self, constraint: _Constraint, blame: _Blame) -> _Blame | None:
        """What is to blame, if this is a dead end."""
        match constraint:
            case Arc():
                if broken := self._table.add(constraint._replace(blame=blame)):
                    return self._blame(broken)
                return self._runaway(constraint.dst)
            case _AtMost(buffer, versions):
                arcs = self.constraints.versioned(buffer, versions, blame)
                return self._blame(self._table.add_all(arcs))
            case _AtLeast(buffer, versions):
                self._least[buffer], self._least_blames[buffer] = versions, blame
                return self._overfull()

    def _blame(self, broken: Cycle | None) -> _Blame | None:
        if broken is None:
            return None
        if (mended_at := broken.least_ii) is not None:
            self.refuted_below = min(mended_at, self.refuted_below or mended_at)
        return reduce(or_, (arc.blame for arc in broken.arcs))

    def _runaway(self, task: int) -> _Blame | None:
        """Tasks that no cycle ties together could otherwise make way for each other for ever."""
        if self._table.starts[task] < self._horizon:
            return None
        self.refuted_below = self.ii + 1
        return (1 << len(self._decisions)) - 1

    @cached_property
    def _horizon(self) -> int:
        return (self.constraints.last_stage(self.ii) + 1) * self.ii

    def _overfull(self) -> _Blame | None:
        sizes, least, blames = self.constraints.sizes, self._least, self._least_blames
        for capacity, members in self._limits:
            if sum(least[b] * sizes[b] for b in members) > capacity:
                # Blame the earliest decisions that suffice.
                used, blame = sum(sizes[b] for b in members), 0
                for b in sorted(members, key=blames.__getitem__):
                    if used <= capacity:
                        used += (least[b] - 1) * sizes[b]
                        blame |= blames[b]
                return blame
        return None

    def _overflow(self, versions: list[int]) -> _Choice | None:
        sizes, least = self.constraints.sizes, self._least
        for capacity, members in self._limits:
            if sum(max(versions[b], least[b]) * sizes[b] for b in members) > capacity:
                largest = max((b for b in members if versions[b] > least[b]), key=sizes.__getitem__)
                return _AtMost(largest, least[largest]), _AtLeast(largest, least[largest] + 1)
        return None

    def _collision(self) -> _Choice | None:
        """The earliest one. The order that pushes less comes first."""
        starts, ii = self._table.starts, self.ii
        earliest: tuple[int, _Choice] | None = None
        for turns in self.constraints.neighbours(starts, ii):
            a, b, a_to_b, b_to_a, _ = turns
            laps, push_a = divmod(starts[b] + b_to_a - starts[a], ii)
            push_b = a_to_b + b_to_a - push_a
            if push_a > 0 and push_b > 0:
                time = max(starts[a], starts[b])
                if earliest is None or time < earliest[0]:
                    choice = turns.a_first(laps), turns.b_first(laps)
                    earliest = time, choice if push_b <= push_a else (choice[1], choice[0])
        return None if earliest is None else earliest[1]
