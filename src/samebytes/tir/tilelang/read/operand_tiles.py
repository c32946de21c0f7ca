"""Where the operand of a tensor-core instruction lies in shared memory.

It is made of *atoms* of eight rows, in the canonical layouts of PTX's matrix descriptors.
"""

import re
from dataclasses import dataclass
from typing import Any

from samebytes.races.footprints import Repeats
from samebytes.tir.tilelang.read.nodes import constant_of

_UNIT = 16
_DEPTH_BYTES = 32  # Along K, for one dense instruction.
_ROW_BYTES = {  # By the descriptor's layout type, and where that is among the arguments.
    "initialize_wgmma_descriptor": ({0: 16, 1: 128, 2: 64, 3: 32}, 2, 3),
    "initialize_tcgen05_descriptor": ({0: 16, 2: 128, 4: 64, 6: 32}, 6, 2),
}


@dataclass(frozen=True)
class Descriptor:
    """In bytes."""

    row_bytes: int
    leading: int
    stride: int

    @staticmethod
    def of(name: str, arguments: list[Any]) -> "Descriptor | None":
        widths, layout, offsets = _ROW_BYTES[name]
        kind, leading, stride = (
            constant_of(arguments[at]) for at in (layout, offsets, offsets + 1)
        )
        if kind is None or kind not in widths or leading is None or stride is None:
            return None
        return Descriptor(widths[kind], leading * _UNIT, stride * _UNIT)


@dataclass(frozen=True)
class _Operand:
    """It has `rows` along M or N, and `depth` elements along K, which take `depth_bytes`."""

    rows: int
    depth: int
    depth_bytes: int
    is_k_major: bool


def tile_of(name: str, arguments: list[Any], descriptor: Descriptor, is_b: bool) -> Repeats | None:
    """From its first atom to the others. None for an instruction that we do not know."""
    operand = (_of_wgmma if "wgmma" in name else _of_tcgen05)(name, arguments, is_b)
    if operand is None:
        return None
    width, leading, stride = descriptor.row_bytes, descriptor.leading, descriptor.stride
    if operand.is_k_major:
        if width > _UNIT and operand.depth_bytes > width:
            return None
        return (operand.rows // 8, stride), (max(1, operand.depth_bytes // width), leading)
    across = -(-operand.rows * operand.depth_bytes // operand.depth // width)
    if width == _UNIT:
        leading, stride = stride, leading
    return (across, leading), (operand.depth // 8, stride)


def _of_wgmma(name: str, arguments: list[Any], is_b: bool) -> _Operand | None:
    """The shape comes first, and then whether each operand in shared memory is K-major."""
    if not (shape := re.fullmatch(r"m(\d+)n(\d+)k(\d+)", getattr(arguments[0], "value", ""))):
        return None
    m, n, k = map(int, shape.groups())
    major = constant_of(arguments[2 if is_b and name.endswith("_ss") else 1])
    if major is None:
        return None
    if "_sp" not in name:
        return _Operand(n if is_b else m, k, _DEPTH_BYTES, bool(major))
    if is_b:
        return _Operand(n, k, 2 * _DEPTH_BYTES, bool(major))
    return _Operand(m, k // 2, _DEPTH_BYTES, bool(major))


def _of_tcgen05(name: str, arguments: list[Any], is_b: bool) -> _Operand | None:
    """Its instruction descriptor has the shape. We know that of 16-bit and K-major operands."""
    if name not in ("ptx_tcgen05_mma_ss", "ptx_tcgen05_mma_ts"):
        return None
    if (bits := constant_of(arguments[7])) is None:
        return None
    rows = (bits >> 17 & 63) * 8 if is_b else (bits >> 24 & 31) * 16
    is_k_major = not bits >> (16 if is_b else 15) & 1
    is_known = is_k_major or "16" in getattr(arguments[0], "value", "")
    return _Operand(rows, 16, _DEPTH_BYTES, is_k_major) if is_known else None
