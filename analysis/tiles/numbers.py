"""Lets a rule be written once, for Python's integers and for IR alike.

The planner evaluates such a rule on integers, and the conversion builds it into the host code.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeVar


class IndexNumber(Protocol):
    """A number is an `int` in the planner, and an `Index` in the host's tiling function."""

    def __add__(self, other: Any, /) -> Self: ...
    def __sub__(self, other: Any, /) -> Self: ...
    def __mul__(self, other: Any, /) -> Self: ...
    def __mod__(self, other: Any, /) -> Self: ...
    def __floordiv__(self, other: Any, /) -> Self: ...


_N = TypeVar("_N", bound=IndexNumber)


class Arithmetic(Protocol[_N]):
    """This is what a rule needs beyond operators. `IndexBuilder` provides and describes it."""

    def index(self, value: _N | int, /) -> _N: ...
    def constant(self, number: int, name: str, /) -> _N: ...
    def named(self, value: _N, name: str, comment: str = "", /) -> _N: ...
    def name_condition(self, condition: Any, name: str, /) -> object: ...
    def min(self, a: _N, b: _N | int, /) -> _N: ...
    def max(self, a: _N, b: _N | int, /) -> _N: ...
    def compare(self, a: _N, predicate: str, b: _N | int, /) -> Any: ...
    def all_of(self, conditions: Sequence[Any], /) -> Any: ...
    def select(self, condition: Any, a: _N | int, b: _N | int, /) -> _N: ...
    def cheapest(self, choices: _N, cost: "Callable[[Arithmetic[_N], _N], _N]", /) -> _N: ...


class Integers:
    """Provides that arithmetic on Python's integers, which have no names."""

    def index(self, value: int) -> int:
        return value

    def constant(self, number: int, name: str) -> int:
        return number

    def named(self, value: int, name: str, comment: str = "") -> int:
        return value

    def name_condition(self, condition: bool, name: str) -> None:
        pass

    def min(self, a: int, b: int) -> int:
        return min(a, b)

    def max(self, a: int, b: int) -> int:
        return max(a, b)

    def compare(self, a: int, predicate: str, b: int) -> bool:
        return bool(getattr(operator, predicate.removeprefix("s"))(a, b))

    def all_of(self, conditions: Sequence[bool]) -> bool:
        return all(conditions)

    def select(self, condition: bool, a: int, b: int) -> int:
        return a if condition else b

    def cheapest(self, choices: int, cost: Callable[[Arithmetic[int], int], int]) -> int:
        return min(range(choices), key=lambda choice: cost(self, choice))


def divided_up(a: _N, b: _N | int) -> _N:
    """Returns the quotient of two positive numbers, rounded up."""
    return (a + (b - 1)) // b


def rounded_up(number: _N, multiple: _N | int) -> _N:
    """Returns the least multiple that is no less than the number."""
    return divided_up(number, multiple) * multiple
