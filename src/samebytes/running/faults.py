"""What a kernel that checks itself has reported."""

from dataclasses import dataclass
from math import prod

import numpy as np

from samebytes.errors import InputError
from samebytes.lowering import Compiled
from samebytes.lowering.emit.sanitizer import CUT_SHORT, FIRST_CHECK, OVERFLOW
from samebytes.lowering.target.interface import Interface


@dataclass(frozen=True)
class Fault:
    message: str
    line: int = 0
    column: int = 0


def first_in(
    data: bytes, compiled: Compiled, interface: Interface, groups: list[int], device: str
) -> Fault | None:
    """Of the lowest thread that has one. Raises `InputError` if the fault is the device's."""
    words = np.frombuffer(data, "<u4")
    if words[CUT_SHORT]:
        raise InputError(
            f"{device} ended a loop of '{interface.name}' early, as older versions of lavapipe do "
            "after 65,535 trips; use a newer Mesa or another device"
        )
    complements = words[FIRST_CHECK:]
    if not complements.any():
        return None
    check = int(complements.argmax())
    who = _thread(~int(complements[check]) & 0xFFFFFFFF, groups, interface.workgroup_size)
    finding, line, column = compiled.checks[check]
    if finding == OVERFLOW:
        return Fault(f"an index of '{interface.name}' needs over 32 bits, in {who}", line, column)
    return Fault(f"an access of '{interface.name}' is out of bounds, in {who}", line, column)


def _thread(number: int, groups: list[int], size: list[int]) -> str:
    extents = [count * threads for count, threads in zip(groups, size, strict=True)]
    if prod(extents) >> 32:
        return "one of more threads than can be numbered"
    ids = [int(each) for each in np.unravel_index(number, extents, order="F")]
    group, thread = zip(*map(divmod, ids, size), strict=True)
    return f"thread {thread} of workgroup {group}"
