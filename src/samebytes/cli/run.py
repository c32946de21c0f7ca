"""Run an MLIR kernel on a Vulkan device, or a whole function that launches kernels.

Each argument is a .npy file or a number. The arrays afterwards are saved as arr_0, arr_1 and so on.
What the kernel prints goes to standard output. It exits with 1 if an assertion of the kernel fails,
or an access is out of bounds.
"""

import io
import os
import re

from samebytes import api, files
from samebytes.cli.common import Named, emit, reader_for, report
from samebytes.cli.parser import Parser, workgroup_size
from samebytes.errors import InputError

_NUMBER = re.compile(r"[-+]?(inf|nan|0x[\da-f]+|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)$", re.IGNORECASE)


def run(arguments: list[str]) -> int:
    parser = _parser().full()
    parser._negative_number_matcher = _NUMBER  # Or -1e3 would be an option.
    options = parser.parse_intermixed_args(arguments)
    from samebytes.running import KernelError  # It says what to install.

    if options.output == files.STANDARD_STREAM:
        raise InputError("the arrays need a file; standard output has what the kernel prints")
    if options.output and options.output.lower().endswith(".npy"):
        raise InputError("all the arrays are saved in one archive, so end its name in .npz")
    try:
        result = api.run(
            Named(options.file),
            *[_value(each) for each in options.arguments],
            grid=options.grid,
            kernel=options.kernel,
            workgroup_size=options.workgroup_size,
            rounds=options.rounds if options.time else None,
            device=options.device,
            reader=reader_for(options, locations=True),
        )
    except KernelError as error:
        emit(error.run.printed)
        place = f":{error.line}:{error.column}" if error.line else ""
        report(f"{files.display_name(options.file)}{place}: {error}")
        return 1
    emit(result.printed)
    for warning in result.warnings:
        report(warning)
    if options.time:
        report(f"{1000 * result.seconds:.4f} ms, the fastest of {options.rounds} rounds")
    if options.output:
        import numpy as np

        np.savez(archive := io.BytesIO(), *result)
        files.write_bytes(options.output, archive.getvalue())
    elif result.arrays and not (options.time or result.printed):
        report("note: name a file with -o to keep the arrays")
    return 0


def _value(argument: str) -> object:
    import numpy as np

    if argument.lower() in ("true", "false"):
        return argument.lower() == "true"
    if _NUMBER.match(argument):
        if "x" in argument.lower():
            return int(argument, 16)
        try:
            return int(argument)
        except ValueError:  # Also for more digits than Python converts.
            return float(argument)
    if argument != files.STANDARD_STREAM and not os.path.exists(argument):
        raise InputError(f"'{argument}' is neither a file nor a number")
    data = files.read_bytes(argument)
    try:
        return np.lib.format.read_array(io.BytesIO(data))
    except Exception as error:  # NumPy lets through whatever a damaged header causes.
        raise InputError(f"not one array as numpy.save writes it: {error}", argument) from None


def _parser() -> Parser:
    parser = Parser("run", __doc__)
    add = parser.add_argument
    add("file", metavar="KERNEL.mlir", help="- is standard input")
    add(
        "arguments",
        metavar="ARG",
        nargs="*",
        default=[],
        help="a .npy file, a number, true or false",
    )
    add("-o", "--output", metavar="OUT.npz", help="save the arrays")
    add(
        "--grid",
        metavar="X[,Y[,Z]]",
        type=workgroup_size,
        help="how many workgroups, unless the kernel states that",
    )
    parser.add_workgroup_size("for a kernel that states none")
    add("--kernel", metavar="NAME", help="which function or kernel, if the file has several")
    add("--time", action="store_true", help="say how long the device takes")
    add("--rounds", metavar="N", type=int, default=10, help="for --time; by default 10")
    add("--device", metavar="NAME", default="", help="a part of its name; by default the best")
    parser.add_reader_options()
    return parser
