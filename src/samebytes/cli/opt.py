"""Run passes on MLIR or SPIR-V files.

By default each gets its normal form. That is one way of writing the program, whatever its names,
the order of operands that commute, and its dead or repeated ops.

A file comes out in the format it came in, unless -o ends in .mlir, .mlirbc or .spv.
"""

import os
import re

from samebytes import files
from samebytes.cli.batch import Read, Result, Say, for_each_file
from samebytes.cli.common import check_binary_output, emit, free_last_program, reader_for
from samebytes.cli.parser import Parser
from samebytes.errors import InputError
from samebytes.hints import TYPE_CHECKING
from samebytes.ir.large_constants import Piece
from samebytes.mlir.text import SPLIT_MARKER, split_chunks
from samebytes.program import Program
from samebytes.spirv.dialect import is_binary, shader_of

if TYPE_CHECKING:
    from argparse import Namespace

    from samebytes.passes.base import Pass


def run(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    optimizer, printed = _Optimizer(options), list[str]()

    def write(path: str, result: Result) -> None:
        output = optimizer.outputs[path]
        if output == files.STANDARD_STREAM:
            emit(SPLIT_MARKER if printed else b"")
            printed.append(path)
        emit(result, output)

    return for_each_file(options.files, optimizer, write, options.jobs)


class _Optimizer:
    def __init__(self, options: "Namespace") -> None:
        self._options = options
        self._passes = _passes(options)
        self._reader = reader_for(options, options.locations, options.strip_debug)
        self.outputs = _outputs(options.files, options.output, options.generic)

    def __call__(self, path: str, read: Read, say: Say) -> Result:
        options, name, output = self._options, files.display_name(path), self.outputs[path]
        data = read()
        if _gives_binary(data, name, output, options):
            if output == files.STANDARD_STREAM and len(options.files) > 1:
                raise InputError("several binaries need a folder to go to; name one with -o", name)
            binary = self._optimized(self._reader.read(data, name), say).spirv()
            check_binary_output(output)
            return binary
        if options.output and options.output.lower().endswith(".mlirbc"):
            return self._optimized(self._reader.read(data, name), say).bytecode()
        is_split = options.split_input_file and not is_binary(data, name)
        chunks, pieces = split_chunks(data)[::-1] if is_split else [(1, data)], list[Piece]()
        del data  # Each chunk goes once it is read.
        while chunks:
            if pieces:
                free_last_program()
                pieces.append(SPLIT_MARKER)
            pieces += self._text(chunks.pop(), name, say)
        return pieces

    def _text(self, chunk: tuple[int, bytes], name: str, say: Say) -> list[Piece]:
        options, (first_line, data) = self._options, chunk
        if options.passes or options.statistics or options.print_ir_after_all:
            program = self._optimized(self._reader.read(data, name, first_line), say)
        else:
            program = self._reader.normal_form(data, name, first_line, options.any_order)
        del chunk, data
        if not options.locations and shader_of(program.module) is None:
            program.module.source.data = b""  # No place is asked for any more.
        return program.text_in_pieces(options.generic)

    def _optimized(self, program: Program, say: Say) -> Program:
        options = self._options
        for title, passes in self._passes:
            (counts,) = program.run(passes, any_order=options.any_order)
            if options.statistics:
                counts["ops left"] = program.op_count()
                figures = ", ".join(f"{count} {what}" for what, count in counts.items())
                say(f"{program.module.source.name}: {title}: {figures}")
            if options.print_ir_after_all:
                dump = program.text(generic=options.generic)
                say(f"// -----// IR Dump After {title} //----- //\n{dump}")
        return program


def _passes(options: "Namespace") -> "list[tuple[str, str | list[Pass]]]":
    """Each with its name. The default needs no pipeline, which is slow to import."""
    if not options.passes:
        return [("normalize", "normalize")]
    from samebytes.passes.pipeline import parse_pipeline

    pipeline = ",".join(options.passes)
    if options.explicit_layout:
        pipeline = re.sub(
            r"(merge-shared-memory)\s*(?:{(.*?)})?", r"\1{explicit-layout \2}", pipeline
        )
    return [(each.name, [each]) for each in parse_pipeline(pipeline)]


def _list_of_passes() -> str:
    """Only this needs every pass to be imported."""
    from samebytes.passes.pipeline import describe_passes

    heading = "passes, with their options, as in -p 'merge-shared-memory{steps=1000}':"
    return f"\n{heading}\n{describe_passes()}\n"


def _parser() -> Parser:
    parser = Parser("opt", __doc__)
    parser.more_help = _list_of_passes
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
        help="let the pass merge-shared-memory, if -p names it, overlay different types",
    )
    add("--split-input-file", action="store_true", help="treat each piece between '// -----' alone")
    parser.add_any_order("let normalize schedule independent ops anew, whatever their order")
    parser.add_jobs()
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


def _gives_binary(data: bytes, name: str, output: str, options: "Namespace") -> bool:
    extension = os.path.splitext(output)[1].lower()
    if extension in (".spv", ".mlir"):
        return extension == ".spv"
    return is_binary(data, name) and not options.generic
