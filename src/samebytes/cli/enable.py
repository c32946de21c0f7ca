"""Run a command with the plug-ins for Triton, JAX, TileLang and TVM turned on.

The command needs no change. Each Python process that it starts gets the plug-in for each of those
compilers that it imports. At the end, standard error says how many compiles were spared (hits) and
how many were not (misses). The exit status is the command's, and signals are passed on to it.
"""

import resource
import signal
from argparse import REMAINDER
from contextlib import suppress
from subprocess import Popen
from threading import Thread

from samebytes.cli.common import report
from samebytes.cli.parser import Parser
from samebytes.cli.suites import parse_with_command
from samebytes.plugins.enabling import PLUG_INS, run_enabled

_OPTIONS = {
    "any_order": "let reordered statements hit too, which makes some kernels slower",
    "line_info": "Triton: keep line information, for a profiler",
    "barriers": "Triton: add the barriers that mend races",
    "remember": "JAX: keep each latest program in the cache, to explain a miss in a later process",
    "verbose": "print each hit, and the reason for each miss",
}
_NOTHING_COMPILED = (
    "samebytes: no compile reached the plug-in for Triton or JAX; "
    "a kernel that Triton finds under its own key does not"
)
_OF_SIGNALS = 128  # A shell adds it to a signal's number.
_SI_KERNEL = 0x80
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (
    *_FROM_KEYS,
    *(signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM),
)


def run(arguments: list[str]) -> int:
    options = parse_with_command(_parser(), arguments, "only")
    chosen = {name: True for name in _OPTIONS if getattr(options, name)}
    only = options.only.split(",")
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, the status is lost.
    result = run_enabled(options.command, only=only, on_start=_pass_signals_to, **chosen)
    with suppress(OSError):  # The command's status counts, even if nobody reads this.
        for compiler, counts in result.reports.items():
            report(f"samebytes: {compiler}: {counts}")
        if not result.reports:
            report(_NOTHING_COMPILED)
    if result.status < 0:
        _die_of(-result.status)
        return _OF_SIGNALS - result.status  # The first process of a container cannot die so.
    return result.status


def _pass_signals_to(process: "Popen[bytes]") -> None:
    def pass_on() -> None:
        while sent := signal.sigwaitinfo(_PASSED_ON):
            # A terminal sends its keys' signals to the command too.
            if sent.si_signo not in _FROM_KEYS or sent.si_code != _SI_KERNEL:
                process.send_signal(sent.si_signo)

    signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    Thread(target=pass_on, daemon=True).start()


def _die_of(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # It would replace the command's.
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)


def _parser() -> Parser:
    parser = Parser("enable", __doc__)
    parser.usage = "samebytes enable [options] -- COMMAND..."
    add = parser.add_argument
    add("command", nargs=REMAINDER, metavar="COMMAND", help="such as: vllm serve MODEL")
    names = ",".join(PLUG_INS)
    add("--only", metavar="NAME,...", default=names, help=f"turn on just some of {names}")
    for name, meaning in _OPTIONS.items():
        add(f"--{name.replace('_', '-')}", action="store_true", help=meaning)
    return parser
