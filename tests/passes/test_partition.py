"""Colour refinement, on random graphs."""

import random

import pytest

from samebytes.passes.ordering.partition import Partition, edge

NODES = 40


def random_graph(generator):
    colours = [generator.randrange(3) for _ in range(NODES)]
    groups = [[n for n in range(NODES) if colours[n] == each] for each in sorted(set(colours))]
    edges_to = [[] for _ in range(NODES)]
    for source in range(NODES):
        for label in range(generator.randrange(3)):
            edges_to[generator.randrange(NODES)].append(edge(label, source))
    return groups, edges_to


def comparisons(partition, nodes):
    return [partition.cell(a) < partition.cell(b) for a in nodes for b in nodes]


@pytest.mark.parametrize("separates", [False, True])
def test_stopping_early_leaves_rivals_in_the_order_of_a_full_refinement(separates):
    stopped_early = 0
    for seed in range(300):
        generator = random.Random(seed)
        groups, edges_to = random_graph(generator)
        nodes = generator.sample(range(NODES), 6)
        rivals = [nodes[:2], nodes[2:]]
        full, early = Partition(groups, edges_to), Partition(groups, edges_to, rivals)
        stopped_early += comparisons(full, range(NODES)) != comparisons(early, range(NODES))
        for partition in (full, early) if separates else ():
            partition.separate(nodes)
        for each in rivals:
            assert comparisons(early, each) == comparisons(full, each), seed
    assert stopped_early > 50
