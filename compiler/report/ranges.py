"""Gives the range of times that a call may take if the timing model is wrong."""

from collections import Counter
from copy import copy
from dataclasses import replace
from functools import cached_property, reduce

from bcast.compiler.report.analysis import Analysis
from bcast.targets.scenarios import AS_MODELLED, SCENARIOS, Scenario

_SLOWEST = reduce(Scenario.combined_with, SCENARIOS)
_FASTEST = _SLOWEST.reversed()


def estimate_range(analysis: Analysis) -> list[float]:
    """Returns the call's microseconds if the opposite of each scenario holds, and if all hold."""
    times = [microseconds_in(analysis, each) for each in (_FASTEST, AS_MODELLED, _SLOWEST)]
    return [min(times), max(times)]


def microseconds_in(analysis: Analysis, scenario: Scenario) -> float:
    """Returns the estimated time of the call's kernels, as they are, in that scenario."""
    launches = Counter(analysis.launches).items()
    return sum(count * _repriced(each, scenario).estimate_us for each, count in launches)


def _repriced(analysis: Analysis, scenario: Scenario) -> Analysis:
    """Returns the analysis of the same kernel with other timing figures."""
    if scenario is AS_MODELLED:
        return analysis
    other = copy(analysis)
    for name in vars(analysis):
        if isinstance(getattr(type(analysis), name, None), cached_property):
            delattr(other, name)
    other.target = scenario.applied_to(analysis.target)
    other.model = replace(analysis.model, target=scenario.applied_to(analysis.model.target))
    return other
