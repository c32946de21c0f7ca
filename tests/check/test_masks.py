"""No option earns a clean verdict by leaving nothing to compare."""

import sys

import pytest

from samebytes.check import Command, check
from samebytes.check.causes.catalogue import CAUSE_NAMED
from samebytes.errors import InputError
from tests.check.support import check_shell

pytestmark = pytest.mark.usefixtures("folder")

FEW = ["--runs", "3", "--no-locate"]


@pytest.mark.parametrize("mask", ["", ".", ".*", "^", "$", "took|", "(took)?", "x*", r"\S", "^.+$"])
def test_a_mask_for_every_line_is_refused(mask):
    result = check_shell("echo $$", "--mask", "^took", "--mask", mask)
    assert (result.returncode, "matches every line" in result.stderr) == (2, True)


@pytest.mark.parametrize("mask", ["^$", r"^\s*(\d+)?$", "^(?!code)", "^[^c]", "^.{0,3}$"])
def test_a_mask_that_leaves_a_line_is_fine(mask):
    assert check_shell("echo code; echo", *FEW, "--mask", mask).returncode == 0


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("echo $$; echo", ["--mask", r"\d"]),
        ("echo a $$; echo b $$ >&2", ["--mask", "^a", "--mask", "^b"]),
        ("echo done; echo $$ > out", ["--mask", r"\d", "--output", "out"]),
        ("echo $$ >&2", ["--ignore-stderr"]),
        ("echo $$", ["--mask", r"\d", "--replay", "plain,held"]),
        ("expr 1; true", ["--mask", r"\d", "--each", "expr"]),
    ],
)
def test_options_that_hide_the_whole_result_give_no_verdict(script, options):
    result = check_shell(script, *options)
    assert (result.returncode, "hides all of" in result.stdout) == (3, True)


def test_a_log_may_be_masked_whole_beside_an_output():
    options = ["--mask", r"\d", "--output", "out"]
    assert check_shell("echo $$; echo code > out", *FEW, *options).returncode == 0


@pytest.mark.parametrize("option", ["--json", "--keep", "--replay", "--each", "--junit"])
def test_an_empty_value_is_refused(option):
    result = check_shell("echo code", option, "")
    assert (result.returncode, f"{option} is empty" in result.stderr) == (2, True)


def test_not_every_cause_can_be_held():
    with pytest.raises(InputError, match="vary nothing"):
        check(["true"], hold=CAUSE_NAMED)


@pytest.mark.parametrize("field", ["masks", "outputs"])
def test_one_string_is_not_taken_for_its_letters(field):
    with pytest.raises(InputError, match="is a list"):
        check(Command(["true"], **{field: "took"}))


@pytest.mark.parametrize("word", ["out.s", "--to=out.s"])
def test_a_silent_command_whose_file_is_not_compared_gives_no_verdict(word):
    command = ["sh", "-c", "echo $$ > out.s", "sh", word]
    report = check(command, runs=3, locate=False)
    assert report.verdict == "inconclusive"
    assert report.summary.endswith("add --output out.s")
    assert check(Command(command, outputs=["out.s"]), locate=False).verdict == "differs"


@pytest.mark.parametrize("script", ["echo $$ > log", "echo $$ > log; echo done"])
def test_any_other_file_that_is_not_compared_is_named(script):
    report = check(["sh", "-c", script], runs=3)
    assert report.verdict == "no-difference"
    assert "It wrote files that were not compared: log. Use --output." in report.notes


def test_a_traceback_is_told_by_its_last_line():
    report = check([sys.executable, "-c", "raise ValueError('no input')"])
    assert report.summary.endswith("saying: ValueError: no input")
