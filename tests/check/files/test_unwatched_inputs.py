"""Without the seccomp filter, a check stops at the first run that touches an input."""

import gzip
import os
from pathlib import Path

import pytest

from tests.check.support import CHECK, LISTENER_TAKEN, tree, without_seccomp
from tests.support import tools


@pytest.fixture(autouse=True)
def inputs(folder, monkeypatch):
    Path("work/deep").mkdir(parents=True)
    Path("beside").write_text("precious beside\n")
    monkeypatch.chdir("work")
    for name in ["a", "deep/b"]:
        Path(name).write_text(f"precious {name}\n")
    Path("packed.gz").write_bytes(gzip.compress(b"precious\n"))


def check_unwatched(script, *options):
    report = without_seccomp("--runs", "4", *options, "--", "sh", "-c", script)
    return " ".join(report.split())


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ('mv a deep "$TMPDIR"', []),
        ("cat */*; rm */*", []),
        ("mv ../beside ~/no-such-file", []),
        ("gunzip packed.gz", ["--output", "packed"]),
    ],
)
def test_an_input_that_is_taken_away_comes_back(script, options):
    before = tree()
    report = check_unwatched(script, *options)
    assert report.startswith("inconclusive: without a seccomp filter no run can be undone")
    assert before.items() <= tree().items()
    assert Path("../beside").read_text() == "precious beside\n"


def test_an_input_that_is_changed_is_kept_beside_the_new_version():
    report = check_unwatched("cp a a.old; echo new > a")
    assert "a.before-samebytes" in report
    contents = [Path(name).read_text() for name in ("a", "a.old", "a.before-samebytes")]
    assert contents == ["new\n", "precious a\n", "precious a\n"]


def test_a_command_that_loses_nothing_gets_its_verdict():
    report = check_unwatched("cat deep/b > new; cp new deep/b; echo more >> a; echo code")
    assert report.startswith("no difference")
    assert sorted(os.listdir()) == ["a", "deep", "new", "packed.gz"]


def test_a_folder_too_large_to_copy_is_refused():
    os.truncate("a", 2 << 30)
    result = tools.run(CHECK[0], "-c", LISTENER_TAKEN, *CHECK, "--", "rm", "a", input="")
    assert "too much to copy" in result.stderr
    assert Path("a").exists()
