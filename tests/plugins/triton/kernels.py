"""Triton kernels as text, so that they can be edited, and compiling them with no GPU."""

import re
import runpy
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

HOPPER = GPUTarget("cuda", 90, 32)
RADEON = GPUTarget("hip", "gfx942", 64)

HEAD = "import triton\nimport triton.language as tl\n\n@triton.jit\n"

PRODUCTS = (
    HEAD
    + """def kernel(a, b, c, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(a + at, mask=at < n) * tl.load(b + at, mask=at < n)
    y = tl.load(a + n + at) * tl.load(b + n + at)
    tl.store(c + at, x + y)
"""
)

MOMENTS = (
    HEAD
    + """def kernel(a, b, c, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        x = tl.load(a + start + at, mask=start + at < n, other=0.0)
        total += x
        squares += x * x
    tl.store(b, tl.sum(total, 0) / n)
    tl.store(c, tl.sum(squares, 0) - n)
"""
)

MATMUL = (
    HEAD
    + """def kernel(a, b, c, n, BLOCK: tl.constexpr):
    rows = tl.arange(0, BLOCK)[:, None] * n
    columns = tl.arange(0, BLOCK)[None, :]
    left = a + rows + columns
    right = b + rows + columns
    total = tl.zeros([BLOCK, BLOCK], tl.float32)
    for _ in range(0, n, BLOCK):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += BLOCK
        right += BLOCK * n
    tl.store(c + rows + columns, total)
"""
)

SIGNATURE = {"a": "*fp32", "b": "*fp32", "c": "*fp32", "n": "i32", "BLOCK": "constexpr"}

_numbers = count()


def loaded(source, folder, name="kernel"):
    """Triton reads a kernel's source from its file."""
    (path := Path(folder, f"source{next(_numbers)}.py")).write_text(source)
    return runpy.run_path(str(path))[name]


def compiled(source, folder, target=HOPPER, block=32, **options):
    kernel = ASTSource(loaded(source, folder), SIGNATURE, {"BLOCK": block})
    return triton.compile(kernel, target=target, options=options)


def machine_code(kernel):
    """Without its table of lines."""
    if "amdgcn" in kernel.asm:
        return re.findall(r"(?m)^\t([a-z][^;\n]*?) *(?:;|$)", kernel.asm["amdgcn"])
    with tempfile.NamedTemporaryFile() as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-sass", file.name]
        environment = {"NVDISASM_PATH": str(Path(triton.knobs.nvidia.nvdisasm.path).parent)}
        return subprocess.run(command, capture_output=True, check=True, env=environment).stdout


def front_end(kernel):
    """What Triton made of its source before any pass, without names and lines."""
    text = re.sub(
        r"(?m) loc\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|^#loc.*", "", kernel.asm["source"]
    )
    numbers = {}
    return re.sub(
        r"%\w+", lambda name: f"%{numbers.setdefault(name[0], len(numbers))}", text
    ).strip()
