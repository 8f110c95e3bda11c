"""A limit on a search, counted in work so that its result is the same on every machine."""

import sys


class BudgetSpent(Exception):
    """Unwinds a search to the caller that set its budget."""


class Budget:
    def __init__(self, work: int):
        self.left = work

    @staticmethod
    def unlimited() -> "Budget":
        return Budget(sys.maxsize)

    def spend(self, work: int = 1) -> None:
        self.left -= work
        if self.left < 0:
            raise BudgetSpent
