import hashlib
import os
import re
import stat

import pytest

from samebytes import InputError, optimize
from samebytes.passes.pipeline import parse_pipeline
from tests.support import tools
from tests.support.snippets import function
from tests.support.tools import samebytes

TWICE = "%0 = arith.addi %b, %a : i32  %1 = arith.addi %a, %b : i32  use %0 : i32 use %1 : i32"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mlir").write_text(function(TWICE))
    (tmp_path / "b.mlir").write_text(function("use %a : i32"))
    (tmp_path / "bad.mlir").write_text(function(TWICE)[:200])
    return tmp_path


def test_opt_normalizes_standard_input_by_default():
    result = samebytes("opt", "-", input=function(TWICE))
    assert (result.returncode, result.stdout, result.stderr) == (0, optimize(function(TWICE)), "")


def test_passes_run_in_the_order_given_and_report_on_standard_error(folder):
    result = samebytes(
        "opt", "a.mlir", "-p", "cse,sort-commutative", "--statistics", "--print-ir-after-all"
    )
    assert re.findall(r"Dump After (\S+)", result.stderr) == ["cse", "sort-commutative"]
    assert "a.mlir: cse: 0 dead ops, 1 duplicate ops, 6 ops left" in result.stderr
    assert result.stderr.endswith(result.stdout + "\n")


def test_generic_forces_the_generic_form():
    example = tools.ROOT / "examples/saxpy.mlir"
    assert '"gpu.func"' in samebytes("opt", example, "--generic").stdout
    assert '"gpu.func"' not in samebytes("opt", example).stdout


def test_bad_input_exits_2_and_leaves_the_output_alone(folder):
    (folder / "out.mlir").write_text("precious")
    before = sorted(os.listdir())
    result = samebytes("opt", "bad.mlir", "-o", "out.mlir")
    assert result.returncode == 2
    assert re.fullmatch(r"bad\.mlir:\d+:\d+: error: .*\n", result.stderr)
    assert ((folder / "out.mlir").read_text(), sorted(os.listdir())) == ("precious", before)


def test_writing_keeps_a_files_mode_and_follows_links(folder):
    (folder / "a.mlir").chmod(0o600)
    (folder / "link.mlir").symlink_to("a.mlir")
    assert samebytes("opt", "a.mlir", "-o", "link.mlir").returncode == 0
    assert (folder / "a.mlir").read_text() == optimize(function(TWICE))
    assert stat.S_IMODE((folder / "a.mlir").stat().st_mode) == 0o600
    assert samebytes("opt", "a.mlir", "-o", "/dev/stdout").stdout == optimize(function(TWICE))


def test_several_inputs_go_to_a_folder_and_one_bad_file_stops_no_other(folder):
    assert samebytes("opt", "a.mlir", "bad.mlir", "b.mlir", "-o", "out").returncode == 2
    assert sorted(os.listdir("out")) == ["a.mlir", "b.mlir"]


def test_inputs_with_one_name_do_not_overwrite_each_other(folder):
    (folder / "other").mkdir()
    (folder / "other/a.mlir").write_text("")
    result = samebytes("opt", "a.mlir", "other/a.mlir", "-o", "out")
    assert result.returncode == 0
    assert (folder / "out/a.mlir").read_text() != (folder / "out/other/a.mlir").read_text()


def test_split_input_file_treats_each_piece_alone():
    pieces = [function(TWICE), "func.func @f() { return }\n"]
    result = samebytes("opt", "--split-input-file", "-", input="// -----\r\n".join(pieces))
    assert result.stdout == "// -----\n".join(map(optimize, pieces))
    result = samebytes("opt", "--split-input-file", "-", input='\n// -----\n\n "a.b"(')
    assert result.stderr.startswith("<stdin>:4:8: error:")


def test_hash_prints_what_sha256sum_would_for_the_normal_form(folder):
    digest = hashlib.sha256(f"samebytes 3\n{optimize(function(TWICE))}".encode()).hexdigest()
    (folder / "new\nline").write_text(function(TWICE))
    expected = f"{digest}  a.mlir\n\\{digest}  new\\nline\n"
    assert samebytes("hash", "a.mlir", "new\nline").stdout == expected


