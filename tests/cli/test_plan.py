import csv
from xml.etree import ElementTree

import pytest

from tests.support import tools
from tests.support.tools import samebytes

TABLE = tools.ROOT / "examples/buffers.csv"
KERNEL = tools.ROOT / "examples/two_phase.mlir"


def test_a_table_gets_offsets_and_an_explanation(tmp_path):
    result = samebytes("plan", TABLE, "-o", tmp_path / "out.csv", "--why", "key", "scores")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert max(int(row["offset"]) + int(row["size"]) for row in rows) == 90_624
    assert "8 buffers take 90,624 bytes (optimal)" in result.stdout
    assert (
        "The peak is 90,624 bytes, because they are live together from 4 up to 5" in result.stdout
    )
    assert (
        "key and scores cannot share bytes: they are live together from 2 up to 3" in result.stdout
    )


@pytest.mark.parametrize(
    ("limit", "status", "expected"),
    [
        ("--gpu=sm_90a", 0, "It fits in 232,448 bytes"),
        ("--capacity=90624", 0, "with 0 to spare"),
        ("--capacity=64KiB", 1, "It cannot fit in 65,536 bytes: at least 25,088 are missing"),
        ("--gpu=sm_999", 2, "no GPU is called 'sm_999'"),
        ("--capacity=-1", 2, "is not a size"),
    ],
)
def test_the_exit_status_says_whether_they_fit(limit, status, expected):
    result = samebytes("plan", "-", limit, input="\ufeff" + TABLE.read_text())
    assert result.returncode == status
    assert expected in result.stdout + result.stderr


def test_a_kernel_is_explained_with_its_own_names_and_lines():
    assert (
        "%first and %second may share"
        in samebytes("plan", KERNEL, "--why", "%first", "%second").stdout
    )
    lines = KERNEL.read_text().splitlines()
    del lines[19]
    result = samebytes("plan", "-", "--why", "%first", "%second", input="\n".join(lines))
    assert "@main: 2 buffers take 512 bytes" in result.stdout
    assert "cannot share bytes: they may be used after the gpu.barrier on line 18" in result.stdout


def test_an_escape_is_named_as_the_reason():
    use = '"my.keep"(%first) : (memref<64xf32, #gpu.address_space<workgroup>>) -> ()'
    text = KERNEL.read_text().replace("%c63 =", f"{use} %c63 =")
    assert (
        "%first is live because it escapes into the my.keep on line 9"
        in samebytes("plan", "-", input=text).stdout
    )


def test_of_several_kernels_one_can_be_chosen():
    text = KERNEL.read_text() + KERNEL.read_text().replace("@main", "@other")
    assert samebytes("plan", "-", input=text).stdout.count("buffers take") == 2
    assert "--kernel: @main, @other" in samebytes("plan", "-", "-o", "-", input=text).stderr
    assert samebytes("plan", "-", "--kernel", "other", input=text).stdout.startswith("@other")


def test_names_stay_text_in_the_picture():
    name = "</text><script>&"
    result = samebytes(
        "plan", "-", "--svg", "-", input=f"id,lower,upper,size\n{name},0,1,4\n\x01,1,2,4"
    )
    elements = list(ElementTree.fromstring(result.stdout).iter())
    assert name in [element.text for element in elements]
    assert not [element for element in elements if "script" in element.tag]
