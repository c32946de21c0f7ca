"""Memory, chance, the machine and the folder, each of which can leak into a result."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from samebytes.check import Command, check
from tests.check.support import CASES, check_shell
from tests.support import tools

pytestmark = pytest.mark.usefixtures("inputs")

LEAKS = {
    "uninitialised": "new-bytes new-large-block freed-bytes stack-bytes",
    "address-reuse": "reused-address",
    "heap": "large-blocks huge-blocks aligned-blocks",
    "randomness": "getrandom one-random-bit thread-id urandom temporary-name",
    "path": "getcwd realpath tmpdir",
    "directory-order": "scandir glob nftw",
    "threads": "processors affinity",
    "time": "time-budget",
}
LEAKS_WITH_CAUSES = [(leak, cause) for cause, leaks in LEAKS.items() for leak in leaks.split()]


@pytest.fixture(scope="session")
def leaks(tmp_path_factory):
    program = tmp_path_factory.mktemp("leaks") / "leaks"
    source = CASES / "leaks.cpp"
    tools.output_of(tools.require("c++"), "-std=c++17", "-w", source, "-o", program)
    return program


@pytest.fixture
def inputs(folder):
    Path("in").mkdir()
    for name in "abcde":
        Path("in", name).touch()
    Path("in.c").write_text("int f(void) { return 1; }")


@pytest.mark.parametrize(("leak", "cause"), LEAKS_WITH_CAUSES)
def test_each_leak_is_blamed_on_its_cause_alone(leaks, leak, cause):
    report = check([leaks, leak], locate=False)
    assert report.causes == [cause], str(report)


@pytest.mark.parametrize(("cause", "leak"), dict(map(reversed, LEAKS_WITH_CAUSES)).items())
def test_a_cause_that_is_held_is_accepted(leaks, leak, cause):
    report = check([leaks, leak], hold=[cause])
    assert report.verdict == "no-difference", str(report)
    assert f"{cause}: held" in str(report)


@pytest.mark.parametrize("part", "host user home locale time-zone umask timestamps".split())
def test_the_part_of_the_environment_is_named(leaks, part):
    report = check([leaks, part])
    assert (report.causes, report.environment) == (["environment"], [part]), str(report)
    assert f"environment: {part}" in str(report)
    assert check([leaks, part], hold=[part]).verdict == "no-difference"


@pytest.mark.parametrize("mode", ["sorted-listings", "nftw-removal"])
def test_an_order_that_was_asked_for_is_kept(leaks, mode):
    assert check([leaks, mode]).verdict == "no-difference"


def test_holding_one_cause_hides_no_other():
    result = check_shell("pwd; hostname", "--hold", "path,time")
    assert (result.returncode, "cause   environment: host\n\n" in result.stdout) == (1, True)


@pytest.mark.parametrize("script", ["pwd", "hostname", "echo $$", "mktemp -u XXXXXX"])
def test_the_replay_of_a_new_cause_differs(script):
    words = shlex.split(check(["sh", "-c", script]).replay)
    assert tools.samebytes(*words[1:], input="").returncode == 1


@pytest.mark.parametrize("compiler", ["gcc", "clang-22"])
def test_a_path_in_debug_information_and_its_cure(compiler):
    def causes(*flags):
        words = [tools.require(compiler), "-g", "-c", "in.c", "-o", "out.o", *flags]
        return check(Command(words, ["out.o"]), locate=False).causes

    assert causes() == ["path"]
    assert causes(f"-ffile-prefix-map={os.getcwd()}=.") == []


def test_python_sees_the_other_folder_through_its_own_resolving():
    script = "import pathlib; print(pathlib.Path('in').resolve())"
    assert check([sys.executable, "-S", "-c", script]).causes == ["path"]


def test_an_archive_of_fresh_files_depends_on_the_clock():
    script = "cd $TMPDIR; echo a > a; tar --format=posix --pax-option=delete=atime -c a"
    report = check(["sh", "-c", script], hold=["environment", "randomness"], locate=False)
    assert report.causes == ["time"], str(report)
