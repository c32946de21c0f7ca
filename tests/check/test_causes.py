"""Each cause, in a small program of our own."""

import re
import sys

import pytest

from samebytes.check import Command, check


@pytest.mark.parametrize(
    ("bugs", "causes"),
    [
        ("heap", ["heap"]),
        ("sort-ties", ["sort-ties"]),
        ("directory-order", ["directory-order"]),
        ("date", ["time"]),
        ("stopwatch", ["time"]),
        ("threads", ["threads"]),
        ("process-id", ["randomness"]),
        ("heap sort-ties date", ["heap", "sort-ties", "time"]),
    ],
)
def test_each_bug_is_blamed_on_its_own_cause(compiler, bugs, causes):
    report = check([compiler, *bugs.split()], locate=False)
    assert (report.verdict, report.causes) == ("differs", causes), str(report)


def test_a_clean_command_that_threads_and_forks_takes_at_most_24_runs(compiler):
    report = check([compiler, "busy", "harmless-sort"])
    assert report.verdict == "no-difference", str(report)
    assert report.runs <= 24
    assert str(report).startswith(f"no difference in {report.runs} runs")
    assert re.search(r"sort-ties: \d+ runs, 1 tied qsort call", str(report))
    assert "determinis" not in str(report)


def test_the_guilty_allocation_is_named_with_its_line(compiler):
    (location,) = check([compiler, "heap"]).locations
    assert re.match(r"new_node \(.*compiler\.c:\d+\) <- heap \(", location)


def test_the_guilty_sort_is_told_from_harmless_ones(compiler):
    (location,) = check([compiler, "sort-ties"]).locations
    assert re.match(r"choose_pattern \(.*compiler\.c:\d+\) <- sort_ties", location)


@pytest.mark.parametrize("how", [["main.py"], ["-m", "main"]])
def test_the_guilty_lines_of_python_are_named(tmp_path, how):
    (tmp_path / "main.py").write_text(
        "import emit\n"
        "names = {'load', 'store', 'add', 'jump', 'call'}\n"
        "print(sorted(names), sum(len(name) for name in names))\n"
        "print(', '.join(names))\n"
        "emit.one_of(names)\n"
    )
    (tmp_path / "emit.py").write_text("def one_of(names):\n    print(names.pop())\n")
    report = check(Command([sys.executable, *how], cwd=tmp_path))
    assert report.causes == ["hash-seed"]
    assert report.locations == [f"{tmp_path}/emit.py:2", f"{tmp_path}/main.py:4"]


def test_a_set_of_python_objects_is_blamed_on_the_heap(tmp_path):
    (tmp_path / "main.py").write_text(
        "class Op:\n"
        "    def __init__(self, number): self.number = number\n"
        "print([op.number for op in {Op(number) for number in range(9)}])\n"
    )
    report = check([sys.executable, tmp_path / "main.py"])
    assert "heap" in report.causes
    assert report.locations == [f"{tmp_path}/main.py:3"]


def test_python_still_sleeps_and_waits_under_a_changed_clock():
    script = "import threading, time; t = time.time(); time.sleep(.01); threading.Event().wait(.01)"
    report = check(Command([sys.executable, "-c", f"{script}; print(time.time() - t)"], timeout=20))
    assert report.causes == ["time"], str(report)


def test_a_static_binary_gets_the_rest_and_a_note(build):
    report = check([build("-static"), "sort-ties"])
    assert report.verdict == "no-difference"
    assert "The shim did not load" in report.notes[0]
    assert "sort-ties: 0 runs" in report.varied


def test_a_command_that_cannot_bear_the_shim_is_not_blamed():
    report = check(["sh", "-c", 'test -z "$LD_PRELOAD" && echo fine'])
    assert report.verdict == "no-difference"
    assert "fails with the shim preloaded" in report.notes[0]


def test_the_same_crash_every_time_is_inconclusive_whatever_its_addresses(compiler):
    report = check([compiler, "crash"])
    assert (report.verdict, report.causes) == ("inconclusive", [])
    assert "died of Aborted every time" in report.summary
