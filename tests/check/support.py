"""Running `samebytes check` on a shell script, and watching its processes."""

import sys
import time
from pathlib import Path

from tests.support.tools import output_of, samebytes

CHECK = [sys.executable, "-m", "samebytes", "check"]

# A process can have only one witness, so a check that this starts gets none.
WITNESS_TAKEN = """
import os, sys, types
from samebytes.check import witness
listener = witness.listen()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
witness.watch([listener], child, 99, types.SimpleNamespace(concerns=lambda _: False, tick=int))
"""


def check_shell(script, *options, **run_options):
    return samebytes("check", *options, "--", "sh", "-c", script, **{"input": ""} | run_options)


def without_witness(*arguments):
    return output_of(sys.executable, "-c", WITNESS_TAKEN, *CHECK, *arguments, input="")


def tree():
    return {
        str(path): (
            path.lstat().st_mode,
            path.lstat().st_nlink,
            path.is_file() and path.read_bytes(),
        )
        for path in Path().rglob("*")
    }


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
