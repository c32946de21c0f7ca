"""Nothing is deleted or replaced that the command did not write, however a check ends."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from samebytes.check import Command, check
from tests.check.support import CHECK, check_shell, is_running, wait_until, without_seccomp

pytestmark = pytest.mark.usefixtures("folder")

# The first run stops here until the test lets it go on.
PAUSE = "touch paused; until test -e go; do sleep .02; done"
HANG = "env -i setsid sleep 600 & echo $$ $! $PPID > pids.new; mv pids.new pids; exec sleep 600"


@pytest.fixture(autouse=True)
def build_folder(folder):
    Path("build/deep").mkdir(parents=True)
    Path("build/x").write_text("precious")


def files():
    return {str(path): path.read_text() for path in Path().glob("*build*/**/*") if path.is_file()}


def start(script, output="build", **options):
    command = [*CHECK, "--output", output, "--", "sh", "-c", script]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(command, text=True, **streams | options)


def check_while(action, script):
    with start(script) as process:
        wait_until(Path("paused").exists)
        action()
        Path("go").touch()
        report = process.communicate()[0]
    assert process.returncode == 0, report
    return report


def hanging_processes():
    wait_until(Path("pids").exists)
    return [int(each) for each in Path("pids").read_text().split()]


@pytest.mark.parametrize("cleaning", ["true", "rm -rf build", "rm -rf build .build*"])
def test_an_open_log_and_hard_links_survive(cleaning):
    os.link("build/x", "twin")
    script = f"{cleaning}; mkdir -p build; echo a > build/x"
    command = shlex.join([*CHECK, "--output", "build", "--", "sh", "-c", script])
    subprocess.run(f"{command} > build/check.log 2>&1 < /dev/null", shell=True, check=True)
    assert "no difference" in Path("build/check.log").read_text()
    assert Path("build/x").read_text() == "precious"
    if ".build" in cleaning and os.stat("/var/tmp").st_dev != os.stat(".").st_dev:
        pytest.skip("a hard link cannot be kept in /var/tmp, which is on another file system")
    assert Path("build/x").samefile("twin")
    assert os.stat("twin").st_nlink == 2


@pytest.mark.parametrize("cleaning", ["true", "rm -rf build; mkdir build"])
def test_what_another_process_saves_stays_and_is_no_difference(cleaning):
    def save():
        Path("build/new").mkdir()
        for name in ["build/notes", "build/deep/notes", "build/new/notes"]:
            Path(name).write_text("mine")

    check_while(save, f"{PAUSE}; {cleaning}; echo a > build/x")
    saved = dict.fromkeys(["build/notes", "build/deep/notes", "build/new/notes"], "mine")
    assert files() == {"build/x": "precious"} | saved


@pytest.mark.parametrize("written", ["build/x", "build/y"])
def test_a_file_that_is_saved_anew_keeps_both_versions(written):
    report = check_while(lambda: Path("build/x").write_text("mine"), f"{PAUSE}; echo a > {written}")
    assert files() == {"build/x": "mine", "build/x.before-samebytes": "precious"}
    assert "x.before-samebytes" in report


@pytest.mark.parametrize(
    "save", ["echo mine > build/x", "echo mine > new; mv new build/x", "sed -i s/a/mine/ build/x"]
)
@pytest.mark.parametrize(
    "script",
    [
        f"echo a > build/x; {PAUSE}",
        f"echo a > build/x; {PAUSE}; echo a > build/x",
        f"echo a > build/x; {PAUSE}; rm -r build; mkdir build; echo a > build/x",
        f"exec 3> build/x; echo a >&3; {PAUSE}",
        f"mkdir stage; echo a > stage/x; rm -r build; mv stage build; {PAUSE}",
    ],
)
def test_what_another_process_saves_over_the_commands_file_stays(script, save):
    report = check_while(lambda: subprocess.run(save, shell=True, check=True), script)
    assert files() == {"build/x": "mine\n", "build/x.before-samebytes": "precious"}
    assert "x.before-samebytes" in report


def test_so_does_what_it_saves_over_the_file_of_a_call_in_a_suite():
    Path("tool").write_text("#!/bin/sh\necho a > build/y; until test -e go; do sleep .02; done")
    Path("tool").chmod(0o755)
    words = [*CHECK, "--runs", "3", "--each", "tool", "--", "sh", "-c", "./tool; true"]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: files().get("build/y") == "a\n")
        Path("build/y").write_text("mine")
        Path("go").touch()
    assert process.returncode == 0
    assert files()["build/y.during-samebytes"] == "mine"


def test_a_busy_writer_loses_nothing():
    written = {"build/x": "precious"}
    with start("echo a > build/x") as process:
        while process.poll() is None:
            try:
                Path(name := f"build/{len(written)}").write_text("mine")
                written[name] = "mine"
            except FileNotFoundError:  # In the instant between a rename and a mkdir.
                pass
            time.sleep(0.002)
    assert (process.returncode, files()) == (0, written)


@pytest.mark.parametrize(
    "script",
    [
        "echo a > build/$$",
        "cd build/deep; mkdir a; cd a; echo $$ > ../a/b",
        "mkdir stage; echo $$ > stage/a; rm -r build; mv stage build",
        "echo $$ > a; ln a build/a; rm a",
        "ln -s $$ build/a",
        "ln -sfn build alias; echo $$ > alias/a",
    ],
)
def test_every_way_of_writing_is_compared_and_undone(script):
    assert check_shell(script, "--output", "build", "--no-locate").returncode == 1
    assert (sorted(map(str, Path("build").rglob("*"))), files()) == (
        ["build/deep", "build/x"],
        {"build/x": "precious"},
    )


@pytest.mark.parametrize("preparing", ["true", "touch build/x"])
def test_a_server_may_write_for_the_command(preparing):
    os.mkfifo("request")
    os.mkfifo("reply")
    server = "while read _ < request; do echo a > build/x; echo > reply; done"
    with subprocess.Popen(["sh", "-c", server]) as process:
        result = check_shell(f"{preparing}; echo > request; read _ < reply", "--output", "build")
        process.kill()
    assert (result.returncode, files()) == (0, {"build/x": "precious"})


def test_where_writers_cannot_be_seen_what_came_only_once_comes_back():
    script = "echo a > build/x; test -e done || echo mine > build/notes; touch done"
    report = without_seccomp("--output", "build", "--no-locate", "--", "sh", "-c", script)
    assert "cannot be seen" in " ".join(report.split())
    assert files() == {"build/x": "precious", "build/notes": "mine\n"}


@pytest.mark.parametrize("second_output", ["build", "build/deep", "build/deep/y"])
def test_two_checks_on_one_output_take_turns(second_output):
    with start(f"echo a > build/x; {PAUSE}") as first:
        wait_until(Path("paused").exists)
        with start("echo b > build/deep/y", second_output) as second:
            assert second.stderr.readline().startswith("waiting")
            Path("go").touch()
            second.communicate()
        first.communicate()
    assert (first.returncode, second.returncode, files()) == (0, 0, {"build/x": "precious"})


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT, signal.SIGKILL])
def test_a_signal_to_the_whole_group_leaves_no_process_and_the_files_back(number):
    with start(f"echo a > build/x; {HANG}", start_new_session=True) as process:
        processes = hanging_processes()
        os.killpg(process.pid, number)
    wait_until(lambda: not any(map(is_running, processes)))
    assert files() == {"build/x": "precious"}


def test_so_does_killing_a_program_that_uses_the_api():
    command = f"Command(['sh', '-c', 'echo a > build/x; {HANG}'], ['build'])"
    script = f"from samebytes.check import *; check({command})"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        processes = hanging_processes()
        process.kill()
    wait_until(lambda: not any(map(is_running, processes)))
    assert files() == {"build/x": "precious"}


def test_a_killed_worker_is_undone_by_its_caller():
    with start(f"echo a > build/x; {HANG}") as process:
        *children, parent = hanging_processes()
        os.kill(parent, signal.SIGKILL)
        assert "died of Killed" in process.communicate()[1]
    wait_until(lambda: not any(map(is_running, children)))
    assert (process.returncode, files()) == (2, {"build/x": "precious"})


def test_after_both_are_killed_the_next_check_puts_the_files_back():
    with start(f"echo a > build/x; echo a > build/y; {HANG}") as process:
        *children, parent = hanging_processes()
        process.send_signal(signal.SIGSTOP)
        os.kill(parent, signal.SIGSTOP)  # Alive, so that no other test's check undoes it yet.
        time.sleep(1.2)
        Path("build/y").write_text("mine")
        os.kill(parent, signal.SIGKILL)
        process.kill()
    assert check(Command(["sh", "-c", "echo b > build/x"], ["build"])).verdict == "no-difference"
    assert files() == {"build/x": "precious", "build/y": "mine"}
    assert not any(map(is_running, children))
