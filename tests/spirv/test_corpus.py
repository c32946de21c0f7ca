import csv

import pytest

from samebytes import fingerprint
from tests.support import shaders
from tests.support.corpus import corpus_files
from tests.support.forms import ANY_ORDER
from tests.support.scramble_spirv import KINDS, scramble

PASSES = ["none", "sort-commutative", "cse", "normalize", ANY_ORDER, "merge-shared-memory"]


def target_of(path):
    with (path.parents[1] / "SOURCES.csv").open() as file:
        rows = {row["file"]: row["target_env"] for row in csv.DictReader(file)}
    return rows[f"{path.parent.name}/{path.name}"]


@pytest.mark.parametrize("path", corpus_files("spirv/*/*.spv"))
def test_a_real_shader(path):
    binary = path.read_bytes()
    outputs = {passes: shaders.optimized(binary, passes) for passes in PASSES}
    for output in set(outputs.values()):
        shaders.validate(output, target_of(path))
        assert not shaders.broken_rules(output)
    assert {passes: shaders.optimized(each, passes) for passes, each in outputs.items()} == outputs
    assert shaders.optimized(shaders.as_text(binary), "none") == outputs["none"]
    assert fingerprint(outputs["normalize"]) == fingerprint(binary)

    stripped = shaders.validate(shaders.optimized(binary, strip_debug=True), target_of(path))
    for seed, how in enumerate([["ids", "declarations"], ["ops", "operands"], KINDS]):
        assert shaders.optimized(scramble(binary, seed, how), strip_debug=True) == stripped, how
    pair = binary, scramble(binary, 3, any_order=True)
    assert len({shaders.optimized(each, ANY_ORDER, strip_debug=True) for each in pair}) == 1
