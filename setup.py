"""Build the C parts, and compile the core with mypyc unless the install is editable."""

import sys
from pathlib import Path

from setuptools import Extension, setup

# Every module in these packages, at any depth, is compiled, with two helpers. Left out are
# each `__init__.py`, the tables of facts, and the files in INTERPRETED. A pass itself is only an
# outline, and stays interpreted, since its options are found by reflection.
COMPILED_PACKAGES = (
    "analysis compare ir legalize lowering memory mlir passes/* spirv tir/tvm".split()
)

# Each derives a class from one that mypyc has not compiled. It refuses to do that for a class of
# the standard library. For one of ours, it makes objects that crash the garbage collector.
INTERPRETED = {
    "src/samebytes/compare/unified_diff.py",  # From difflib.SequenceMatcher.
    "src/samebytes/legalize/errors.py",  # From InputError.
    "src/samebytes/mlir/bindings.py",  # From Bridge.
    "src/samebytes/mlir/bridge.py",  # From io.BytesIO.
    "src/samebytes/mlir/tool.py",  # From Bridge.
}


def compiled_core() -> list[Extension]:
    from mypyc.build import mypycify

    sources = sorted(
        path.as_posix()
        for package in COMPILED_PACKAGES
        for path in Path("src/samebytes").glob(f"{package}/**/*.py")
        if path.name != "__init__.py" and path.parent.name != "tables"
        if path.as_posix() not in INTERPRETED
    )
    sources += ["src/samebytes/alignment.py", "src/samebytes/dataflow.py"]
    # The build must not depend on what is installed, such as the NumPy that `run` imports.
    options = ["--no-site-packages", "--follow-imports=silent"]
    extensions = mypycify(options + sources, group_name="samebytes", opt_level="2", debug_level="0")
    for each in extensions if sys.platform != "win32" else []:
        # GCC would spend more time on this warning than on compiling.
        each.extra_compile_args = [*each.extra_compile_args, "-Wno-misleading-indentation"]
    return extensions


def preloaded() -> list[Extension]:
    """Libraries to preload, not to import, so they have no `PyInit`."""
    folder = Path("src/samebytes/check/native")
    sources = {
        "_shim": sorted(path for path in folder.glob("*.c") if path.name != "tap.c"),
        "_tap": [folder / "exec.c", folder / "tap.c"],
    }
    return [
        Extension(
            f"samebytes.check.{name}",
            [path.as_posix() for path in paths],
            depends=[(folder / "shim.h").as_posix()],
            # As built-ins, a malloc and a memset would be merged into a call of our own calloc.
            extra_compile_args=[
                "-O2",
                "-fno-builtin",
                "-fvisibility=hidden",
                "-fno-omit-frame-pointer",
            ],
            libraries=["dl", "pthread"],
        )
        for name, paths in sources.items()
    ]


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


extensions = [layout_search(), *preloaded()] if sys.platform == "linux" else [layout_search()]
setup(ext_modules=extensions + (compiled_core() if "bdist_wheel" in sys.argv else []))
