"""Defines extents that are known only by name, such as `2 * H`, and arithmetic on them.

An extent is an `int` or a `Polynomial`. Arithmetic keeps polynomials in a normal form, so `==`
proves that two extents are equal in every call. Two that are not `==` may still be equal.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, TypeGuard, Union

Extent: TypeAlias = Union[int, "Polynomial"]

_MOST_TERMS = 64
"""A product with more terms than this is not multiplied out."""


class Dimension(NamedTuple):
    """This is the extent of an axis of an input, which counts from the end if it is negative."""

    tensor: str
    axis: int

    def __str__(self) -> str:
        return f"{self.tensor}.shape[{self.axis}]"


class Operation(NamedTuple):
    """This is a floor division, or a product, that does not simplify."""

    left: Extent
    operator: Literal["//", "*"]
    right: Extent

    def __str__(self) -> str:
        return f"({_grouped(self.left)} {self.operator} {_grouped(self.right)})"


class Unknown(NamedTuple):
    """This is an extent for which there is no formula. Equal numbers mean equal extents."""

    number: int
    is_one: bool = False
    """It stands for leading axes of an unknown number, all of which have extent 1."""

    def __str__(self) -> str:
        return f"?{self.number}"


Symbol: TypeAlias = str | Dimension | Operation | Unknown
"""A string is a named extent, an `int` attribute, or the number of elements that `*S` spans."""

_Monomial: TypeAlias = tuple[Symbol, ...]


@dataclass(frozen=True)
class Polynomial:
    """A polynomial sums products of symbols with integer coefficients. It is never constant."""

    terms: tuple[tuple[_Monomial, int], ...]
    """They are sorted, with the leading term of a long division first."""

    def __add__(self, other: Extent) -> Extent:
        return _sum([*self.terms, *_terms(other)])

    __radd__ = __add__

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent) -> Extent:
        return self + -other

    def __rsub__(self, other: Extent) -> Extent:
        return -self + other

    def __mul__(self, other: Extent) -> Extent:
        if isinstance(other, Polynomial) and len(self.terms) * len(other.terms) > _MOST_TERMS:
            return symbol(Operation(self, "*", other))
        return _sum(((*a, *b), m * n) for a, m in self.terms for b, n in _terms(other))

    __rmul__ = __mul__

    def __floordiv__(self, other: Extent) -> Extent:
        return _floor_divided(self, other)

    def __rfloordiv__(self, other: Extent) -> Extent:
        return _floor_divided(other, self)

    def __str__(self) -> str:
        if isinstance(lone := as_symbol(self), Operation):
            return str(lone)[1:-1]
        text = ""
        for monomial, factor in sorted(self.terms, key=lambda term: term[1] < 0):
            shown = [abs(factor)] * (abs(factor) != 1 or not monomial)
            text += (" - " if factor < 0 else " + ") + " * ".join(map(str, (*shown, *monomial)))
        return text[3:] if text.startswith(" + ") else f"-{text[3:]}"


def symbol(of: Symbol) -> Polynomial:
    """Returns the extent that is just that symbol."""
    return Polynomial((((of,), 1),))


def are_numbers(extents: tuple[Extent, ...]) -> TypeGuard[tuple[int, ...]]:
    """Tells whether no extent has a symbol."""
    return all(isinstance(each, int) for each in extents)


def as_multiple(extent: Extent) -> tuple[int, Symbol] | None:
    """Returns the factor and the symbol, if the extent is a positive multiple of one symbol."""
    match _terms(extent):
        case [([lone], factor)] if factor > 0:
            return factor, lone
    return None


def as_symbol(extent: Extent) -> Symbol | None:
    """Returns the symbol that the extent is, if it is just one."""
    factor, lone = as_multiple(extent) or (0, None)
    return lone if factor == 1 else None


def symbols_in(extent: Extent) -> Iterator[Symbol]:
    """Yields the symbols on which an extent depends, looking into each `Operation`."""
    for each in (each for monomial, _ in _terms(extent) for each in monomial):
        if isinstance(each, Operation):
            yield from (*symbols_in(each.left), *symbols_in(each.right))
        else:
            yield each


def largest_number_in(extent: Extent) -> int:
    """Returns the largest magnitude of any coefficient, looking into each `Operation`."""
    inner = (each for monomial, _ in _terms(extent) for each in monomial)
    parts = (
        part for each in inner if isinstance(each, Operation) for part in (each.left, each.right)
    )
    return max([0, *(abs(factor) for _, factor in _terms(extent)), *map(largest_number_in, parts)])


def substitute(extent: Extent, value_of: Callable[[Symbol], Extent | None]) -> Extent:
    """Replaces each symbol that has a value. A division by 0 raises `ZeroDivisionError`."""
    if isinstance(extent, int):
        return extent

    def replaced(each: Symbol) -> Extent:
        if not isinstance(each, Operation):
            return symbol(each) if (value := value_of(each)) is None else value
        left, right = substitute(each.left, value_of), substitute(each.right, value_of)
        return left * right if each.operator == "*" else left // right

    terms = (product(map(replaced, monomial)) * factor for monomial, factor in _terms(extent))
    return total(terms)


def product(extents: Iterable[Extent]) -> Extent:
    """Returns the product of the extents."""
    result: Extent = 1
    for each in extents:
        result *= each
    return result


def total(extents: Iterable[Extent]) -> Extent:
    """Returns the sum of the extents."""
    if are_numbers(terms := tuple(extents)):
        return sum(terms)
    return _sum(term for each in terms for term in _terms(each))


def exact_quotient(dividend: Extent, divisor: Extent) -> Extent | None:
    """Returns the quotient, if the division is certain to leave no remainder."""
    if isinstance(dividend, int) and isinstance(divisor, int):
        return None if divisor == 0 or dividend % divisor else dividend // divisor
    quotient: Extent = 0
    for _ in range(_MOST_TERMS if divisor != 0 else 0):
        if dividend == 0:
            return quotient
        (ours, m), (theirs, n) = _terms(dividend)[0], _terms(divisor)[0]
        if m % n or Counter(theirs) - Counter(ours):
            break
        step = _sum([((*(Counter(ours) - Counter(theirs)).elements(),), m // n)])
        quotient, dividend = quotient + step, dividend - step * divisor
    return None


def is_never_negative(extent: Extent) -> bool:
    """Tells whether the extent is certain to be 0 or more, given that its symbols are."""
    return all(
        factor > 0
        and all(
            is_never_negative(each.left) and is_never_negative(each.right)
            for each in monomial
            if isinstance(each, Operation)
        )
        for monomial, factor in _terms(extent)
    )


def is_negative(extent: Extent) -> bool:
    """Tells whether the extent is below 0, unless some of its symbols are 0."""
    if isinstance(extent, int):
        return extent < 0
    has_operation = any(isinstance(s, Operation) for each, _ in _terms(extent) for s in each)
    return is_never_negative(-extent) and not has_operation


def differ(a: Extent, b: Extent) -> bool:
    """Tells whether two extents are certain to differ, unless some of their symbols are 0."""
    return is_negative(a - b) or is_negative(b - a)


def is_never_one(extent: Extent) -> bool:
    """Tells whether the extent is certain not to be 1, and so never stretches."""
    if isinstance(extent, int):
        return extent != 1
    least = min(abs(factor) for _, factor in extent.terms)
    return least > 1 and all(factor % least == 0 for _, factor in extent.terms)


def _terms(extent: Extent) -> tuple[tuple[_Monomial, int], ...]:
    if isinstance(extent, Polynomial):
        return extent.terms
    return (((), extent),) if extent else ()


def _sum(terms: Iterable[tuple[_Monomial, int]]) -> Extent:
    factors = Counter[_Monomial]()
    for monomial, factor in terms:
        factors[tuple(sorted(monomial, key=str))] += factor
    kept = [term for term in factors.items() if term[1]]
    if not any(monomial for monomial, _ in kept):
        return factors[()]
    kept.sort(key=lambda term: (-len(term[0]), [*map(str, term[0])]))
    return Polynomial(tuple(kept))


def _floor_divided(dividend: Extent, divisor: Extent) -> Extent:
    if divisor == 0:
        raise ZeroDivisionError
    if (exact := exact_quotient(dividend, divisor)) is not None:
        return exact
    constant = dict(_terms(dividend)).get((), 0)
    rest = exact_quotient(dividend - constant, divisor)
    if isinstance(divisor, int) and rest is not None:
        return rest + constant // divisor
    return symbol(Operation(dividend, "//", divisor))


def _grouped(extent: Extent) -> str:
    text = str(extent)
    is_bare = isinstance(as_symbol(extent), str | Dimension | Unknown) or text.isdigit()
    return text if is_bare else f"({text})"
