"""Real MLIR in another process."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

from samebytes.mlir.bridge import Bounded, Bridge, FailedError, Form, NoAnswerError, RejectedError
from samebytes.patterns import lazy_pattern

# It is at a line of the input, or at a location that the input states.
_OF_THE_INPUT = lazy_pattern(r"(?:<stdin>)?:\d+:\d+: error: |<unknown>:0: error: ")
_STACK_FRAME = lazy_pattern(r"\s*#?\d+ .*0x[0-9a-f]{6}")  # Its addresses vary from run to run.
_FLAGS = {"generic": ["--mlir-print-op-generic"], "custom": [], "bytecode": ["--emit-bytecode"]}
_LAST_LINES = 10


def start(command: list[str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    except OSError as error:
        raise NoAnswerError(f"cannot run '{command[0]}': {error.strerror}") from None


def run(command: list[str], data: bytes) -> subprocess.CompletedProcess[bytes]:
    process = start(command)
    # `communicate` would take any amount of output, so it gets the other two streams only.
    output, process.stdout, printed = process.stdout, None, Bounded(data)
    assert output is not None
    with process, ThreadPoolExecutor(1) as thread, output:
        try:
            ending = thread.submit(process.communicate, data)
            shutil.copyfileobj(output, printed)
        except BaseException as error:
            process.kill()
            if isinstance(error, RuntimeError):
                raise FailedError(f"no memory or no thread is left to run '{command[0]}'") from None
            raise
        said = ending.result()[1]
    return subprocess.CompletedProcess(command, process.returncode, printed.getvalue(), said)


def failure(who: str, result: subprocess.CompletedProcess[bytes]) -> FailedError:
    """How a process ended, and its own last words."""
    status, said = result.returncode, result.stderr.strip() or result.stdout
    end = (
        f"died of signal {-status}" if status < 0 else f"printed no MLIR, and exited with {status}"
    )
    lines = said.decode(errors="replace").splitlines()
    last = [line for line in lines if line.strip() and not _STACK_FRAME.match(line)][-_LAST_LINES:]
    return FailedError("\n  ".join([f"{who} {end}", *[line[:500] for line in last]]))


class Tool(Bridge):
    """The user's own `mlir-opt`, or a tool built like it."""

    def __init__(self, program: str) -> None:
        self.program = program

    def convert(self, data: bytes, form: Form, locations: bool) -> bytes:
        command = [self.program, "--allow-unregistered-dialect", "--mlir-disable-threading"]
        command += _FLAGS[form]
        if locations:
            command.append("--mlir-print-debuginfo")
        result = run(command, data)
        if result.returncode == 0 and result.stdout.strip():
            return result.stdout
        said = result.stderr.decode(errors="replace")
        if result.returncode > 0 and (diagnostic := _OF_THE_INPUT.search(said)):
            raise RejectedError(said[diagnostic.start() :])
        raise failure(f"'{self.program}'", result)
