"""What `enable` does without a compiler. The rest is in tests/plugins."""

import os
import pty
import signal
import subprocess
import sys
from functools import partial

import pytest

from tests.support import tools

ENABLE = [sys.executable, "-m", "samebytes", "enable"]
WAITS = """import signal, time
caught = []
signal.signal({}, lambda *_: caught.append(1))
print("ready", flush=True)
while not caught: time.sleep(0.01)
time.sleep(0.3)
raise SystemExit(40 + len(caught))"""


def enabled(code, **options):
    return tools.run(*ENABLE, "--", sys.executable, "-c", code, **options)


def test_the_streams_and_the_status_are_the_commands():
    result = enabled("print(input()); raise SystemExit(7)", input="word\n")
    assert (result.returncode, result.stdout) == (7, "word\n")
    assert result.stderr.startswith("samebytes: no compile")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
def test_it_dies_as_the_command_did(number):
    code = f"import os, resource; resource.setrlimit(4, (0, 0)); os.kill(os.getpid(), {number})"
    assert enabled(code).returncode == -number


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_reaches_the_command(number):
    command = [*ENABLE, "--", sys.executable, "-c", WAITS.format(number)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert process.returncode == 41


@pytest.mark.filterwarnings("ignore:.*forkpty")
@pytest.mark.parametrize("is_typed", [True, False])
def test_in_a_terminal_an_interrupt_reaches_it_once(is_typed):
    process, terminal = pty.fork()
    if not process:
        os.execv(ENABLE[0], [*ENABLE, "--", sys.executable, "-c", WAITS.format(signal.SIGINT)])
    os.read(terminal, 100)
    if is_typed:
        os.write(terminal, b"\3")
    else:
        os.kill(process, signal.SIGINT)
    assert os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]) == 41
    os.close(terminal)


def test_the_command_does_not_outlive_a_kill():
    command = [
        *ENABLE,
        "--",
        sys.executable,
        "-c",
        "print(flush=True); import time; time.sleep(60); print(1)",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        assert process.stdout.read() == b""


def test_the_status_survives_a_cleaner_and_a_parent_that_ignores_its_children():
    script = 'rm -r "$(dirname "$SAMEBYTES_ENABLE_MAILBOX")"; exit 5'
    ignore = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    assert subprocess.run([*ENABLE, "sh", "-c", script], preexec_fn=ignore).returncode == 5


def test_an_import_works_beside_other_finders_and_if_we_cannot_be_loaded(tmp_path):
    (tmp_path / "triton.py").write_text("")
    code = """import sys
class Old:
    find_module = staticmethod(lambda *_: None)
class Asking:
    def find_spec(*where):
        others = [each for each in sys.meta_path if each not in (Old, Asking)]
        return next(filter(None, (each.find_spec(*where) for each in others)), None)
sys.meta_path[1:1] = [Asking]
sys.meta_path.insert(1, Old)
sys.modules["samebytes.plugins.enabling"] = None
import triton"""
    result = enabled(code, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "cannot load into" in result.stderr


def test_a_process_without_a_compiler_runs_its_own_sitecustomize_and_loads_nothing(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine', flush=True)")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    code = "import sys; print('samebytes' in sys.modules)"
    assert enabled(code, env={"PYTHONPATH": path}).stdout == "mine\nmine\nFalse\n"


def test_a_compiler_that_the_plug_in_cannot_serve_still_imports(tmp_path):
    (tmp_path / "triton.py").write_text("__version__ = '2.0.0'")
    result = enabled("import triton; print('on')", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "on\n")
    assert "not 2.0.0" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command"),
        (["--only", "numba", "--", "true"], "no plug-in 'numba'"),
        (["--", "no-such-program"], "cannot run"),
    ],
)
def test_bad_usage(arguments, message):
    result = tools.run(*ENABLE, *arguments)
    assert result.returncode == 2
    assert message in result.stderr
