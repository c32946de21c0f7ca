"""What must hold of every program. Set SAMEBYTES_SEEDS to try more of them."""

import os

import pytest

from samebytes import Reader, fingerprint, optimize
from samebytes.ir import walk
from tests.support import tools
from tests.support.forms import ANY_ORDER, in_both_forms, normalize
from tests.support.programs import near_copy, random_function, with_main
from tests.support.scramble import scramble

PASSES = ["sort-commutative", "cse", "normalize", ANY_ORDER]

BATCH = 20
BATCHES = [
    pytest.param(range(start, start + BATCH), id=f"seeds-from-{start}")
    for start in range(0, int(os.environ.get("SAMEBYTES_SEEDS", "80")), BATCH)
]


def results(functions):
    """One line of output for each function."""
    result = tools.run_main(with_main("".join(functions.values()), functions))
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def stripped(text, any_order):
    program = Reader(strip_debug=True).read(text)
    program.run(normalize(any_order))
    return program.text()


def inside_module(text):
    return "".join(text.splitlines(keepends=True)[1:-1])


@in_both_forms
@pytest.mark.parametrize("seeds", BATCHES)
def test_scrambles_give_the_same_bytes(seeds, any_order):
    for seed in seeds:
        program = random_function(seed)
        scrambled = scramble(program, seed, any_order=any_order)
        assert optimize(scrambled, "none") != optimize(program, "none")
        assert stripped(scrambled, any_order) == stripped(program, any_order), seed
        keys = [fingerprint(each, any_order=any_order) for each in (scrambled, optimize(program))]
        assert keys[0] == keys[1], seed


@in_both_forms
@pytest.mark.parametrize("seeds", BATCHES)
def test_a_hash_is_equal_exactly_when_the_bytes_are(seeds, any_order):
    for seed in seeds:
        pair = random_function(seed), scramble(random_function(seed), seed, any_order=seed % 2)
        keys = {fingerprint(each, any_order=any_order) for each in pair}
        assert len(keys) == len({stripped(each, any_order) for each in pair}), seed


@pytest.mark.parametrize("seeds", BATCHES)
def test_by_default_each_op_keeps_its_order_and_its_block(seeds):
    for seed in seeds:
        scrambled = scramble(random_function(seed), seed, ["ops"], any_order=True)
        program = Reader().read(scrambled)
        places = {
            op: (block, index)
            for block in walk.all_blocks(program.module.root)
            for index, op in enumerate(block.operations)
        }
        program.run("normalize")
        for block in walk.all_blocks(program.module.root):
            assert all(places[op][0] is block for op in block.operations), seed
            order = [places[op][1] for op in block.operations if not op.signature.facts.constant]
            assert order == sorted(order), seed


@pytest.mark.parametrize("seeds", BATCHES)
def test_a_second_run_changes_nothing(seeds):
    for seed in seeds:
        scrambled = scramble(random_function(seed), seed, any_order=True)
        for name in PASSES:
            once = optimize(scrambled, name)
            assert optimize(once, name) == once, (seed, name)


@in_both_forms
@pytest.mark.parametrize("seeds", BATCHES)
def test_sorting_operands_first_changes_nothing(seeds, any_order):
    for seed in seeds:
        normal_form = optimize(random_function(seed), any_order=any_order)
        assert optimize(normal_form, "sort-commutative") == normal_form or not any_order, seed
        sorted_first = optimize(random_function(seed), "sort-commutative")
        assert optimize(sorted_first, any_order=any_order) == normal_form, seed


@pytest.mark.parametrize("seeds", BATCHES)
def test_every_pass_keeps_the_results(seeds):
    before = {f"f{seed}": random_function(seed, f"f{seed}") for seed in seeds}
    expected = results(before)
    assert len(expected) == len(seeds)
    for name in PASSES:
        after = {key: inside_module(optimize(text, name)) for key, text in before.items()}
        assert results(after) == expected, name


@pytest.mark.parametrize("seeds", BATCHES)
def test_a_change_of_meaning_changes_the_hash(seeds):
    changed = 0
    for batch in (seeds, [seed + 1_000_000 for seed in seeds]):
        originals = results({f"f{seed}": random_function(seed, f"f{seed}") for seed in batch})
        copies = results({f"f{seed}": near_copy(seed, f"f{seed}") for seed in batch})
        for seed, original, copy in zip(batch, originals, copies, strict=True):
            if original != copy:
                changed += 1
                assert fingerprint(random_function(seed)) != fingerprint(near_copy(seed)), seed
    assert changed


@pytest.mark.parametrize("seeds", BATCHES)
def test_cse_leaves_no_more_ops_than_mlir(seeds):
    programs = "".join(random_function(seed, f"f{seed}") for seed in seeds)
    programs = tools.generic(with_main(programs, []))
    theirs = tools.mlir_opt(programs, "--cse", "--mlir-print-op-generic")
    assert len(tools.op_names(optimize(programs, "cse"))) <= len(tools.op_names(theirs))
