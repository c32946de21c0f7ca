"""A host's memrefs, whose elements stay on the device."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from samebytes.errors import InputError
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element_size
from samebytes.lowering.emit.bounds import UNLIMITED, Bounds, full_bounds
from samebytes.lowering.emit.indices import Index
from samebytes.lowering.emit.strided_views import View
from samebytes.lowering.rules.memref_views import reshaped_on_the_host
from samebytes.lowering.target.memref_types import ranked_memref
from samebytes.lowering.target.value_types import INT
from samebytes.running.arguments import Array
from samebytes.running.device import Device, Resident

_OVERHANGS = "it is given a subview that reaches out of the memref that it is cut from"


@dataclass(frozen=True)
class MemRef:
    """`offset`, `strides` and `start` count elements of `item` bytes. The last is where
    `memref.reinterpret_cast` counts from. A subview has `bounds`, since it may overhang."""

    buffer: Resident
    item: int
    offset: int
    sizes: list[int]
    strides: list[int]
    start: int = 0
    bounds: Bounds | None = None

    @property
    def numbers(self) -> dict[str, int]:
        """By the names that push constants have."""
        found = {f"size {axis}": size for axis, size in enumerate(self.sizes)}
        found |= {f"stride {axis}": stride for axis, stride in enumerate(self.strides)}
        return found | {"offset": self.offset}

    def at(self, indices: list[int]) -> "MemRef":
        """One element."""
        if not all(0 <= n < size for n, size in zip(indices, self.sizes, strict=True)):
            raise InputError(f"it is out of bounds: {indices} of {self.sizes}")
        steps = [n * stride for n, stride in zip(indices, self.strides, strict=True)]
        if self.bounds is not None:
            valid = zip(
                indices, _numbers(self.bounds.firsts), _numbers(self.bounds.counts), strict=True
            )
            if self.bounds.end == 0 or not all(0 <= n - first < count for n, first, count in valid):
                raise InputError(_OVERHANGS)
        return MemRef(
            self.buffer, self.item, self.offset + sum(steps), [], [], self.start
        ).checked()

    def overhangs(self) -> bool:
        if self.bounds is None or not prod(self.sizes):
            return False
        return self.bounds.end == 0 or self.bounds.counts != self.sizes

    def checked(self) -> "MemRef":
        steps = [(n - 1) * stride for n, stride in zip(self.sizes, self.strides, strict=True)]
        lowest = self.offset + sum(each for each in steps if each < 0)
        end = self.offset + sum(each for each in steps if each > 0) + 1
        if prod(self.sizes) and not 0 <= lowest < end <= self.buffer.size // self.item:
            raise InputError("it is given a memref that reaches out of its buffer")
        if self.overhangs():
            raise InputError(_OVERHANGS)
        if self.buffer.is_freed:
            raise InputError("it is given a memref that has been freed")
        return self


def reshaped(op: Operation, source: MemRef, dynamic: list[int]) -> MemRef:
    """By the same code as in a kernel."""
    given = View(Value(""), source.offset, [*source.sizes], [*source.strides])
    given.start = source.start
    given.bounds = source.bounds or full_bounds(UNLIMITED, given.sizes)
    view = reshaped_on_the_host(op, given, dynamic)
    if (
        view.bounds is None
        and op.signature.name != "memref.reinterpret_cast"
        and source.overhangs()
    ):
        raise InputError(_OVERHANGS)  # Its new axes could not say where.
    (offset,), sizes, strides = map(_numbers, ([view.offset], view.sizes, view.strides))
    return replace(source, offset=offset, sizes=sizes, strides=strides, bounds=view.bounds)


def _numbers(indices: list[Index]) -> list[int]:
    numbers = [each for each in indices if isinstance(each, int)]
    if len(numbers) < len(indices):
        raise InputError("it needs an output shape")
    return numbers


def item_size(type: str) -> int:
    """Of an element of this memref, on the device."""
    stated = ranked_memref(type).element
    size = element_size(stated.replace("index", INT))
    if size is None or stated.startswith("complex<"):
        raise InputError(f"Vulkan has no type for the elements of {type}")
    return size


def row_major(buffer: Resident, item: int, sizes: list[int]) -> MemRef:
    return MemRef(buffer, item, 0, sizes, [prod(sizes[n + 1 :]) for n in range(len(sizes))])


def copy(device: Device, source: MemRef, target: MemRef) -> float:
    """Return the seconds that the device took."""
    if (source.sizes, source.item) != (target.sizes, target.item):
        raise InputError(f"it cannot copy the shape {source.sizes} to {target.sizes}")
    source, target = source.checked(), target.checked()
    if not prod(source.sizes):
        return 0.0
    if source.buffer is target.buffer:  # Vulkan's copies must not overlap.
        with device.allocate(prod(source.sizes) * source.item) as spare:
            between = row_major(spare, source.item, source.sizes)
            return copy(device, source, between) + copy(device, between, target)
    rank = max(_strided_rank(source), _strided_rank(target))
    starts = [_starts(each, rank) for each in (source, target)]
    length = np.full_like(starts[0], prod(source.sizes[rank:]) * source.item)
    return device.copy(source.buffer, target.buffer, np.stack([*starts, length], 1).tobytes())


def fill(device: Device, element: bytes, target: MemRef) -> float:
    rank = _strided_rank(target)
    row = element * prod(target.sizes[rank:])
    with device.allocate(len(row)) as pattern:
        device.write(pattern, row)
        dense = row_major(pattern, target.item, target.sizes)
        return copy(device, replace(dense, strides=[0] * rank + dense.strides[rank:]), target)


def contents(device: Device, source: MemRef) -> bytes:
    """In row-major order."""
    with device.allocate(prod(source.sizes) * source.item) as dense:
        copy(device, source, row_major(dense, source.item, source.sizes))
        return device.read(dense)


def _strided_rank(memref: MemRef) -> int:
    """How many axes come before those whose elements lie together."""
    rank, span = len(memref.sizes), 1
    while rank and (memref.sizes[rank - 1] == 1 or memref.strides[rank - 1] == span):
        rank -= 1
        span *= memref.sizes[rank]
    return rank


def _starts(memref: MemRef, rank: int) -> Array:
    """In bytes, for each position along its first `rank` axes."""
    starts = np.array([memref.offset], np.int64)
    for size, stride in zip(memref.sizes[:rank], memref.strides, strict=False):
        starts = np.add.outer(starts, np.arange(size, dtype=np.int64) * stride).ravel()
    return starts * memref.item
