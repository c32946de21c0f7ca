"""Build the C parts, and compile the core with mypyc unless the install is editable."""

import sys
from pathlib import Path

from setuptools import Extension, setup

COMPILED_PACKAGES = ["compare", "ir", "legalize", "lowering", "memory", "mlir", "passes", "spirv"]

# Not worth compiling: they wait on other libraries, and are imported only when needed.
SELDOM_USED = {
    "__init__.py",
    "bridge.py",
    "errors.py",
    "picture.py",
    "report.py",
    "table.py",
    "user_facts.py",
}


def is_compiled(path: Path) -> bool:
    """A pass is only an outline, and mypyc would take its `ClassVar`s for dataclass fields."""
    return path.name not in SELDOM_USED and "ClassVar" not in path.read_text(encoding="utf-8")


def compiled_core() -> list[Extension]:
    from mypyc.build import mypycify

    sources = sorted(
        path.as_posix()
        for package in COMPILED_PACKAGES
        for path in Path("src/samebytes", package).rglob("*.py")
        if is_compiled(path)
    )
    return mypycify(sources, group_name="samebytes", opt_level="2", debug_level="0")


def shim() -> Extension:
    """A library to preload, not to import, so it has no `PyInit`."""
    folder = Path("src/samebytes/check/native")
    return Extension(
        "samebytes.check._shim",
        sorted(path.as_posix() for path in folder.glob("*.c")),
        depends=[(folder / "shim.h").as_posix()],
        # As built-ins, a malloc and a memset would be merged into a call of our own calloc.
        extra_compile_args=["-O2", "-fno-builtin", "-fvisibility=hidden"],
        libraries=["dl", "pthread"],
    )


def layout_search() -> Extension:
    """On the stable ABI, so that a checkout serves every version of Python."""
    folder = "src/samebytes/memory/native"
    sources = [f"{folder}/module.c", f"{folder}/search.c"]
    return Extension(
        "samebytes.memory._search",
        sources,
        depends=[f"{folder}/search.h"],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
    )


extensions = [layout_search(), shim()] if sys.platform == "linux" else [layout_search()]
setup(ext_modules=extensions + (compiled_core() if "bdist_wheel" in sys.argv else []))
