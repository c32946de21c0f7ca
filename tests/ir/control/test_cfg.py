import random

import pytest

from samebytes import Reader
from samebytes.ir.control.cfg import FlowGraph


def random_flow(seed):
    generator = random.Random(seed)
    count = generator.randint(2, 14)
    blocks = "".join(
        f'^b{block}: "a.jump"()[{", ".join(f"^b{each}" for each in targets)}] : () -> ()\n'
        for block in range(count)
        for targets in [generator.choices(range(1, count), k=generator.randint(1, 3))]
    )
    module = Reader().read(f'"a.b"() ({{ {blocks} }}) : () -> ()').module
    return FlowGraph(module.root.regions[0].blocks[0].operations[0].regions[0])


def reachable_without(flow, removed):
    found = [0] if removed else []
    for block in found:
        targets = [each for each, sources in enumerate(flow.predecessors) if block in sources]
        found += [each for each in targets if each != removed and each not in found]
    return found


@pytest.mark.parametrize("seeds", [range(200), range(200, 400)])
def test_dominators_agree_with_their_definition(seeds):
    for seed in seeds:
        flow = random_flow(seed)
        blocks = range(len(flow.blocks))
        reachable = [reachable_without(flow, each) for each in blocks]
        expected = [
            max(
                (each for each in blocks if each != block and block not in reachable[each]),
                default=0,
            )
            for block in blocks
        ]
        assert flow.immediate_dominators() == expected, seed
