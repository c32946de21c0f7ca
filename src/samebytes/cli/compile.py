"""Compile the kernels of an MLIR file to one Vulkan compute shader.

Each kernel is an entry point under its own name. Its memrefs are storage buffers at set 0, bound
in order from 0, unless they state a binding. Its scalars and dynamic sizes are push constants. An
index has 32 bits.
"""

from samebytes.api import compile_shader
from samebytes.cli.common import Named, emit, emit_binary, reader_for, refuse_to_replace, report
from samebytes.cli.parser import Parser
from samebytes.lowering.target.vulkan import FEATURES, SPIRV_VERSIONS


def run(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    refuse_to_replace(options.file, options.output, options.interface)
    features = [each.strip() for given in options.enable for each in given.split(",")]
    source, reader = Named(options.file), reader_for(options, locations=True)
    compiled = compile_shader(
        source,
        options.target,
        features,
        options.workgroup_size,
        no_alias=options.no_alias,
        subgroup_size=options.subgroup_size,
        explain=options.explain,
        any_order=options.any_order,
        reader=reader,
    )
    for warning in compiled.warnings + compiled.host_work:
        report(warning)
    if options.explain:
        report(compiled.outcome.explanation().rstrip("\n"))
    if options.output.lower().endswith(".mlir"):
        emit(compiled.shader.text(), options.output)
    else:
        emit_binary(compiled.shader.spirv(), options.output)
    if options.interface:
        emit(compiled.interface_json(), options.interface)
    return 0


def _parser() -> Parser:
    parser = Parser("compile", __doc__, f"features:\n  {', '.join(FEATURES)}")
    add = parser.add_argument
    add("file", metavar="KERNEL.mlir", help="- is standard input")
    add(
        "-o", "--output", metavar="OUT.spv", default="-", help="a name that ends in .mlir gets text"
    )
    add(
        "--target",
        choices=SPIRV_VERSIONS,
        default="vulkan1.1",
        metavar="VERSION",
        help="vulkan1.0 to vulkan1.4; by default 1.1",
    )
    add("--enable", metavar="FEATURE,...", action="append", default=[], help="see below")
    parser.add_workgroup_size("for kernels that state none")
    add("--no-alias", action="store_true", help="promise that no two arguments are one buffer")
    add(
        "--subgroup-size",
        metavar="N",
        type=int,
        default=0,
        help="the least that the device has; shuffles then need no shared memory",
    )
    add("--interface", metavar="OUT.json", help="write what a host must provide")
    add("--explain", action="store_true", help="say which rules lowered each op, and why")
    parser.add_any_order("schedule independent ops anew, whatever order they came in")
    parser.add_reader_options()
    return parser
