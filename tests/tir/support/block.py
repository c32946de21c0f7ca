"""Running one block of 128 threads of a CUDA kernel on the CPU."""

import ctypes
import re
import tempfile
from functools import cache
from pathlib import Path

from tests.support import tools

_HERE = Path(__file__).parent
_WATCHING = """-fsanitize=kernel-address --param=asan-instrumentation-with-call-threshold=0
    --param=asan-stack=0 --param=asan-globals=0""".split()


def compiled(cuda, folder):
    """`run(source, out, count, backwards)`, for a kernel whose parameters have those names."""
    return _library(cuda, folder, []).run


def watched(cuda, folder):
    """`touches(offset, *arguments of run)`: each touch of that byte of dynamic shared memory, as
    the number of barriers before it, the thread, and whether it is a write."""
    library, log = _library(cuda, folder, _WATCHING), (ctypes.c_int * 3 * 4096)()

    def touches(offset, *arguments):
        library.watch(offset, log)
        library.run(*arguments)
        return [tuple(each) for each in log[: library.watch(-1, log)]]

    return touches


def _library(cuda, folder, flags):
    folder.mkdir()
    cuda = cuda[cuda.index('extern "C" __global__') :]
    dynamic = r"extern __shared__ .*?(\w+) (\w+)\[\];"
    cuda = re.sub(dynamic, r"\1 *\2 = (\1 *)dynamic_shared_memory;", cuda)
    cuda = re.sub(r"__shared__ (alignas\(\d+\))?", "static ", cuda)
    name, parameters = re.search(r"(\w+_kernel)\((.*)\)", cuda).groups()
    arguments = ", ".join(re.findall(r"\b(source|out|count)", parameters))
    launch = f"void launch(float *source, float *out, int count) {{ {name}({arguments}); }}"
    (folder / "kernel.cpp").write_text(f'#include "block.h"\n{cuda}\n{launch}\n')
    (folder / "block.o").write_bytes(_runtime())
    sources = folder / "kernel.cpp", folder / "block.o"
    _compile(*flags, "-shared", "-Wl,-Bsymbolic", *sources, "-o", folder / "kernel.so")
    return ctypes.CDLL(str(folder / "kernel.so"))


@cache
def _runtime():
    with tempfile.TemporaryDirectory() as folder:
        _compile("-O1", "-c", _HERE / "block.cpp", "-o", built := Path(folder, "block.o"))
        return built.read_bytes()


def _compile(*arguments):
    tools.output_of(tools.require("c++"), "-std=c++17", "-fPIC", f"-I{_HERE}", *arguments)
