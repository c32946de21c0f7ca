"""Which thread holds which element, from Triton's own linear layouts."""

import sys
from functools import lru_cache
from typing import Any

from triton._C import libtriton

from samebytes.mlir import triton_modules
from samebytes.races.tiles.description import Basis, Spread
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.ops import element_of, shape_of


class UnknownLayoutError(Exception):
    pass


def spread_of(type: str, kernel: Ttgir) -> Spread:
    """The threads of a cluster's blocks count as those of one."""
    if not type.startswith("tensor<"):
        threads = kernel.blocks * kernel.warps * kernel.warp_size
        return Spread(0, (), ((),) * _bits(threads))
    return _asked(type.replace(element_of(type), "i32", 1), kernel.module.root.signature.attributes)


def undivided(shape: tuple[int, ...]) -> Spread:
    """That of a tile which one thread has all of."""
    bases = [
        tuple(1 << bit if each == axis else 0 for each in range(len(shape)))
        for axis, extent in enumerate(shape)
        for bit in range(_bits(extent))
    ]
    return Spread(len(shape), tuple(bases), ())


@lru_cache(4096)
def _asked(type: str, module_attributes: str) -> Spread:
    """Its bindings tell a layout only of a value, so we parse a function that takes one."""
    function = f"tt.func public @f(%x: {type}) {{ tt.return }}"
    text, shape = f"module attributes {module_attributes} {{ {function} }}", shape_of(type)
    context = triton_modules.new_context(libtriton)
    builder = libtriton.gluon_ir.GluonOpBuilder(context)
    try:
        module = triton_modules.parse(text.encode(), context)
        layout = builder.get_gluon_layout_from_tensor(module.get_function("f").args(0))
        linear = builder.to_linear_layout(layout._to_ir(builder), list(shape))
    except (RuntimeError, ValueError):
        raise UnknownLayoutError from None
    _keep_modules_beside(layout.__class__)
    registers = _bases(linear.reg_bases)
    threads = _bases([*linear.lane_bases, *linear.warp_bases, *linear.block_bases])
    moving = [each for each in registers + threads if any(each)]
    if sorted(moving) != sorted(undivided(shape).registers):
        raise UnknownLayoutError  # It is swizzled, which none of Triton's own choices is.
    return Spread(len(shape), registers, threads)


def _keep_modules_beside(layout_class: Any) -> None:
    """Triton's bindings never let go of that class, and would complain at exit of all that its
    methods reach. Python empties those modules that outlive the others."""
    modules = list(sys.modules.items())
    layout_class._modules = [each for name, each in modules if name.startswith("triton")]


def _bases(listed: Any) -> tuple[Basis, ...]:
    return tuple(map(tuple, listed))


def _bits(count: int) -> int:
    return (count - 1).bit_length()
