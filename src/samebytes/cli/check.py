"""Find non-determinism in a compiler, and name the cause, the pass and the place.

The command runs many times, with other addresses, hash seeds, clocks and so on, and the results are
compared. A result is what it prints, its exit status, and the files that you name with --output.
With --each, the command is a test suite or a build. That runs once, and each call of PROGRAM in it
is checked. Exits 0 if no difference was found, 1 if one was, and 3 if the check was inconclusive.
"""

import gc
import signal
import sys
from argparse import REMAINDER, Namespace
from typing import TYPE_CHECKING

from samebytes.check import CheckReport, Command, check, replay
from samebytes.check.causes.catalogue import CAUSE_NAMED
from samebytes.check.command import DEFAULT_TIMEOUT
from samebytes.check.report.check_report import DIFFERS, INCONCLUSIVE, NO_DIFFERENCE
from samebytes.check.system.interrupts import ENDINGS
from samebytes.cli.common import report, show_status
from samebytes.cli.parser import Parser
from samebytes.cli.suites import emit_reports, parse_with_command

if TYPE_CHECKING:
    from samebytes.check.suite.suite_report import SuiteReport

_EXIT_STATUS = {NO_DIFFERENCE: 0, DIFFERS: 1, INCONCLUSIVE: 3}
_EXCLUDED_BY = {
    "each": ["replay", "reduce", "output", "jobs"],
    "replay": ["reduce", "runs", "hold"],
}


def run(arguments: list[str]) -> int:
    options = _parse(arguments)
    gc.enable()
    for number in ENDINGS:  # As for Ctrl-C, end only when the outputs are back.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    result = _sweep(options) if options.each else _investigate(options)
    emit_reports(result, options)
    return _EXIT_STATUS[result.verdict]


def _parse(arguments: list[str]) -> Namespace:
    parser = _parser()
    options = parse_with_command(parser, arguments, "output", "each", "keep", "reduce", "replay")
    if not options.timeout > 0:
        parser.error("--timeout must be above 0")
    if options.replay and options.replay.count(",") != 1:
        parser.error("--replay takes two runs, such as held,heap:1")
    for mode, others in _EXCLUDED_BY.items():
        for other in others:
            if getattr(options, mode) and getattr(options, other):
                parser.error(f"--{other} does not go with --{mode}")
    if (options.known or options.junit) and not options.each:
        parser.error("--known and --junit go only with --each")
    options.hold = [name for each in options.hold for name in each.replace(",", " ").split()]
    return options


def _parser() -> Parser:
    parser = Parser("check", __doc__, f"causes:\n  {', '.join(CAUSE_NAMED)}")
    parser.usage = "samebytes check [options] -- COMMAND..."
    add = parser.add_argument
    add("command", nargs=REMAINDER, metavar="COMMAND", help="the compiler and its arguments")
    for flag, metavar, meaning in [
        ("--output", "PATH", "a file or folder that the command writes; restored afterwards"),
        ("--mask", "REGEX", "ignore the lines that match"),
        ("--hold", "CAUSE,...", "accept these causes, and do not vary them"),
        ("--each", "PROGRAM", "run COMMAND once, and check every call of this within it"),
    ]:
        add(flag, metavar=metavar, action="append", default=[], help=f"{meaning}; may be repeated")
    for flag, metavar, meaning in [
        ("--json", "FILE", "also write the report as JSON; - is standard output"),
        ("--keep", "FOLDER", "save the two results that differ"),
        ("--reduce", "FILE", "shrink a copy of this input while the difference stays"),
        ("--replay", "RUN,RUN", "repeat two runs that a report names, and compare them"),
        ("--known", "FILE", "with --each, accept the findings in the JSON of an earlier report"),
        ("--junit", "FILE", "with --each, also write JUnit XML"),
    ]:
        add(flag, metavar=metavar, help=meaning)
    add("--runs", metavar="N", type=int, help="how many runs a clean verdict takes (18 to 24)")
    add("--jobs", metavar="N", type=int, help="runs at once, if the command writes no file (4)")
    add(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=DEFAULT_TIMEOUT,
        help="for each run (300)",
    )
    add("--ignore-stderr", action="store_true", help="do not compare standard error")
    add("--no-locate", action="store_true", help="stop at the cause")
    add("--quiet", action="store_true", help="show no progress")
    return parser


def _command(options: Namespace) -> Command:
    is_piped = sys.stdin is not None and not sys.stdin.isatty()
    return Command(
        options.command,
        outputs=options.output,
        ignore_stderr=options.ignore_stderr,
        masks=options.mask,
        stdin=sys.stdin.buffer if is_piped else b"",
        timeout=options.timeout,
    )


def _investigate(options: Namespace) -> CheckReport:
    progress = _Progress(options.quiet)
    try:
        if options.replay:
            first, second = options.replay.split(",")
            return replay(_command(options), first, second, progress, options.keep)
        return check(
            _command(options),
            locate=not options.no_locate,
            progress=progress,
            runs=options.runs,
            hold=options.hold,
            jobs=options.jobs,
            reduce=options.reduce,
            keep=options.keep,
        )
    finally:
        progress("")


def _sweep(options: Namespace) -> "SuiteReport":
    from samebytes.check.suite.sweep import SuiteStopped, check_each

    def progress(message: str) -> None:
        if sys.stderr is not None and not options.quiet:
            report(f"samebytes: {message}")

    try:
        return check_each(
            options.each,
            _command(options),
            locate=not options.no_locate,
            progress=progress,
            runs=options.runs,
            hold=options.hold,
            keep=options.keep,
            known=options.known,
            stdout=2 if "-" in (options.json, options.junit) else None,
        )
    except SuiteStopped as stopped:
        emit_reports(stopped.report, options)
        raise


class _Progress:
    """On a terminal, one line that is rewritten. In a log, a line for each new activity."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._activities = {""}

    def __call__(self, message: str) -> None:
        activity = message.partition(": ")[2].partition(":")[0]
        if self._quiet or sys.stderr is None:
            return
        if sys.stderr.isatty():
            show_status(message)
        elif activity not in self._activities:
            report(message)
        self._activities.add(activity)
