"""Running `samebytes check` on a shell script, and watching its processes."""

import sys
import time
from pathlib import Path

from samebytes.check import check
from tests.support.tools import output_of, samebytes

CHECK = [sys.executable, "-m", "samebytes", "check"]
CASES = Path(__file__).parent / "cases"

SHUFFLED = "perl -e '%names = map { $_, 1 } a..z; print keys %names'"

# A number that depends on the hash seed, and the start of a shader that ends in one.
NUMBER = "$(perl -e '%numbers = map { $_, 1 } 100..199; print((keys %numbers)[0])')"
SHADER = """OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450
    %int = OpTypeInt 32 1 %size = OpConstant %int"""

# A process can have only one seccomp listener, so a check that this starts gets none.
LISTENER_TAKEN = """
import os, sys, types
from samebytes.check.files.watch import seccomp
listener = seccomp.listen()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
seccomp.watch([listener], child, 99, types.SimpleNamespace(concerns=lambda _: False, tick=int))
"""


def check_script(script, **options):
    return check(["sh", "-c", script], locate=False, **options)


def check_shell(script, *options, **run_options):
    return samebytes("check", *options, "--", "sh", "-c", script, **{"input": ""} | run_options)


def without_seccomp(*arguments):
    return output_of(sys.executable, "-c", LISTENER_TAKEN, *CHECK, *arguments, input="")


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
