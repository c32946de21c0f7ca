"""Fit buffers into the fewest bytes, by letting those overlap that are never in use together.

The buffers are the shared ones of each kernel in an MLIR or SPIR-V file, or the rows of a CSV. The
CSV has the columns id,lower,upper,size and perhaps alignment, gaps and offset. A buffer is in use
from the time lower up to, but not at, the time upper.

With --capacity or --gpu, it exits 0 if they fit and 1 if they do not. It exits 3 if it can prove
neither, as when a size is not known.
"""

import re
from argparse import ArgumentTypeError, Namespace
from functools import partial

from samebytes import api, files
from samebytes.cli.common import Named, emit, is_same_file, reader_for, refuse_to_replace, report
from samebytes.cli.parser import Parser
from samebytes.errors import InputError
from samebytes.memory.table import is_table, write_layout
from samebytes.planning import Plan, draw_plans
from samebytes.planning.plan import DOES_NOT_FIT, OPEN

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_TRUTHS = {"false": 0, "true": 1}


def run(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    _check_outputs(options)
    plans = _plans(options)
    if len(plans) > 1 and (options.output or options.why):
        titles = ", ".join(plan.title for plan in plans)
        raise InputError(f"choose one kernel with --kernel: {titles}", options.file)
    answers = "".join(f"\n{plans[0].why(*pair)}\n" for pair in options.why)
    if options.output:
        if plans[0].open:
            name, reason = next(iter(plans[0].open.items()))
            raise InputError(f"there are no offsets while {name!r} is open: {reason}", options.file)
        emit(write_layout(plans[0].buffers, plans[0].layout.offsets), options.output)
    if options.svg:
        emit(draw_plans(plans), options.svg)
    text = "\n".join(map(str, plans)) + answers
    if files.STANDARD_STREAM in (options.output, options.svg):
        report(text.rstrip("\n"))
    else:
        emit(text)
    verdicts = [plan.verdict for plan in plans]
    return 1 if DOES_NOT_FIT in verdicts else 3 if OPEN in verdicts else 0


def _check_outputs(options: Namespace) -> None:
    """A table may get its offsets in place."""
    source, output = options.file, options.output or ""
    refuse_to_replace(source, options.svg)
    if is_same_file(source, output):
        text = files.read_bytes(source).decode("utf-8-sig", errors="replace")
        if not is_table(source, text):
            refuse_to_replace(source, output)
    if output.lower().endswith((".spv", ".mlir", ".mlirbc")):
        raise InputError("-o writes a CSV; to apply a layout, use `opt -p merge-shared-memory`")


def _parser() -> Parser:
    parser = Parser("plan", __doc__)
    add, limit = parser.add_argument, parser.add_alternative
    repeated = partial(add, action="append", default=[])
    add("file", metavar="FILE", help="a CSV, MLIR or SPIR-V; - is standard input")
    limit("--capacity", metavar="BYTES", type=_byte_count, help="such as 49152 or 48KiB")
    limit("--gpu", metavar="NAME", help="plan for sm_90, gfx942, vulkan or the like")
    add("-o", "--output", metavar="OUT.csv", help="write the buffers with their offsets")
    add("--svg", metavar="OUT.svg", help="draw time against offset")
    repeated("--why", nargs=2, metavar="NAME", help="may two buffers share?")
    add("--kernel", metavar="NAME", help="plan only this function, or the launch on this line")
    repeated(
        "--spec",
        metavar="ID=VALUE",
        type=_constant,
        help="the value of a specialization constant; may be repeated",
    )
    repeated(
        "--size",
        metavar="NAME=BYTES",
        type=_named_size,
        help="a size that is not known, such as dynamic=32KiB or @callee=0; may be repeated",
    )
    add("--explicit-layout", action="store_true", help="as for opt: let SPIR-V's types overlap")
    parser.add_workgroup_size("as for compile, with --gpu vulkan")
    add("--repack", action="store_true", help="drop the offsets that the CSV states")
    add("--steps", metavar="N", type=int, help="how long to search; a step takes some 20 ns")
    parser.add_reader_options()
    return parser


def _byte_count(text: str) -> int:
    match = re.fullmatch(r"(\d{1,18}) ?(?:([kmg])(?:ib)?)?", text.lower())
    if match is None:
        raise ArgumentTypeError(f"'{text}' is not a size like 49152, 48KiB or 1MiB")
    return int(match[1]) * _UNITS[match[2] or ""]


def _named_size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"'{text}' is not like dynamic=32KiB or %tile=4096")
    return name, _byte_count(size)


def _constant(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,10})=(-?\d{1,20}|true|false)", text.lower())
    if match is None:
        raise ArgumentTypeError(f"'{text}' is not like 0=256 or 3=true")
    return int(match[1]), _TRUTHS[match[2]] if match[2] in _TRUTHS else int(match[2])


def _plans(options: Namespace) -> list[Plan]:
    plans = api.plan(
        Named(options.file),
        options.capacity,
        gpu=options.gpu,
        steps=options.steps,
        spec=dict(options.spec),
        sizes=dict(options.size),
        explicit_layout=options.explicit_layout,
        workgroup_size=options.workgroup_size,
        repack=options.repack,
        reader=reader_for(options, locations=True),
    )
    if options.kernel:
        wanted = options.kernel.removeprefix("@")
        plans = [plan for plan in plans if plan.title.split()[-1].removeprefix("@") == wanted]
    if not plans:
        called = f" called {options.kernel}" if options.kernel else ""
        raise InputError(f"found no kernel{called}", files.display_name(options.file))
    return plans
