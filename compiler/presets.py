"""Defines the presets, which are sets of values for the options of the same passes."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Preset:
    """A preset holds values for pass options. `Pipeline.passes` shows which pass takes each."""

    minimize: Literal["steps", "peak"]
    simplify: bool
    """This enables the rewrites that save work: simplify, compound functions, contract, share."""
    short_chains: bool
    in_place: bool
    early_stores: bool
    equal_slots: bool
    max_versions: int | None
    """With None, the plan of each loop sets the limit."""
    reorder: bool


DEFAULT_PRESET = "tuned"

PRESETS = {
    "tuned": Preset(
        minimize="steps",
        simplify=True,
        short_chains=False,
        in_place=True,
        early_stores=True,
        equal_slots=False,
        max_versions=None,
        reorder=True,
    ),
    "paradigm": Preset(
        minimize="peak",
        simplify=False,
        short_chains=True,
        in_place=False,
        early_stores=False,
        equal_slots=True,
        max_versions=1,
        reorder=False,
    ),
}
