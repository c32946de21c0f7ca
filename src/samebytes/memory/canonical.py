"""An order for the nodes of a graph that depends on its structure, not on how it was listed."""

from collections import Counter

from samebytes.hints import Any, Final

_EFFORT: Final = 5_000_000


def canonical_order(labels: list[tuple[int, int]], neighbours: list[list[int]]) -> list[int]:
    """By label, then by colour refinement. Nodes that it cannot tell apart are nearly always
    symmetric, so one is singled out, and the refinement goes on. Where the effort allowed runs
    out, the given order decides."""
    colours = _ranks(labels)
    cost = len(labels) + sum([len(each) for each in neighbours])
    for _ in range(1 + _EFFORT // cost):
        refined = _ranks(
            [
                (colour, sorted([colours[other] for other in others]))
                for colour, others in zip(colours, neighbours, strict=True)
            ]
        )
        if refined == colours:
            tied = [colour for colour, count in Counter(colours).items() if count > 1]
            if not tied:
                break
            chosen = colours.index(min(tied))
            refined = _ranks([(colour, node != chosen) for node, colour in enumerate(colours)])
        colours = refined
    return sorted(range(len(labels)), key=colours.__getitem__)


def _ranks(keys: list[Any]) -> list[int]:
    """For each key, how many are less."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    ranks = [0] * len(keys)
    for position in range(1, len(order)):
        node, previous = order[position], order[position - 1]
        ranks[node] = ranks[previous] if keys[node] == keys[previous] else position
    return ranks
