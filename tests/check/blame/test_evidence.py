"""How many runs a verdict takes, and what is too weak to be a finding."""

import re
import sys
from pathlib import Path

import pytest

from samebytes.check import Command, check
from tests.check.support import check_script, check_shell

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("jobs", [1, 2, 4])
def test_a_clean_verdict_takes_at_most_24_runs_and_16_heaps(compiler, jobs):
    report = check([compiler, "harmless-sort"], jobs=jobs)
    assert (report.verdict, report.runs <= 24) == ("no-difference", True)
    assert int(re.search(r"heap: (\d+) runs", str(report))[1]) >= 16


@pytest.mark.parametrize("runs", [3, 41])
def test_the_number_of_runs_can_be_chosen(runs):
    assert check_shell("echo code", "--runs", runs).stdout.startswith(f"no difference in {runs} ")


def test_more_runs_find_a_bug_that_shows_on_few_seeds():
    script = 'test "$PYTHONHASHSEED" -gt 40 2>/dev/null; echo $?'
    assert check_script(f"PYTHONHASHSEED=${{PYTHONHASHSEED:-1}}; {script}").causes == []
    assert check_script(script, runs=60).causes == ["hash-seed"]


def test_what_comes_by_chance_is_blamed_on_no_cause():
    """The kernel's own random number is one that nothing holds."""
    for _ in range(3):
        report = check_script("grep -c '^[0-5]' /proc/sys/kernel/random/uuid; true")
        assert report.causes == ["unknown"], str(report)


def test_runs_that_share_a_file_never_go_on_side_by_side():
    script = "mkdir lock || echo collision >> collisions; sleep .02; rmdir lock; echo code"
    assert check_script(script, jobs=4).verdict == "no-difference"
    assert not Path("collisions").exists()


def test_runs_that_cannot_go_on_side_by_side_are_not_blamed_for_it(folder):
    script = f"import socket, time; s = socket.socket(1); s.bind('\\0{folder}'); time.sleep(.05)"
    report = check([sys.executable, "-S", "-c", f"{script}; print('code')"], jobs=2)
    assert (report.verdict, report.notes) == ("no-difference", []), str(report)


def test_a_printed_duration_is_said_to_be_only_that(compiler):
    assert check([compiler, "stopwatch"]).notes[0].startswith("Only a printed duration differs")


def test_the_duration_that_pytest_prints_blames_only_time():
    Path("test_a.py").write_text("def test_a(): pass")
    report = check([sys.executable, "-m", "pytest", "-q", "-pno:xdist", "-pno:cacheprovider"])
    assert report.causes == ["time"], str(report)
    assert "duration" in report.notes[0]


def test_a_duration_hides_no_other_cause(compiler):
    assert check([compiler, "stopwatch", "heap"], locate=False).causes == ["heap", "time"]
    assert check([compiler, "stopwatch"], hold=["time"]).verdict == "no-difference"


def test_a_duration_that_the_program_computes_is_no_excuse():
    script = "perl -e '%delays = map { $_, 1 } 1..9; print((keys %delays)[0], q( ns))'"
    assert check_script(script).causes == ["hash-seed"]


def test_a_warning_in_another_locale_is_no_finding():
    words = ["gcc", "-Wall", "-S", "-xc", "-", "-o", "-"]
    env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    report = check(Command(words, stdin=b"void f(void) { int unused; }", env=env))
    assert (report.verdict, report.runs <= 24) == ("no-difference", True), str(report)
    assert "only changed standard error" in report.notes[0]


def test_a_command_that_refuses_another_host_is_no_finding():
    report = check_script('test "$(hostname)" = "$(cat /proc/sys/kernel/hostname)" && echo code')
    assert report.verdict == "no-difference", str(report)
    assert "exited with 1" in report.notes[0]
