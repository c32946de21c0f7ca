from itertools import product
from random import Random

import pytest

from samebytes.races.tiles.equations import split

SIZES = {(0,): 2, (1,): 4, (2,): 4, (3,): 3}


def holds(equation, values):
    return not sum(factor * (values[each[0]] if each else 1) for each, factor in equation.items())


def test_digits_are_compared_one_by_one():
    parts = split({(1,): 1, (2,): -1, (4,): 4}, SIZES)
    assert parts == [{(1,): 1, (2,): -1}, {(4,): 4}]


@pytest.mark.parametrize("seed", range(200))
def test_the_parts_have_the_solutions_of_the_whole(seed):
    random = Random(seed)
    monomials = random.sample([(), *SIZES, (4,)], random.randint(1, 6))
    whole = {
        each: random.choice([1, 1, 2, 3, 4, 8, 16]) * random.choice([1, -1]) for each in monomials
    }
    parts = split(whole, SIZES)
    for values in product(*map(range, SIZES.values()), range(-3, 4)):
        assert holds(whole, values) == (parts is not None and all(holds(e, values) for e in parts))
