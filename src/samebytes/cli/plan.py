"""Lay out buffers in one arena, from a CSV or from the kernels of an MLIR or SPIR-V file.

The CSV has the columns id,lower,upper,size and perhaps alignment. A buffer is live from lower up
to, but not at, upper. Without a capacity the height is minimised. Exits 1 if they do not fit.
"""

import re
from argparse import ArgumentTypeError, Namespace

from samebytes import files
from samebytes.cli.common import Parser, emit, reader_for, report
from samebytes.errors import InputError
from samebytes.memory.devices import capacity_of
from samebytes.memory.table import has_header, write_layout
from samebytes.planning import Plan, draw_plans, plan_kernels, plan_table

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def run(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    plans = _plans(options, capacity_of(options.gpu) if options.gpu else options.capacity)
    if len(plans) > 1 and (options.output or options.why):
        titles = ", ".join(plan.title for plan in plans)
        raise InputError(f"choose one kernel with --kernel: {titles}", options.file)
    answers = "".join(f"\n{plans[0].why(*pair)}\n" for pair in options.why)
    if options.output:
        emit(write_layout(plans[0].buffers, plans[0].layout.offsets), options.output)
    if options.svg:
        emit(draw_plans(plans), options.svg)
    text = "\n".join(map(str, plans)) + answers
    if files.STANDARD_STREAM in (options.output, options.svg):
        report(text.rstrip("\n"))
    else:
        emit(text)
    return 0 if all(plan.fits for plan in plans) else 1


def _parser() -> Parser:
    parser = Parser("plan", __doc__)
    add, limit = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("file", metavar="FILE", help="a CSV, MLIR or SPIR-V; - is standard input")
    limit("--capacity", metavar="BYTES", type=_byte_count, help="such as 49152 or 48KiB")
    limit("--gpu", metavar="NAME", help="take the capacity of sm_90, gfx942, vulkan or the like")
    add("-o", "--output", metavar="OUT.csv", help="write the buffers with their offsets")
    add("--svg", metavar="OUT.svg", help="draw time against offset")
    add(
        "--why", nargs=2, metavar="NAME", action="append", default=[], help="may two buffers share?"
    )
    add("--kernel", metavar="NAME", help="plan only this function, or the launch on this line")
    add("--steps", metavar="N", type=int, help="how long to search; a step takes some 20 ns")
    parser.add_reader_options()
    return parser


def _byte_count(text: str) -> int:
    match = re.fullmatch(r"(\d{1,18}) ?(?:([kmg])(?:ib)?)?", text.lower())
    if match is None:
        raise ArgumentTypeError(f"'{text}' is not a size like 49152, 48KiB or 1MiB")
    return int(match[1]) * _UNITS[match[2] or ""]


def _plans(options: Namespace, capacity: int | None) -> list[Plan]:
    data, name = files.read_bytes(options.file), files.display_name(options.file)
    text = data.decode("utf-8-sig", errors="replace")
    if name.lower().endswith((".csv", ".tsv")) or has_header(text):
        return [plan_table(files.decode(data, name), name, capacity, options.steps)]
    program = reader_for(options, locations=True).read(data, name)
    plans = plan_kernels(program, text, capacity, options.steps)
    if options.kernel:
        wanted = options.kernel.removeprefix("@")
        plans = [plan for plan in plans if plan.title.split()[-1].removeprefix("@") == wanted]
    if not plans:
        raise InputError(
            f"found no kernel{f' called {options.kernel}' if options.kernel else ''}", name
        )
    return plans
