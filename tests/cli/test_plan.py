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


def test_an_open_size_gives_no_verdict_and_no_offsets():
    use = "%all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>"
    text = KERNEL.read_text().replace("%c63 =", f"{use} %c63 =")

    def plan(*options):
        return samebytes("plan", "-", *options, input=text)

    result = plan("--capacity=1024")
    assert (result.returncode, "It fits" in result.stdout) == (3, False)
    assert "dynamic is open: no launch states its size; pass --size dynamic=BYTES" in result.stdout
    assert plan("--capacity=255").returncode == 1
    assert plan("--capacity=1024", "--size", "dynamic=768").returncode == 0
    assert plan("--capacity=1024", "--size", "dynamic=769").returncode == 1
    assert "no buffer that needs a size is called '%first'" in plan("--size=%first=1").stderr
    assert "no offsets while 'dynamic' is open" in plan("-o", "-").stderr


def test_stated_offsets_are_kept_unless_repacked():
    text = "id,lower,upper,size,offset\na,0,2,8,4\nb,1,3,8,\n"
    result = samebytes("plan", "-", "--capacity=16", "-o", "-", input=text)
    assert (result.returncode, result.stdout) == (1, text[:-1] + "12\n")
    assert samebytes("plan", "-", "--capacity=16", "--repack", input=text).returncode == 0


def test_the_layout_of_a_kernel_reads_back_as_it_is():
    """The lifetime of %first has a gap, in which %second takes its bytes."""
    tile = "memref<64xf32, #gpu.address_space<workgroup>>"
    again = f"gpu.barrier memref.store %x, %first[%t] : {tile} gpu.return"
    text = KERNEL.read_text().replace("gpu.return", again)
    table = samebytes("plan", "-", "-o", "-", input=text).stdout
    assert table.splitlines()[1:] == ["%first,0,5,256,4,2-4,0", "%second,2,4,256,4,,0"]
    assert samebytes("plan", "-", "-o", "-", input=table).stdout == table


def test_a_stale_layout_is_made_anew_but_pins_must_agree():
    text = "id,lower,upper,size,offset\na,0,2,8,0\nb,1,3,8,4\n"
    assert "take 16 bytes (optimal)" in samebytes("plan", "-", input=text).stdout
    result = samebytes("plan", "-", input=text + "c,0,1,1,\n")
    assert (result.returncode, "overlap at the offsets" in result.stderr) == (2, True)


def test_a_search_that_ran_out_gives_no_verdict():
    text = "id,lower,upper,size,offset\npin,0,1,1,6\n" + "".join(
        f"b{number},0,1,{size},\n" for number, size in enumerate([5, 3, 3, 2])
    )
    statuses = [
        samebytes("plan", "-", "--capacity=14", *steps, input=text).returncode
        for steps in (["--steps=0"], [])
    ]
    assert statuses == [3, 0]


@pytest.mark.parametrize(
    "command",
    [
        "plan k -o k",
        "plan k --svg ./k",
        "plan k -o k.spv",
        "compile k -o k",
        "compile k -o - --interface k",
    ],
)
def test_a_kernel_is_not_replaced_by_what_is_made_of_it(command, tmp_path):
    text = (tools.ROOT / "examples/two_phase.mlir").read_text()
    (tmp_path / "k").write_text(text)
    assert tools.samebytes(*command.split(), cwd=tmp_path).returncode == 2
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("k", text)]


@pytest.mark.parametrize("name", ["buffers.csv", "buffers.txt"])
def test_a_table_of_any_name_may_get_its_offsets_in_place(name, tmp_path):
    (path := tmp_path / name).write_bytes(TABLE.read_bytes())
    assert samebytes("plan", path, "-o", path).returncode == 0
    assert "offset" in path.read_text().splitlines()[0]
