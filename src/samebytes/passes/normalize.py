"""The normal form."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.core import Module
from samebytes.passes.base import Pass, option
from samebytes.passes.normal_form import normalize


@dataclass(frozen=True)
class Normalize(Pass):
    """Give all spellings of a program the same ops.

    Small helpers are inlined, a shader's local variables become values, dead code and later
    duplicates go, and commutative operands and carried values are sorted. Each op keeps its block
    and its order. With `any_order`, an op without effects is placed from its operands and uses
    alone, though one that may trap or read stays in its block and on its side of any op that may
    not return. Ties go to the text of an op's name, attributes and types, never to the name of a
    value or a private symbol. O(n log n) a round, and nearly always a few.
    """

    name: ClassVar[str] = "normalize"
    summary: ClassVar[str] = "the normal form: all of the above, and one way to write the rest"

    any_order: bool = option(False, "also give independent ops one order")
    schedule: bool = option(True, "with any-order, place ops for few registers")
    verify: bool = option(False, "with any-order, prove that the new order is safe")

    def run(self, module: Module) -> dict[str, int]:
        return normalize(module, self.any_order, self.schedule, self.verify)
