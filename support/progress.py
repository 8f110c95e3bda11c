"""How long work tells its caller how far it is, since the library never prints."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

Progress: TypeAlias = Callable[[str, float], None]
"""Takes the stage, and the share of it that is done."""

_Item = TypeVar("_Item")


def silent(stage: str, done: float) -> None:
    pass


def tracked(items: Sequence[_Item], stage: str, progress: Progress) -> Iterator[_Item]:
    for done, item in enumerate(items):
        progress(stage, done / len(items))
        yield item
