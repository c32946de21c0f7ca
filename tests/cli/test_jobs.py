import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.programs import random_function

COMMAND = [sys.executable, "-m", "samebytes"]


@pytest.fixture
def names(tmp_path, monkeypatch):
    """More than are read ahead, with a bad one, a missing one and standard input among them."""
    monkeypatch.chdir(tmp_path)
    for seed in range(40):
        (tmp_path / f"{seed}.mlir").write_text("(" if seed == 7 else random_function(seed))
    return [
        *[f"{seed}.mlir" for seed in range(20)],
        "missing",
        "-",
        *[f"{n}.mlir" for n in range(20, 40)],
    ]


@pytest.mark.parametrize("command", [["hash"], ["opt", "--statistics", "-p", "cse,normalize"]])
def test_output_and_messages_are_the_same_however_many_jobs_run(command, names):
    options = {"input": random_function(99), "capture_output": False, "stdout": subprocess.PIPE}
    results = [
        tools.samebytes(*command, *names, *jobs, stderr=subprocess.STDOUT, **options)
        for jobs in (["--jobs", "1"], ["-j", "2"], ["-j", "7"], [])
    ]
    assert {(each.returncode, each.stdout) for each in results} == {(2, results[0].stdout)}
    assert results[0].stdout.count("error:") == 2


def test_processes_that_are_not_forked_get_their_work_too(names):
    start = "import multiprocessing as p; p.set_start_method('spawn')"
    script = f"{start}; import samebytes.cli.main as m; m.run_and_exit()"
    spawned = tools.output_of(sys.executable, "-c", script, "opt", "-j2", "-p", "cse", *names[:3])
    assert spawned == tools.samebytes("opt", "-p", "cse", *names[:3]).stdout


def test_a_terminal_shows_progress_and_is_left_clean(names):
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "opt", *names[:3], "-o", "out"], stderr=theirs, check=True)
    shown = os.read(ours, 4096).decode()
    assert "] 2 of 3" in shown
    assert shown.endswith("\r\x1b[K")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command(ending, names):
    words = [*COMMAND, "hash", "-j2", *names[:5] * 4000]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, **pipes) as process:
        process.stdout.readline()
        process.send_signal(ending)
        _, said = process.communicate(timeout=60)  # A worker would hold the pipes open.
    assert (process.returncode, said) == (130 if ending == signal.SIGINT else -9, b"")


def hashes(names, jobs, *wrapper):
    result = tools.run(*wrapper, *COMMAND, "hash", f"-j{jobs}", *names, input="", timeout=120)
    return result.returncode, result.stdout, result.stderr


def test_no_shared_memory_is_needed(names):
    wrapper = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && "$@"', "sh"]
    if tools.run(*wrapper, "true").returncode:
        pytest.skip("cannot mount a file system")
    assert hashes(names, 3, *wrapper) == hashes(names, 1)


@pytest.mark.parametrize("most", [2, 3, 4, 6])
def test_few_processes_and_threads_are_enough(most, names):
    if os.getuid():
        pytest.skip("only root can become a user that has no other process")
    user = [f"--reuid={50_000 + os.getpid() % 10_000}"]
    user += [f"--{kind}-caps=+dac_override" for kind in ("inh", "ambient")]
    assert hashes(names, 4, "setpriv", *user, "prlimit", f"--nproc={most}") == hashes(names, 1)


def test_few_descriptors_are_enough(names):
    assert hashes(names, 30, "prlimit", "--nofile=24") == hashes(names, 1)


def test_a_killed_worker_changes_nothing(names):
    names = names[:5] * 400
    with subprocess.Popen([*COMMAND, "hash", "-j2", *names], stdout=-1, text=True) as process:
        first = process.stdout.readline()
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(workers[0]), signal.SIGKILL)
        printed = first + process.stdout.read()
    assert (process.returncode, printed) == (0, hashes(names[:5], 1)[1] * 400)


def test_a_file_that_kills_each_worker_fails_alone(names):
    Path("tool").write_text("#!/bin/sh\nkill -9 $PPID")
    Path("tool").chmod(0o755)
    for name in "ab":
        Path(name).write_text('"a.b"() : () -> ()')
    Path("custom").write_text("func.func @f() { return }")
    status, printed, said = hashes(["--mlir-opt", "./tool", "a", "custom", "b"], 2)
    assert (status, printed.count("\n")) == (2, 2)
    assert said == "custom: error: two processes died on this file, the last of signal 9\n"
