"""The bound on a sum allows for as many roundings as the kernels' order of additions makes."""

from unittest import mock

import numpy as np

from bcast.analysis.tiles.reducing import LONGEST_TILE
from bcast.compiler import compile
from bcast.passes.convert.reducing.tile_rule import _MOST_REDUCED_ROWS
from bcast.sim.bounds.promises import MOST_ADDITIONS
from bcast.sim.engine import reductions, run_sim
from bcast.targets.reduction_costs import GROUP, LEVELS

LANES, CORES, MOST_PIECES = 64, 64, 98_304


def in_groups(terms):
    return min(terms, GROUP) - 1 + (terms - 1) // GROUP


def in_a_row(terms):
    """Whole registers are added in groups, then the tail, and then the lanes in a tree."""
    return in_groups(max(1, terms // LANES)) + 1 + 6


def across(pieces):
    return (LEVELS - 1) * (GROUP - 1) + (pieces - 1) // GROUP ** (LEVELS - 1)


def test_the_deepest_tile_sweep_and_team_together_are_within_the_bound():
    # If both axes of a tile are reduced, the results of its rows are added as one more row.
    blocks = (in_a_row(n) + in_a_row(LONGEST_TILE // n) for n in range(1, LONGEST_TILE + 1))
    in_a_tile = max(in_groups(_MOST_REDUCED_ROWS), *blocks)
    assert in_a_tile + across(MOST_PIECES) + in_groups(CORES) == MOST_ADDITIONS


def depth_of_sum(shape, axis, cores, **options):
    """With `depths` in place of an addition, a sum of zeros is the depth of its tree."""

    def depths(_, terms):
        return np.maximum(*terms) + 1

    kernel = compile(f"op f {{ in x : f32{[*shape]}; out y : f32; y = sum(x, {axis}) }}", **options)
    with mock.patch.object(reductions, "execute", depths):
        execution = run_sim(kernel._host, {"x": np.zeros(shape, np.float32)}, cores)
    return execution.outputs["y"].max()


def test_a_tile_and_a_team_round_a_term_that_often():
    assert depth_of_sum((1, 25_601), 1, cores=1) == in_a_row(25_601)
    assert depth_of_sum((64, 40), 0, CORES) == in_groups(64)
    assert depth_of_sum((1, 1025 * CORES), 1, CORES) <= in_a_row(2048) + in_groups(CORES)


def test_a_sweep_rounds_a_term_that_often():
    length, accumulate = 3_000_000, reductions.Reducer.accumulate
    with mock.patch.object(reductions.Reducer, "accumulate", autospec=True) as spy:
        spy.side_effect = accumulate
        depth = depth_of_sum((1, length), 1, cores=1, ub_bytes=8192)
    assert (pieces := spy.call_count) > GROUP ** (LEVELS - 1)
    assert across(pieces) < depth <= in_a_row(length // pieces + 1) + across(pieces)
