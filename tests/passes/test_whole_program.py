"""What must hold of programs of several functions. Set SAMEBYTES_SEEDS to try more of them."""

import pytest

from samebytes import fingerprint, optimize
from tests.passes.test_properties import BATCHES, inside_module, results, stripped
from tests.support.forms import ANY_ORDER, in_both_forms
from tests.support.random_programs import near_program, random_program
from tests.support.random_stablehlo import random_stablehlo
from tests.support.scramble import scramble


@in_both_forms
@pytest.mark.parametrize("generate", [random_program, random_stablehlo])
@pytest.mark.parametrize("seeds", BATCHES)
def test_scrambles_give_the_same_bytes(generate, seeds, any_order):
    for seed in seeds:
        scrambled = scramble(generate(seed), seed, any_order=any_order)
        normal_form = stripped(generate(seed), any_order)
        named = optimize(scrambled, any_order=any_order)
        for each in scrambled, named, normal_form:
            assert stripped(each, any_order) == normal_form, seed
        assert optimize(named, any_order=any_order) == named, seed


@pytest.mark.parametrize("passes", ["normalize", ANY_ORDER, "inline{size=1000}"])
@pytest.mark.parametrize("seeds", BATCHES)
def test_the_results_stay_the_same(passes, seeds):
    before = {f"f{seed}": random_program(seed, f"f{seed}") for seed in seeds}
    after = {
        name: inside_module(optimize(scramble(text, seed, any_order=True), passes))
        for seed, (name, text) in zip(seeds, before.items(), strict=True)
    }
    assert results(after) == results(before)


@pytest.mark.parametrize("seeds", BATCHES)
def test_a_change_of_meaning_changes_the_hash(seeds):
    originals = results({f"f{seed}": random_program(seed, f"f{seed}") for seed in seeds})
    copies = results({f"f{seed}": near_program(seed, f"f{seed}") for seed in seeds})
    changed = [seed for seed, a, b in zip(seeds, originals, copies, strict=True) if a != b]
    assert changed
    for seed in changed:
        assert fingerprint(random_program(seed)) != fingerprint(near_program(seed)), seed
