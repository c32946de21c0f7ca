"""Compile the core with mypyc, except in an editable install."""

import sys
from pathlib import Path

from setuptools import Extension, setup

COMPILED_PACKAGES = ["compare", "ir", "mlir", "passes"]

# Not worth compiling: they wait on other libraries, and are imported only when needed.
INTERPRETED = {"__init__.py", "bridge.py", "report.py", "user_facts.py"}


def compiled_core() -> list[Extension]:
    from mypyc.build import mypycify

    sources = sorted(
        path.as_posix()
        for package in COMPILED_PACKAGES
        for path in Path("src/samebytes", package).rglob("*.py")
        if path.name not in INTERPRETED
    )
    return mypycify(sources, group_name="samebytes", debug_level="0")


setup(ext_modules=compiled_core() if "bdist_wheel" in sys.argv else [])
