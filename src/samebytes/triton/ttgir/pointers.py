"""Which of a kernel's arguments a pointer may have come from."""

from samebytes.ir.core import Operation, Value
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.ops import (
    CONVERSIONS,
    MEMORY_OPS,
    hides_accesses,
    is_within_a_thread,
    name_of,
    points_somewhere,
)

Root = Value | None  # None for a pointer that was made from data, and so may point anywhere.


class Pointers:
    def __init__(self, kernel: Ttgir) -> None:
        self._kernel = kernel
        self._roots: dict[Value, list[Root]] = {}

    def roots(self, pointer: Value) -> list[Root]:
        if pointer not in self._roots:
            found: dict[Root, None] = {}
            reached = [pointer]
            seen = {pointer}
            for value in reached:  # Grows as it is read.
                if value in self._roots:
                    found |= dict.fromkeys(self._roots[value])
                elif sources := self._sources(value):
                    reached += [each for each in sources if each not in seen]
                    seen.update(sources)
                elif not (value.definer and name_of(value.definer) == "ub.poison"):
                    found[value if value in self._kernel.arguments else None] = None
            self._roots[pointer] = list(found) or [None]
        return self._roots[pointer]

    def touched_by(self, op: Operation) -> list[Root]:
        """An op that we do not know may also take an integer for an address."""
        if memory := MEMORY_OPS.get(name_of(op)):
            return self.roots(op.operands[memory.pointer])
        pointers = [] if hides_accesses(op) else filter(points_somewhere, op.operands)
        return list(dict.fromkeys(r for each in pointers for r in self.roots(each))) or [None]

    def creation_of(self, descriptor: Value) -> Operation | None:
        """The one op that fills a descriptor which is made on the device."""
        definer = descriptor.definer
        if definer is None or name_of(definer) != "ttng.reinterpret_tensor_descriptor":
            return None
        users = self._kernel.users[definer.operands[0]]
        found = [each for each in users if name_of(each) == "ttng.tensormap_create"]
        return found[0] if len(found) == 1 else None

    def _sources(self, value: Value) -> list[Value]:
        if value in self._kernel.sources:
            return self._kernel.sources[value]
        if creation := self.creation_of(value):
            return [creation.operands[1]]
        op = value.definer
        if op is None or not (is_within_a_thread(op) or name_of(op) in CONVERSIONS):
            return []
        return list(filter(points_somewhere, op.operands))
