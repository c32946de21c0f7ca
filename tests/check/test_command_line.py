"""What counts as a result, and what is left afterwards."""

import json
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.check.support import CHECK, check_shell, is_running
from tests.support.tools import samebytes

pytestmark = pytest.mark.usefixtures("folder")

NOISE = "od -An -N8 -tx8 /dev/urandom"


def contents(folder):
    return {
        str(path): (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def test_a_report_has_json_progress_and_a_replay_that_works(compiler):
    result = samebytes("check", "--json", "report.json", "--", compiler, "sort-ties", input="")
    report = json.loads(Path("report.json").read_text())
    assert (result.returncode, report["verdict"], report["causes"]) == (1, "differs", ["sort-ties"])
    assert report["first_pass"] is None
    assert report["runs"] > 5
    assert "choose_pattern" in report["locations"][0]
    assert result.stderr.startswith("run 1: plain\n")
    assert "-best 2\n        +best 1" in result.stdout
    replayed = samebytes(*shlex.split(report["replay"])[1:], input="")
    assert replayed.returncode == 1
    assert "-best 2\n        +best 1" in replayed.stdout


def test_standard_error_can_be_dropped_and_lines_masked():
    script = f"echo code; echo took $({NOISE}) >&2"
    assert check_shell(script).stdout.startswith("differs: only standard error")
    assert check_shell(script, "--ignore-stderr").returncode == 0
    assert check_shell(script, "--mask", "^took").returncode == 0
    assert check_shell(f"{script}; {NOISE}", "--mask", "^took").returncode == 1


def test_piped_input_reaches_every_run():
    assert check_shell("wc -c | grep 300000", input="abc" * 100_000).returncode == 0


def test_input_that_comes_late_reaches_every_run():
    command = shlex.join([*CHECK, "--", "grep", "late"])
    assert (
        subprocess.run(f"(sleep 1; echo late) | {command}", shell=True, check=False).returncode == 0
    )


def test_a_pipe_that_is_never_closed_holds_nothing_up():
    with subprocess.Popen([*CHECK, "--", "echo", "code"], stdin=subprocess.PIPE) as process:
        assert process.wait(timeout=60) == 0


def test_outputs_are_compared_and_then_restored(folder):
    Path("out/deep").mkdir(parents=True)
    Path("out/old").write_text("precious")
    Path("target").write_text("precious too")
    Path("link").symlink_to("target")
    before = contents(folder)
    script = f"{NOISE} > out/deep/new; echo 1 > link; echo 2 > fresh"
    result = check_shell(script, "--output", "out", "--output", "link", "--output", "fresh")
    assert result.stdout.startswith("differs: out/deep/new\n")
    assert contents(folder) == before


@pytest.mark.parametrize("cleaning", ["rm -rf build", "find build -name '*.o' -delete"])
def test_an_output_survives_a_command_that_cleans_around_it(cleaning):
    Path("build/objects").mkdir(parents=True)
    Path("build/objects/a.o").write_text("precious")
    script = f"{cleaning}; mkdir -p build/objects; echo new > build/objects/b.o"
    assert check_shell(script, "--output", "build/objects").returncode == 0
    assert (os.listdir("build"), os.listdir("build/objects")) == (["objects"], ["a.o"])
    assert Path("build/objects/a.o").read_text() == "precious"


@pytest.mark.parametrize("change", ["mkdir out/empty", "chmod +x out/a"])
def test_empty_folders_and_modes_count(change):
    script = f"mkdir out; echo 1 > out/a; test -e done || {change}; touch done"
    assert check_shell(script, "--output", "out").returncode == 1


def test_a_stale_output_is_no_result():
    Path("out").write_text("stale")
    result = check_shell("true", "--output", "out")
    assert (result.returncode, result.stdout) == (3, "inconclusive: the command never wrote out\n")
    result = check_shell("test -e done || echo new > out; touch done", "--output", "out")
    assert "out: only the first run wrote it" in result.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_restores_outputs_and_leaves_no_process(number):
    Path("out").write_text("precious")
    script = "echo partial > out; echo $$ > pid.new; mv pid.new pid; exec sleep 600"
    command = [*CHECK, "--output", "out", "--", "sh", "-c", script]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
    ) as process:
        while not Path("pid").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
    assert (process.returncode, sorted(os.listdir())) == (130, ["out", "pid"])
    assert Path("out").read_text() == "precious"
    assert not is_running(Path("pid").read_text().strip())


def test_what_another_users_check_moved_aside_is_never_overwritten():
    Path(".out.before-samebytes").write_text("precious")
    result = check_shell("echo new > out", "--output", "out")
    assert (result.returncode, os.listdir()) == (2, [".out.before-samebytes"])


def test_a_run_that_hangs_is_stopped_with_the_daemons_it_started():
    result = check_shell("env -i setsid sleep 600 & echo $! > pid; sleep 600", "--timeout", "1")
    assert (result.returncode, "took over 1 s" in result.stdout) == (3, True)
    assert not is_running(Path("pid").read_text().strip())


def test_what_a_command_prints_cannot_steer_the_terminal():
    result = check_shell(f"printf '\\033[2J'; {NOISE}")
    assert "\\x1b[2J" in result.stdout
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["--", "no-such-compiler"], 3, "cannot start 'no-such-compiler': No such file"),
        (["--", "ls", "no-such-file"], 3, "exited with 2 every time, saying: ls:"),
        (["--replay", "held,heap:1", "--", "false"], 3, "exited with 1 every time"),
        ([], 2, "name a command"),
        (["--output", ".", "--", "true"], 2, "cannot hold the folder that the command runs in"),
        (["--output", "/dev/null", "--", "true"], 2, "must be a file or a folder"),
        (["--output", "/dev/null/x", "--", "true"], 2, "cannot be an output: Not a directory"),
        (["--mask", "(", "--", "true"], 2, "no regular expression"),
        (["--replay", "held,luck:1", "--", "true"], 2, "'luck:1' names no run"),
    ],
)
def test_what_cannot_be_checked(arguments, status, expected):
    result = samebytes("check", *arguments, input="")
    assert result.returncode == status
    assert expected in result.stdout + result.stderr
