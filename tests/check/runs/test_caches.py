"""No disk cache answers in the compiler's place."""

import os
import sys

import pytest

from samebytes.check import Command, check
from tests.support import tools

CACHING_COMPILER = """
import os, pathlib, sys
entry = pathlib.Path(os.path.expandvars(sys.argv[1]), "kernel")
if not entry.exists():
    entry.parent.mkdir(parents=True, exist_ok=True)
    entry.write_text(" ".join({"a", "b", "c", "d", "e", "f"}))
print(entry.read_text())
"""


@pytest.fixture
def home(tmp_path):
    (tmp_path / ".cache").mkdir()
    return tmp_path


def environment(home, **variables):
    return {"PATH": os.environ["PATH"], "HOME": str(home)} | variables


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("XDG_CACHE_HOME", "$XDG_CACHE_HOME/cc"),
        ("TRITON_CACHE_DIR", "$TRITON_CACHE_DIR"),
        ("TORCHINDUCTOR_CACHE_DIR", "$TORCHINDUCTOR_CACHE_DIR"),
        ("UNHEARD_OF_CACHE_DIR", "$UNHEARD_OF_CACHE_DIR"),
        ("TMPDIR", "$TMPDIR/cc"),
        ("UNUSED", "$HOME/.cache/cc"),
    ],
)
def test_a_warm_cache_hides_nothing_and_is_left_as_it_was(home, variable, folder):
    env = environment(home, **{variable: str(home / ".cache")})
    words = [sys.executable, "-S", "-c", CACHING_COMPILER, folder]
    cached = tools.output_of(*words, env=env)
    assert check(Command(words, env=env), locate=False).causes == ["hash-seed"]
    assert tools.output_of(*words, env=env) == cached


def test_ccache(home):
    (home / "cc").write_text('#!/bin/sh\nexec gcc -DSEED="$(perl -e "$KEYS")" "$@"\n')
    (home / "cc").chmod(0o755)
    (home / "in.c").write_text("int SEED;")
    keys = "%names = map { $_, 1 } a..z; print keys %names"
    env = environment(home, CCACHE_DIR=str(home / "objects"), KEYS=keys)
    words = [tools.require("ccache"), "./cc", "-c", "in.c", "-o", "out.o"]
    report = check(Command(words, ["out.o"], cwd=home, env=env), locate=False)
    assert report.causes == ["hash-seed"], str(report)


def test_settings_and_downloads_are_still_at_home(home):
    (home / ".cache/huggingface").mkdir()
    (home / ".cache/huggingface/model").write_text("weights")
    (home / ".settings").write_text("-O2")
    words = ["sh", "-c", "cat ~/.settings ~/.cache/huggingface/model"]
    report = check(Command(words, env=environment(home)))
    assert (report.verdict, report.notes) == ("no-difference", [])


@pytest.mark.parametrize("script", ["cat ~/.cache/input > out", "echo code > ~/out"])
def test_a_command_that_needs_the_real_folders_gets_them(home, script):
    (home / ".cache/input").write_text("code")
    report = check(Command(["sh", "-c", script], ["out"], cwd=home, env=environment(home)))
    assert report.verdict == "no-difference", str(report)
    assert "only with your own home" in report.notes[0]


def test_a_cache_can_be_the_output(home):
    env = environment(home, TRITON_CACHE_DIR=str(home / "kernels"))
    words = [sys.executable, "-S", "-c", CACHING_COMPILER, "$TRITON_CACHE_DIR"]
    report = check(Command(words, [home / "kernels"], env=env), locate=False)
    assert report.summary.endswith("kernels/kernel"), str(report)
