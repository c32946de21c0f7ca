"""Finding and asking the tools that explain a difference, where they are installed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

_VERSION = re.compile(r"-(\d+)(\.\d+)*$")


def companion(name: str, compiler: str) -> str | None:
    """The tool `name` of the same release as `compiler`, or else the newest that is installed."""
    path = shutil.which(compiler) or compiler
    version = match[0] if (match := _VERSION.search(path)) else ""
    numbered = [
        (int(match[1]), str(each))
        for folder in os.get_exec_path()
        for each in Path(folder).glob(f"{name}-[0-9]*")
        if (match := _VERSION.search(each.name))
    ]
    beside = Path(os.path.realpath(path)).with_name(name)
    candidates = [name + version] if version else []
    if not (beside.is_symlink() and numbered):  # Debian's default may be old.
        candidates.append(str(beside))
    candidates += [each for _, each in sorted(numbered, reverse=True)]
    candidates.append(name)
    return next(filter(None, map(shutil.which, candidates)), None)


def output_of(*words: str, cwd: Path | None = None) -> str:
    """Empty if the program is missing or fails."""
    try:
        result = subprocess.run(
            words, capture_output=True, stdin=subprocess.DEVNULL, cwd=cwd, check=False
        )
    except OSError:
        return ""
    return "" if result.returncode else result.stdout.decode(errors="replace").strip()
