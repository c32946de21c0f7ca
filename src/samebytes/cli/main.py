"""The entry point: choose a command, and turn what goes wrong into an exit status."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module

import samebytes
from samebytes.cli.common import BAD_INPUT, emit, report
from samebytes.cli.parser import Parser
from samebytes.errors import InputError
from samebytes.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import NoReturn

COMMANDS = {
    "opt": "give MLIR or SPIR-V files their normal form, or run other passes",
    "hash": "print a cache key that ignores names, operand order and dead code",
    "diff": "show how two programs differ beyond those, or what each pass in a log did",
    "compile": "compile MLIR kernels to a Vulkan compute shader",
    "run": "run an MLIR kernel on NumPy arrays, on any Vulkan device",
    "plan": "fit a kernel's shared buffers, or those of a CSV, into the fewest bytes",
    "check": "find non-determinism in any compiler",
    "races": "prove Triton and TileLang kernels free of races, or show the lines",
    "enable": "run any command with the plug-ins for Triton, JAX, TileLang and TVM on",
}

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(arguments: list[str]) -> int:
    try:
        if arguments and arguments[0] in COMMANDS:
            status: int = import_module(f"samebytes.cli.{arguments[0]}").run(arguments[1:])
            return status
        return _without_command(arguments)
    except SystemExit as request:  # From argparse.
        return int(request.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _BROKEN_PIPE
    except MemoryError:
        message = "samebytes: error: out of memory"
    except Exception as error:  # Python would exit with 1, which is an answer.
        message = _describe(error)
    gc.collect()  # The program may hold all the memory that there is.
    with suppress(OSError):
        report(message)
    return BAD_INPUT


def _describe(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return str(InputError(error.strerror or str(error), str(error.filename or "")))
    if isinstance(error, ImportError):  # Also where there is no memory to map a library.
        return str(InputError(f"cannot load a module: {error}"))
    from traceback import extract_tb

    frame = extract_tb(error.__traceback__)[-1]
    place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return str(InputError(f"internal error at {place}: {type(error).__name__}: {error}"))


def run_and_exit() -> "NoReturn":
    """Freeing a large IR one object at a time costs a tenth of a run, so leave it to the OS."""
    gc.disable()
    # The built-in MLIR's package would import these, which takes 15 ms. No command uses them.
    sys.modules["iree.compiler.tools"] = type(sys)("iree.compiler.tools")
    os._exit(main(sys.argv[1:]))  # Both streams are flushed as they are written.


def _without_command(arguments: list[str]) -> int:
    listing = "\n".join(f"  {name:9}{summary}" for name, summary in COMMANDS.items())
    epilog = f"commands:\n{listing}\n\nRun 'samebytes COMMAND --help' for its options."
    parser = Parser("", samebytes.__doc__ or "", epilog)
    parser.add_argument("command", nargs="?", choices=COMMANDS, metavar="COMMAND", help="see below")
    parser.add_argument("--version", action="store_true", help="show the version, build and MLIR")
    if not parser.full().parse_known_args(arguments)[0].version:
        parser.error(f"choose a command first: {', '.join(COMMANDS)}")
    emit(_version() + "\n")
    return 0


def _version() -> str:
    from samebytes.ir import core
    from samebytes.mlir.bindings import describe_bindings
    from samebytes.program import NORMAL_FORM_VERSION

    build = "interpreted" if core.__file__.endswith(".py") else "compiled"
    return (
        f"samebytes {samebytes.__version__} ({build}), normal form {NORMAL_FORM_VERSION}\n"
        f"custom syntax: {describe_bindings()}"
    )
