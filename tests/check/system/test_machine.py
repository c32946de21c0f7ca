"""A machine that fails is no verdict on the compiler."""

import os
import resource
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from samebytes.check.system import machine
from samebytes.errors import InputError
from tests.check.support import CHECK, check_shell
from tests.support import tools

pytestmark = pytest.mark.usefixtures("folder")

MEGABYTES = "head -c 3000000 /dev/zero"


def assert_fails(result, cause):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("limit", "script", "piped"),
    [
        (1000, "echo code", ""),
        (1 << 20, f"trap '' XFSZ; {MEGABYTES} 2>/dev/null; echo $$; true", ""),
        (1 << 20, "wc -c", "x" * 3_000_000),
    ],
    ids=["our own files", "standard output", "standard input"],
)
def test_a_file_that_cannot_grow(limit, script, piped):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    Path("out").write_text("precious")
    result = check_shell(script, "--output", "out", input=piped, preexec_fn=lower_limit)
    assert_fails(result, "File too large")
    assert (os.listdir(), Path("out").read_text()) == (["out"], "precious")


@pytest.mark.parametrize(
    "script", [f"{MEGABYTES}; true", f'{MEGABYTES} > "$TMPDIR/a" || {{ rm "$TMPDIR/a"; false; }}']
)
def test_a_full_temporary_folder(folder, script):
    small = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m none "$0" && "$@"', folder]
    if tools.run(*small, "true").returncode:
        pytest.skip("cannot mount a small file system")
    result = tools.run(
        *small, "env", f"TMPDIR={folder}", *CHECK, "--", "sh", "-c", script, input=""
    )
    assert_fails(result, "No space left on device")


def test_a_run_that_failed_while_the_kernel_killed_for_memory():
    Path("stderr").touch()
    with pytest.raises(InputError, match="out of memory"):
        machine.require_sound_failure(Path("stderr"), machine.memory_kills() - 1)


@pytest.mark.parametrize(
    "script",
    ["truncate -s 2G out", f"{sys.executable} -c 'bytearray(2 << 30)'"],
    ids=["ours", "its"],
)
def test_too_little_memory(script):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    result = check_shell(script, "--output", "out", preexec_fn=lower_limit)
    assert_fails(result, "out of memory")


def test_too_few_processes_for_runs_side_by_side():
    if os.getuid():
        pytest.skip("only root can become a user that has no other process")
    limited = ["setpriv", f"--reuid={60_000 + os.getpid() % 5_000}"]
    limited += [f"--{kind}-caps=+dac_override" for kind in ("inh", "ambient")]
    limited += ["prlimit", "--nproc=8"]
    result = tools.run(*limited, *CHECK, "--jobs", "16", "--", "sleep", "0.1", input="")
    assert (result.returncode, result.stdout[:13]) == (0, "no difference"), result.stderr


@pytest.mark.parametrize("closing", ["<&-", "2>&-", "<&- 2>&-"])
def test_a_stream_that_is_not_needed_may_be_closed(closing):
    command = f"{shlex.join([*CHECK, '--', 'echo', 'code'])} {closing}"
    result = tools.run("sh", "-c", command, stdin=subprocess.DEVNULL)
    assert (result.returncode, result.stdout[:13]) == (0, "no difference")


def test_a_temporary_folder_with_a_space_in_its_name(folder, compiler):
    (folder / "a b").mkdir()
    env = os.environ | {"TMPDIR": str(folder / "a b")}
    result = check_shell(f"{compiler} sort-ties", "--no-locate", env=env)
    assert result.returncode == 1
    assert "cause   sort-ties" in result.stdout
