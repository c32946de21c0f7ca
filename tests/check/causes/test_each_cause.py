"""Each cause, in a small program of our own."""

import re
import sys

import pytest

from samebytes.check import Command, check
from tests.support import tools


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


def test_python_still_sleeps_and_waits_under_a_changed_clock():
    script = "import threading, time; t = time.time(); time.sleep(.01); threading.Event().wait(.01)"
    report = check(Command([sys.executable, "-c", f"{script}; print(time.time() - t)"], timeout=20))
    assert report.causes == ["time"], str(report)


def test_a_static_binary_gets_the_rest_and_a_note(build):
    report = check([build("-static"), "sort-ties"])
    assert report.verdict == "no-difference"
    assert "The command did not load our preloaded library" in report.notes[0]
    assert "sort-ties: 0 runs" in report.varied


def test_a_command_that_cannot_bear_the_shim_is_not_blamed():
    report = check(["sh", "-c", 'test -z "$LD_PRELOAD" && echo fine'])
    assert report.verdict == "no-difference"
    assert "fails with our preloaded library" in report.notes[0]


def test_the_same_crash_every_time_is_inconclusive_whatever_its_addresses(compiler):
    report = check([compiler, "crash"])
    assert (report.verdict, report.causes) == ("inconclusive", [])
    assert "died of Aborted every time" in report.summary


def test_the_jvms_identity_hashes_are_blamed_and_nothing_that_only_moves_them(tmp_path):
    (source := tmp_path / "Rules.java").write_text(
        """public class Rules {
            public static void main(String[] words) {
                var rules = new java.util.HashMap<Object, Integer>();
                for (int number = 0; number < 9; number++) rules.put(new Object(), number);
                System.out.println(rules.values());
            }
        }"""
    )
    tools.output_of(tools.require("javac"), source)
    assert check([tools.require("java"), "-cp", tmp_path, "Rules"]).causes == ["hash-seed"]


def test_a_static_binary_still_has_its_threads_varied_as_go_reads_them(tmp_path):
    source = (
        "char *getenv(const char *); int puts(const char *); int main(void) {"
        ' char *count = getenv("GOMAXPROCS"); puts(count ? count : "01"); }'
    )
    tools.output_of("cc", "-static", "-xc", "-", "-o", tmp_path / "go", input=source)
    assert check([tmp_path / "go"]).causes == ["threads"]
