"""Prove that the TileLang kernels of a script or a test suite are free of races, or show the lines.

The command runs unchanged, and each kernel that any of its Python processes compiles is examined.
Exits 0 if all are proved, 1 if a fault is shown, and 3 if some are open or none was seen.
"""

import gc
from argparse import REMAINDER

from samebytes.cli.common import report
from samebytes.cli.parser import Parser
from samebytes.cli.suites import emit_reports, parse_with_command
from samebytes.plugins.race_search import find_races
from samebytes.races.findings import FAULTY, OPEN, PROVED

_EXIT_STATUS = {PROVED: 0, FAULTY: 1, OPEN: 3}


def run(arguments: list[str]) -> int:
    options = parse_with_command(_parser(), arguments, "gpu")
    gc.enable()
    result = find_races(
        options.command,
        gpu=options.gpu,
        known=options.known,
        progress=lambda message: None if options.quiet else report(f"samebytes: {message}"),
        stdout=2 if "-" in (options.json, options.junit) else None,
    )
    emit_reports(result, options)
    return _EXIT_STATUS[result.verdict]


def _parser() -> Parser:
    parser = Parser("races", __doc__)
    parser.usage = "samebytes races [options] -- COMMAND..."
    add = parser.add_argument
    add("command", nargs=REMAINDER, metavar="COMMAND", help="such as: python train.py")
    for flag, metavar, meaning in [
        ("--gpu", "NAME", "compile for this GPU, such as sm_90a, and launch nothing"),
        ("--json", "FILE", "also write the report as JSON; - is standard output"),
        ("--junit", "FILE", "also write JUnit XML"),
        ("--known", "FILE", "accept the findings in the JSON of an earlier report"),
    ]:
        add(flag, metavar=metavar, help=meaning)
    add("--quiet", action="store_true", help="show no progress")
    return parser
