"""Compiling a kernel's body with no GPU, and examining it."""

from dataclasses import dataclass
from textwrap import dedent, indent

import triton
from triton.compiler import ASTSource

from tests.plugins.triton.kernels import HEAD, HOPPER, loaded

SIGNATURE = {"a": "*fp32", "b": "*fp32", "ids": "*i32", "n": "i32", "stride": "i32"}


def source_of(body, helpers=""):
    """The body's first line is line 6."""
    body = indent(dedent(body).strip(), "    ")
    return f"{HEAD}def kernel(a, b, ids, n, stride):\n{body}\n{helpers}"


def compiled(
    body, folder, target=HOPPER, helpers="", signature=SIGNATURE, is_small=True, **options
):
    """As for aligned tensors. For small ones, of under 2 GB, AMD has instructions of its own."""
    hints = [["tt.divisibility", 16]]
    hints += [["tt.pointer_range", 32]] if is_small and target.backend == "hip" else []
    attributes = {(n,): hints for n, kind in enumerate(signature.values()) if kind[0] == "*"}
    kernel = ASTSource(loaded(source_of(body, dedent(helpers)), folder), signature, {}, attributes)
    return triton.compile(kernel, target=target, options=options)


def mended(body):
    """With its barriers."""
    return body.replace("# barrier", "tl.debug_barrier()")


@dataclass
class Tensor:
    """As much of one as a launch shows."""

    start: int
    length: int = 1 << 16

    def data_ptr(self):
        return self.start

    def numel(self):
        return self.length

    def element_size(self):
        return 4

    def stride(self):
        return (1,)

    @property
    def shape(self):
        return (self.length,)


APART = Tensor(1 << 20), Tensor(2 << 20), Tensor(3 << 20)
