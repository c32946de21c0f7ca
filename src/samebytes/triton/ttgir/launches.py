"""What one launch shows of a kernel's arguments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Launch:
    """Arguments go by their names in the IR. `numbers` has the integers. `pointers` has for each
    tensor the lowest one that it overlaps, or itself, and how many bytes later it starts."""

    numbers: Mapping[str, int] = field(default_factory=dict)
    pointers: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    grid: tuple[int, ...] | None = None

    @staticmethod
    def of(arguments: Mapping[str, Any], grid: Sequence[int] | None) -> "Launch":
        leaves = dict(leaf for name, each in arguments.items() for leaf in _leaves(name, each))
        numbers = {name: int(each) for name, each in leaves.items() if isinstance(each, int)}
        spans = {name: _span(each) for name, each in leaves.items() if hasattr(each, "data_ptr")}
        pointers, lowest, end = {}, "", 0
        for name in sorted(spans, key=spans.__getitem__):
            if spans[name][0] >= end:
                lowest = name
            pointers[name] = lowest, spans[name][0] - spans[lowest][0]
            end = max(end, spans[name][1])
        return Launch(numbers, pointers, None if grid is None else (*map(int, grid), 1, 1)[:3])


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple | list):
        for part, each in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from _leaves(f"{name}.{part}", each)
    elif hasattr(value, "block_shape"):  # A descriptor.
        yield name, value.base
        yield from _leaves(f"{name}.shape", list(value.shape))
        yield from _leaves(f"{name}.stride", list(value.strides))
    else:
        yield name, value


def _span(tensor: Any) -> tuple[int, int]:
    """Its first byte, and the one after its last."""
    start = tensor.data_ptr()
    if not hasattr(tensor, "numel"):
        tensor = getattr(tensor, "base", None)  # As `triton.reinterpret` wraps it.
    if not hasattr(tensor, "numel") or not tensor.numel():
        return start, start
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return start, start + (last + 1) * tensor.element_size()
