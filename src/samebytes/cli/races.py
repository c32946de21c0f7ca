"""Prove that the threads of a block do not race in Triton and TileLang kernels, or show the lines.

The command runs unchanged, and each kernel that any of its Python processes compiles is examined.
Or name files of TTGIR, which Triton keeps in its cache. Exits 0 if all kernels are proved, 1 if a
fault is shown, and 3 if no kernel was seen or one is open, which is neither proved nor shown wrong.
Races between two blocks of a grid, which Triton calls programs, are not looked for.
"""

import gc
import os
from argparse import REMAINDER

from samebytes.cli.common import report
from samebytes.cli.parser import Parser
from samebytes.cli.suites import emit_reports, parse_with_command
from samebytes.plugins.race_search import find_races
from samebytes.races.findings import FAULTY, OPEN, PROVED

_EXIT_STATUS = {PROVED: 0, FAULTY: 1, OPEN: 3}


def run(arguments: list[str]) -> int:
    parser = _parser()
    options = parse_with_command(parser, arguments, "gpu")
    gc.enable()
    if "--" not in arguments and _is_ttgir(options.command[0]):
        from samebytes.triton.files import races_in_files

        options = _parser(of_files=True).parse_intermixed_args(arguments)
        if options.gpu:
            parser.error("--gpu is for a command: a file names its own target")
        result = races_in_files(options.command, options.known)
    else:
        result = find_races(
            options.command,
            gpu=options.gpu,
            known=options.known,
            progress=lambda message: None if options.quiet else report(f"samebytes: {message}"),
            stdout=2 if "-" in (options.json, options.junit) else None,
        )
        if result.status and not (result.kernels or options.gpu):
            report("samebytes: if it failed for want of a GPU, pass --gpu and a name like sm_90a")
    emit_reports(result, options)
    return _EXIT_STATUS[result.verdict]


def _is_ttgir(name: str) -> bool:
    """Rather than a command."""
    is_data = os.path.isfile(name) and not os.access(name, os.X_OK) and not name.endswith(".py")
    return is_data or name == "-" or name.endswith((".ttgir", ".mlir"))


def _parser(of_files: bool = False) -> Parser:
    parser = Parser("races", __doc__)
    parser.usage = (
        "samebytes races [options] -- COMMAND...\n       samebytes races [options] FILE.ttgir..."
    )
    add = parser.add_argument
    add(
        "command",
        nargs="+" if of_files else REMAINDER,
        metavar="COMMAND",
        help="such as: python train.py",
    )
    for flag, metavar, meaning in [
        ("--gpu", "NAME", "compile for this GPU, such as sm_90a or gfx942, and launch nothing"),
        ("--json", "FILE", "also write the report as JSON; - is standard output"),
        ("--junit", "FILE", "also write JUnit XML"),
        ("--known", "FILE", "accept the findings in the JSON of an earlier report"),
    ]:
        add(flag, metavar=metavar, help=meaning)
    add("--quiet", action="store_true", help="show no progress")
    return parser
