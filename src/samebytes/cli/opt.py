"""Run passes on MLIR or SPIR-V files.

Each comes out as it came in, unless -o ends in .mlir, .mlirbc or .spv.
"""

import os
import re
from argparse import Namespace

from samebytes import files
from samebytes.cli.common import (
    Parser,
    emit,
    emit_binary,
    for_each_file,
    free_last_program,
    reader_for,
    report,
)
from samebytes.errors import InputError
from samebytes.mlir.text import SPLIT_MARKER, split_chunks
from samebytes.passes.base import Pass
from samebytes.passes.pipeline import describe_passes, parse_pipeline
from samebytes.program import Program, Reader
from samebytes.spirv.dialect import is_binary


def run(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    pipeline = ",".join(options.passes or ["normalize"])
    if options.explicit_layout:
        pipeline = re.sub(
            r"(merge-shared-memory)\s*(?:{(.*?)})?", r"\1{explicit-layout \2}", pipeline
        )
    passes = parse_pipeline(pipeline)
    reader = reader_for(options, options.locations, options.strip_debug)
    outputs = _outputs(options.files, options.output, options.generic)
    printed: list[str] = []

    def optimize_file(path: str) -> None:
        data, name, output = files.read_bytes(path), files.display_name(path), outputs[path]
        if _gives_binary(data, name, output, options):
            if output == files.STANDARD_STREAM and len(options.files) > 1:
                raise InputError("several binaries need a folder to go to; name one with -o", name)
            emit_binary(_optimized(reader.read(data, name), passes, options).spirv(), output)
            return
        if options.output and options.output.lower().endswith(".mlirbc"):
            emit_binary(_optimized(reader.read(data, name), passes, options).bytecode(), output)
            return
        text = _optimized_text(data, name, reader, passes, options)
        if output == files.STANDARD_STREAM:
            text = SPLIT_MARKER + text if printed else text
            printed.append(path)
        emit(text, output)

    return for_each_file(options.files, optimize_file)


class _Parser(Parser):
    def format_help(self) -> str:
        """Only this needs every pass to be imported."""
        heading = "passes, with their options, as in -p 'merge-shared-memory{steps=1000}':"
        return f"{super().format_help()}\n{heading}\n{describe_passes()}\n"


def _parser() -> Parser:
    parser = _Parser("opt", __doc__)
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="MLIR or SPIR-V; - is standard input")
    add("-o", "--output", metavar="OUT", help="a file, or a folder for several inputs")
    add("-p", "--passes", metavar="PASS,...", action="append", help="default: normalize")
    for flag, mlir_flag, meaning in [
        ("--generic", "--mlir-print-op-generic", "print the generic form, also of SPIR-V"),
        ("--locations", "--mlir-print-debuginfo", "print locations"),
        ("--print-ir-after-all", "--mlir-print-ir-after-all", "dump the IR after each pass"),
        ("--statistics", "--mlir-pass-statistics", "say what each pass did"),
    ]:
        add(flag, mlir_flag, action="store_true", help=meaning)
    add("--strip-debug", action="store_true", help="drop names, lines and debug information")
    add(
        "--explicit-layout",
        action="store_true",
        help="short for merge-shared-memory{explicit-layout}",
    )
    add("--split-input-file", action="store_true", help="treat each piece between '// -----' alone")
    parser.add_reader_options()
    return parser


def _outputs(inputs: list[str], output: str | None, as_text: bool) -> dict[str, str]:
    """Where each input goes. Inputs that share a name keep the folders that tell them apart."""
    if output is None or output == files.STANDARD_STREAM:
        return dict.fromkeys(inputs, files.STANDARD_STREAM)
    if len(inputs) == 1 and not os.path.isdir(output) and not output.endswith(("/", os.sep)):
        return {inputs[0]: output}
    paths = {
        path: os.path.abspath("stdin.mlir" if path == files.STANDARD_STREAM else path)
        for path in inputs
    }
    names = {path: os.path.basename(each) for path, each in paths.items()}
    if len(set(names.values())) < len(set(paths.values())):
        top = os.path.commonpath(list(paths.values()))
        names = {path: os.path.relpath(each, top) for path, each in paths.items()}
    writers: dict[str, str] = {}
    for path, name in names.items():
        stem, extension = os.path.splitext(name)
        is_converted = extension == ".mlirbc" or (as_text and extension == ".spv")
        target = os.path.join(output, f"{stem}.mlir" if is_converted else name)
        if writers.setdefault(target, path) != path:
            raise InputError(f"both {writers[target]} and {path} would be written to {target}")
    for folder in dict.fromkeys(map(os.path.dirname, writers)):
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make this folder: {error.strerror}", folder) from None
    return {path: target for target, path in writers.items()}


def _gives_binary(data: bytes, name: str, output: str, options: Namespace) -> bool:
    extension = os.path.splitext(output)[1].lower()
    if extension in (".spv", ".mlir"):
        return extension == ".spv"
    return is_binary(data, name) and not options.generic


def _optimized_text(
    data: bytes, name: str, reader: Reader, passes: list[Pass], options: Namespace
) -> str:
    is_split = options.split_input_file and not is_binary(data, name)
    texts: list[str] = []
    for first_line, chunk in split_chunks(data) if is_split else [(1, data)]:
        if texts:
            free_last_program()
        program = _optimized(reader.read(chunk, name, first_line), passes, options)
        texts.append(program.text(generic=options.generic))
        del program
    return SPLIT_MARKER.join(texts)


def _optimized(program: Program, passes: list[Pass], options: Namespace) -> Program:
    for each in passes:
        (counts,) = program.run([each])
        if options.statistics:
            counts["ops left"] = program.op_count()
            figures = ", ".join(f"{count} {name}" for name, count in counts.items())
            report(f"{program.module.source.name}: {each.name}: {figures}")
        if options.print_ir_after_all:
            dump = program.text(generic=options.generic)
            report(f"// -----// IR Dump After {each.name} //----- //\n{dump}")
    return program
