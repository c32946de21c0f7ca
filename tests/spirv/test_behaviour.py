"""The same buffers before and after, on a real Vulkan driver."""

import os
import random
import struct
from pathlib import Path

import pytest

from samebytes import fingerprint
from tests.support import shaders
from tests.support.forms import ANY_ORDER
from tests.support.random_glsl import THREADS, random_shader
from tests.support.scramble_spirv import scramble

CASES = Path(__file__).parent / "cases"
PASSES = ["none", "sort-commutative", "cse", ANY_ORDER, "normalize"]
MERGE = "normalize,merge-shared-memory,normalize"
SEEDS = int(os.environ.get("SAMEBYTES_SEEDS", "80")) // 4


def variants_of(binary, pipelines, target):
    """Each output is valid, and a second run leaves it as it is."""
    outputs = [shaders.validate(shaders.optimized(binary, each), target) for each in pipelines]
    assert [shaders.optimized(*each) for each in zip(outputs, pipelines, strict=True)] == outputs
    assert shaders.optimized(shaders.as_text(binary), "none") == shaders.optimized(binary, "none")
    assert "spv.Branch" not in shaders.as_text(binary)
    return outputs


@pytest.mark.parametrize("path", sorted(CASES.iterdir()), ids=lambda path: path.stem)
def test_each_shape_of_control_flow(path):
    build = shaders.glsl if path.suffix == ".comp" else shaders.assemble
    original = build(path.read_text())
    binaries = [original]
    for binary in (original, shaders.spirv_opt(original)):
        binaries += variants_of(binary, PASSES, "vulkan1.1")
        assert fingerprint(scramble(binary, 0)) == fingerprint(binary)
    data = struct.pack("32i", *range(23, -9, -1))
    groups = (1 if "d[0]" in path.read_text() else 32, 1, 1)  # Or else they would race.
    first, *others = shaders.run([shaders.job(each, [data], groups) for each in binaries])
    assert first != [data]
    assert others == [first] * len(others)


@pytest.mark.parametrize("start", range(0, SEEDS, 5))
@pytest.mark.parametrize("shared", [False, True])
def test_random_shaders(start, shared):
    pipelines = [MERGE, MERGE.replace("memory", "memory{explicit-layout}")] if shared else PASSES
    data, groups = random.Random(start).randbytes(12 * THREADS), {}
    for seed in range(start, start + 5):
        original = shaders.glsl(
            random_shader(seed, shared, aggregates=seed % 2), target="vulkan1.2"
        )
        binaries = [original]
        for binary in (original, shaders.spirv_opt(original)):
            binaries += variants_of(binary, pipelines, "vulkan1.2")
            for passes in pipelines[-1:] if shared else pipelines[-2:]:
                respelled = scramble(binary, seed, any_order=passes == ANY_ORDER)
                scrambled = shaders.optimized(respelled, passes, strip_debug=True)
                assert scrambled == shaders.optimized(binary, passes, strip_debug=True), seed
        constants = {0: 16 * (1 + seed % 3)}
        groups[seed] = [
            shaders.job(each, [data], (3, 1, 1), constants=constants) for each in binaries
        ]
    results = iter(shaders.run([job for jobs in groups.values() for job in jobs]))
    for seed, jobs in groups.items():
        first, *others = [next(results) for _ in jobs]
        assert others == [first] * len(others), seed


def test_the_random_shaders_give_the_merge_some_work():
    binaries = [shaders.glsl(random_shader(seed), target="vulkan1.2") for seed in range(10)]
    assert sum(shaders.optimized(each, MERGE) != shaders.optimized(each) for each in binaries) >= 2
