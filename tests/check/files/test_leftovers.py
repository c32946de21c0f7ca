"""What one run leaves for the next."""

import os
from pathlib import Path

import pytest

from samebytes.check import Command, check
from tests.check.support import SHUFFLED, check_script
from tests.support import tools

pytestmark = pytest.mark.usefixtures("folder")


def test_make_is_blamed_neither_for_our_date_nor_saved_by_its_own_files():
    recipe = SHUFFLED.replace("$", "$$")
    Path("Makefile").write_text(f"app: part\n\tcp part app\npart:\n\t{recipe} > part\n")
    report = check(Command([tools.require("make"), "-s"], ["app"]))
    assert report.causes == ["hash-seed"], str(report)
    assert "A run read what an earlier one wrote: part." in "".join(report.notes)
    assert [each.name for each in Path().iterdir()] == ["Makefile"]


def test_make_without_an_output_builds_in_every_run():
    Path("Makefile").write_text("app:\n\techo code > app\n")
    report = check([tools.require("make")])
    assert report.verdict == "no-difference", str(report)
    assert "up to date: app." in report.notes[-1]


def test_so_a_silent_make_hides_no_difference():
    Path("Makefile").write_text(f"app:\n\t{SHUFFLED.replace('$', '$$')} | tee app\n")
    assert check([tools.require("make"), "-s"], locate=False).causes == ["hash-seed"]


def test_make_that_only_updates_its_products_gets_no_verdict():
    Path("Makefile").write_text("app: Makefile\n\techo code > app\n")
    Path("app").write_text("old")
    os.utime("app", (0, 0))
    report = check([tools.require("make")])
    assert (report.verdict, "found app up to date" in report.summary) == ("inconclusive", True)
    assert Path("app").read_text() == "code\n"


def test_files_with_a_new_name_in_each_run_are_not_up_to_date_and_stay():
    report = check_script("mktemp log.XXXXXX > /dev/null; echo code", runs=4)
    assert ("up to date" in str(report), len(os.listdir()) > 1) == (False, True)


def test_state_outside_the_working_folder_is_named_and_left(folder):
    Path("work").mkdir()
    script = f"test -e ../cache || {SHUFFLED} > ../cache; cat ../cache"
    report = check(Command(["sh", "-c", script], cwd="work"))
    assert f"A run read what an earlier one wrote: {folder}/cache." in "".join(report.notes)
    assert len(Path("cache").read_text()) == 26


def test_a_file_that_was_there_before_is_never_taken_for_a_runs_own():
    Path("old").write_text("precious")
    check_script("test -e new || { echo 1 > new; echo 1 >> old; }; cat new old")
    assert Path("old").read_text().startswith("precious")


def test_files_that_are_no_outputs_are_left_as_a_plain_run_writes_them(folder):
    report = check_script("pwd -P > where; echo code")
    assert report.verdict == "no-difference"
    assert report.notes == ["It wrote files that were not compared: where. Use --output."]
    assert Path("where").read_text() == f"{folder}\n"
