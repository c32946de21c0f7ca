"""From NumPy arrays and numbers to buffers and push constants, and back."""

import sys
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from samebytes.errors import InputError
from samebytes.ir.types import element, element_size
from samebytes.lowering.target.memref_types import ranked_memref, static_layout, static_sizes
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, is_float, shape_of, width

Array: TypeAlias = NDArray[Any]


class Buffer:
    """An array as a memref of `type`. `numbers` are its sizes, offset and strides, by the names
    that push constants have. A stride that is left open is the least that keeps rows apart."""

    def __init__(self, given: object, type: str) -> None:
        stated, sizes = ranked_memref(type).element, static_sizes(type)
        if not isinstance(given, np.ndarray):
            raise InputError("it must be an array")
        lanes, rank = shape_of(stated), len(sizes)
        wanted = [*sizes, *lanes]
        if given.ndim != len(wanted) or any(
            a not in (None, b) for a, b in zip(wanted, given.shape, strict=True)
        ):
            raise InputError(f"its shape is {given.shape}")
        self._dtype, self._shape = given.dtype, given.shape
        held = _held(given, element(stated))
        self._held = held.dtype
        offset, *strides = static_layout(type) or [0, *[None] * rank]
        self._offset, steps, span = offset or 0, [0] * rank, 1
        for axis in sorted(range(rank), key=lambda n: (strides[n] is None, -n)):
            steps[axis] = span if (stride := strides[axis]) is None else stride
            span += abs(steps[axis]) * max(0, given.shape[axis] - 1)
        self.numbers = {"offset": self._offset}
        self.numbers |= {f"size {axis}": given.shape[axis] for axis in range(rank)}
        self.numbers |= {f"stride {axis}": step for axis, step in enumerate(steps)}
        self._item = element_size(stated.replace("index", INT)) or 1
        row = self._item // prod(lanes[:-1])
        inner = [row * prod(lanes[n + 1 : -1]) for n in range(len(lanes) - 1)] + [held.itemsize]
        self._strides = [each * self._item for each in steps] + inner[: len(lanes)]
        self.size = (self._offset + span) * self._item
        self._contents = held

    def to_bytes(self) -> bytes:
        data = bytearray(self.size)
        self._view_of(data)[...] = self._contents
        return bytes(data)

    def array_in(self, data: bytes) -> Array:
        """Of the type and shape that were given."""
        held = self._view_of(data).copy()
        return (
            held.view(self._dtype)
            if self._dtype.kind == "V"
            else held.astype(self._dtype, copy=False)
        )

    def _view_of(self, data: bytes | bytearray) -> Array:
        try:
            return np.ndarray(
                self._shape, self._held, data, self._offset * self._item, self._strides
            )
        except ValueError:
            raise InputError("its layout reaches before the start of its buffer") from None


def blank_array(sizes: list[int], stated: str) -> Array:
    """One that a memref with elements of the type `stated` takes."""
    scalar = element(stated)
    special = {BOOL: "?", BFLOAT: "<u2", "index": "<i8"}
    dtype = special.get(scalar) or f"<{scalar[0].replace('s', 'i')}{element_size(scalar)}"
    return np.zeros([*sizes, *shape_of(stated)], dtype)


def _held(array: Array, scalar: str) -> Array:
    """As the device has it. MLIR's integers have no sign, so either will do."""
    kind, size = array.dtype.kind, array.dtype.itemsize
    if scalar == "index" and kind in "iu" and size >= 4:  # Or a result might not fit.
        if array.size and not -(1 << 31) <= int(array.min()) <= int(array.max()) < 1 << 31:
            raise InputError("it has a number that does not fit in a 32-bit index")
        return array.astype("<i4")
    if scalar == BFLOAT and size == 2 and kind == "V" and not array.dtype.names:
        return array.view("<u2")
    kinds, name = _dtypes(scalar)
    if kind not in kinds or size != element_size(scalar):
        raise InputError(f"its dtype is {array.dtype}, and must be {name}")
    return array.astype(array.dtype.newbyteorder("<"), copy=False)


def _dtypes(scalar: str) -> tuple[str, str]:
    if scalar in (BOOL, BFLOAT, "index"):
        return {BOOL: ("b", "bool"), BFLOAT: ("u", "bfloat16, or its bits as uint16")}.get(
            scalar, ("", "an integer of 32 or 64 bits")
        )
    if scalar.startswith("complex<"):
        raise InputError("Vulkan has no complex numbers")
    bits = width(scalar)
    return ("f", f"float{bits}") if is_float(scalar) else ("iu", f"int{bits} or uint{bits}")


def constant_bytes(given: object, stated: str, pushed: str) -> bytes:
    """A number, or the few of a vector. `stated` is its type in the kernel."""
    array, scalar = np.asarray(given), element(stated)
    if scalar == BFLOAT and array.dtype.kind == "V":
        array = np.asarray(_held(array, BFLOAT).astype("<u4") << np.uint32(16)).view("<f4")
    elif is_float(scalar) and isinstance(given, int) and abs(given) <= sys.float_info.max:
        array = np.asarray(float(given))  # NumPy has no integer of over 64 bits.
    if array.shape != shape_of(stated) or array.dtype.kind not in "biuf":
        raise InputError(f"it must be {'an array' if shape_of(stated) else 'a number'} that fits")
    size = width(pushed) // 8
    if is_float(scalar):
        with np.errstate(over="ignore"):
            held = array.astype(f"<f{size}")
        if np.any(np.isinf(held) & np.isfinite(array)):
            raise InputError(f"{given} does not fit")
        return held.tobytes()
    if array.dtype.kind == "f":
        raise InputError(f"it must be an integer, unlike {given}")
    top = {BOOL: 2, "index": 1 << 31}.get(scalar, 1 << 8 * size)
    least, numbers = (
        0 if scalar == BOOL else -(1 << 8 * size - 1),
        [int(each) for each in array.flat],
    )
    if not all(least <= each < top for each in numbers):
        raise InputError(f"{given} does not fit")
    return b"".join([(each % (1 << 8 * size)).to_bytes(size, "little") for each in numbers])
