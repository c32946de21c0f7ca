"""Our verdicts beside runs of the compiled code."""

import pytest

from tests.plugins.triton.kernels import RADEON
from tests.plugins.triton.races import shapes
from tests.plugins.triton.races.compiling import compiled, mended
from tests.plugins.triton.races.on_the_cpu import Block
from tests.plugins.triton.races.random_kernels import judge

ARGUMENTS = {"n": 200, "stride": 4096, "program_id(0)": 0}


@pytest.mark.parametrize(
    ("name", "is_small"), [("shift_in_place", False), ("counter", True), ("clear_then_add", True)]
)
def test_the_judge_tells_a_race_from_its_mended_twin(name, is_small, tmp_path):
    bodies = shapes.RACY[name], mended(shapes.RACY[name])
    blocks = [Block(compiled(each, tmp_path, RADEON, is_small=is_small)) for each in bodies]
    assert [each.races(ARGUMENTS) for each in blocks] == [True, False]


@pytest.mark.parametrize("seed", range(40))
def test_no_random_kernel_is_wrongly_proved_or_shown(seed, tmp_path):
    assert judge(seed, tmp_path)[1] == []
