"""Run passes on MLIR files. Each comes out in the syntax it came in."""

import os
from argparse import Namespace

from samebytes import files
from samebytes.api import Program, Reader
from samebytes.cli.common import (
    Parser,
    emit,
    for_each_file,
    free_last_program,
    reader_for,
    report,
)
from samebytes.errors import InputError
from samebytes.mlir.text import SPLIT_MARKER, split_chunks
from samebytes.passes.base import Pass
from samebytes.passes.pipeline import NO_PASSES, PASSES, parse_pipeline


def run(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    passes = parse_pipeline(",".join(options.passes or ["normalize"]))
    reader = reader_for(options, options.locations)
    outputs = _outputs(options.files, options.output)
    printed: list[str] = []

    def optimize_file(path: str) -> None:
        text = _optimized(path, reader, passes, options)
        if outputs[path] == files.STANDARD_STREAM:
            text = SPLIT_MARKER + text if printed else text
            printed.append(path)
        emit(text, outputs[path])

    return for_each_file(options.files, optimize_file)


def _parser() -> Parser:
    summaries = {each.name: each.summary for each in PASSES} | {NO_PASSES: "only read and write"}
    listing = "\n".join(f"  {name:22}{summary}" for name, summary in summaries.items())
    parser = Parser("opt", __doc__, f"passes:\n{listing}")
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="MLIR text or bytecode; - is standard input")
    add("-o", "--output", metavar="OUT", help="a file, or a folder for several inputs")
    add("-p", "--passes", metavar="PASS,...", action="append", help="default: normalize")
    for flag, mlir_flag, meaning in [
        ("--generic", "--mlir-print-op-generic", "print the generic form"),
        ("--locations", "--mlir-print-debuginfo", "print locations"),
        ("--print-ir-after-all", "--mlir-print-ir-after-all", "dump the IR after each pass"),
        ("--statistics", "--mlir-pass-statistics", "say what each pass did"),
    ]:
        add(flag, mlir_flag, action="store_true", help=meaning)
    add("--split-input-file", action="store_true", help="treat each piece between '// -----' alone")
    parser.add_reader_options()
    return parser


def _outputs(inputs: list[str], output: str | None) -> dict[str, str]:
    """Where each input goes."""
    if output is None or output == files.STANDARD_STREAM:
        return dict.fromkeys(inputs, files.STANDARD_STREAM)
    if len(inputs) == 1 and not os.path.isdir(output) and not output.endswith(("/", os.sep)):
        return {inputs[0]: output}
    writers: dict[str, str] = {}
    for path in inputs:
        name = "stdin.mlir" if path == files.STANDARD_STREAM else os.path.basename(path)
        target = os.path.join(output, name.removesuffix("bc") if name.endswith(".mlirbc") else name)
        if writers.setdefault(target, path) != path:
            raise InputError(f"both {writers[target]} and {path} would be written to {target}")
    try:
        os.makedirs(output, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make this folder: {error.strerror}", output) from None
    return {path: target for target, path in writers.items()}


def _optimized(path: str, reader: Reader, passes: list[Pass], options: Namespace) -> str:
    data, name = files.read_bytes(path), files.display_name(path)
    texts: list[str] = []
    for first_line, chunk in split_chunks(data) if options.split_input_file else [(1, data)]:
        if texts:
            free_last_program()
        texts.append(_run_passes(reader.read(chunk, name, first_line), passes, options))
    return SPLIT_MARKER.join(texts)


def _run_passes(program: Program, passes: list[Pass], options: Namespace) -> str:
    for each in passes:
        (counts,) = program.run([each])
        if options.statistics:
            counts["ops left"] = program.op_count()
            figures = ", ".join(f"{count} {name}" for name, count in counts.items())
            report(f"{program.module.source.name}: {each.name}: {figures}")
        if options.print_ir_after_all:
            dump = program.text(generic=options.generic)
            report(f"// -----// IR Dump After {each.name} //----- //\n{dump}")
    return program.text(generic=options.generic)