def test_the_order_of_ops_counts_unless_any_order_is_asked_for(folder):
    ops = ["%0 = arith.muli %a, %b : i32  ", "%1 = arith.subi %a, %b : i32  "]
    for name, order in ("first.mlir", ops), ("second.mlir", ops[::-1]):
        (folder / name).write_text(function("".join(order) + "use %0 : i32  use %1 : i32"))
    for flags, count in ([], 2), (["--any-order"], 1):
        keys = samebytes("hash", *flags, "first.mlir", "second.mlir").stdout.split()[::2]
        outputs = {samebytes("opt", *flags, each).stdout for each in ("first.mlir", "second.mlir")}
        assert (len(set(keys)), len(outputs)) == (count, count)
    result = samebytes("diff", "first.mlir", "second.mlir")
    assert result.stdout == "the programs differ only in the order of independent ops\n"
    assert result.returncode == 1
    assert samebytes("diff", "--any-order", "first.mlir", "second.mlir").returncode == 0


def test_diff_exits_like_diff(folder):
    statuses = [samebytes("diff", "a.mlir", other) for other in ("a.mlir", "b.mlir", "bad.mlir")]
    assert [each.returncode for each in statuses] == [0, 1, 2]
    assert statuses[1].stdout.startswith("--- a.mlir\n+++ b.mlir\n@@ ")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "choose a command"),
        (["optimise"], "invalid choice"),
        (["opt", "missing.mlir"], "missing.mlir: error: cannot read: No such file"),
        (["opt", "."], ".: error: cannot read: Is a directory"),
        (["opt", "a.mlir", "-p", "licm"], "no pass is called 'licm'; choose from sort-comm"),
        (["opt", "a.mlir", "-o", "no/such/folder.mlir"], "cannot write: No such file"),
        (["diff", "-", "-"], "only one"),
    ],
)
def test_bad_usage_exits_2_with_a_message(folder, arguments, expected):
    result = samebytes(*arguments)
    assert result.returncode == 2
    assert expected in result.stderr
    assert "Traceback" not in result.stderr


def test_a_full_disk_is_an_error_and_not_a_traceback(folder):
    with open("/dev/full", "w") as full:
        result = samebytes("opt", "a.mlir", capture_output=False, stdout=full, stderr=-1)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_help_lists_the_passes_and_version_names_the_build_and_the_mlir():
    assert re.search(r"(?s)sort-commutative.*\n  cse.*normalize", samebytes("opt", "--help").stdout)
    assert re.search(r"\((compiled|interpreted)\)[^$]*MLIR 23", samebytes("--version").stdout)


def test_a_pass_takes_its_fields_as_options_and_the_help_lists_them():
    (merge,) = parse_pipeline("merge-shared-memory{steps=1000, explicit-layout}, none")
    assert (merge.steps, merge.explicit_layout) == (1000, True)
    (merge,) = parse_pipeline("merge-shared-memory{ explicit-layout=false steps = 7 }")
    assert (merge.steps, merge.explicit_layout) == (7, False)
    assert re.search(r"merge-shared-memory .*\n +steps=\d+ +\w", samebytes("opt", "--help").stdout)


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ("cse{steps=1}", "cse has no option 'steps'; it has none"),
        ("merge-shared-memory{step=1}", "choose from steps, explicit-layout"),
        ("merge-shared-memory{steps=-1}", "must be a whole number, not '-1'"),
        ("merge-shared-memory{steps}", "must be a whole number"),
        ("merge-shared-memory{explicit-layout=maybe}", "must be true or false"),
        ("merge-shared-memory{steps=1", "must end with '}'"),
    ],
)
def test_a_mistake_in_an_option_is_named(pipeline, expected):
    with pytest.raises(InputError, match=expected):
        parse_pipeline(pipeline)
