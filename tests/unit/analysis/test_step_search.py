"""The search for steps knows beforehand when its budget cannot suffice."""

import random

import pytest

from bcast.analysis.liveness.graph import Graph, Node
from bcast.analysis.liveness.search import StepSearch
from bcast.support.budget import Budget

INPUTS = 3


def random_search(seed, most_nodes, ceiling):
    choose = random.Random(seed).randrange
    nodes = [Node(tuple({choose(n), choose(n)}), (n,)) for n in range(INPUTS, INPUTS + 8)]
    graph = Graph(nodes, {INPUTS + 7: []}, early_stores=True)
    return StepSearch(graph, lambda step, _: graph.buffers(step), most_nodes, ceiling)


def work_of(search):
    search.run(budget := Budget(10**6))
    return 10**6 - budget.left


@pytest.mark.parametrize("seed", range(4))
def test_the_work_for_short_steps_is_predicted_exactly(seed):
    search = random_search(seed, most_nodes=3, ceiling=100)
    work = work_of(search)
    assert (search.exceeds(work - 1), search.exceeds(work)) == (True, False)


@pytest.mark.parametrize("ceiling", [3, 100])
def test_a_search_that_would_end_is_never_given_up(ceiling):
    for seed in range(4):
        search = random_search(seed, most_nodes=8, ceiling=ceiling)
        assert not search.exceeds(work_of(search))
