"""Which release of a compiler a report is about."""

import os
import re
import shutil

from samebytes.check.command import Command
from samebytes.check.system.external_tools import output_of

# Any other program might take `--version` for leave to do its work.
_ANSWERING = re.compile(
    r"(?:[\w.]+-)*(?:opt|llc|lld|clang|clang\+\+|gcc|g\+\+|gfortran|rustc|nvcc|ptxas|glslang|glslc"
    r"|esbuild|javac?|iree-compile|mlir-translate|python)(?:-?[\d.]+)?"
)
_NUMBERED = re.compile(r".*\d\.\d.*")
_MOST_TOLD = 3


def versions_of(command: Command, programs: list[str]) -> list[str]:
    """Of its own program, and of those that it was seen to start."""
    first = command.words[0]
    versions: dict[str, re.Match[str] | None] = {}
    for program in [os.path.join(command.cwd, first) if os.sep in first else first, *programs]:
        name, path = (
            os.path.basename(program),
            shutil.which(program, path=command.environment.get("PATH")),
        )
        is_new = name not in versions and len(versions) < _MOST_TOLD
        if path and is_new and _ANSWERING.fullmatch(name) and _is_binary(path):
            versions[name] = _NUMBERED.search(output_of(path, "--version"))
    return [f"{name}: {line[0].strip()}" for name, line in versions.items() if line]


def _is_binary(path: str) -> bool:
    """A script of that name may pass its own arguments on."""
    try:
        with open(path, "rb") as file:
            return file.read(2) != b"#!"
    except OSError:
        return False
