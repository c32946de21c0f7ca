"""The normal form."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.core import Module
from samebytes.passes.base import Pass, option
from samebytes.passes.normal_form import normalize


@dataclass(frozen=True)
class Normalize(Pass):
    """Give all spellings of a program the same ops in the same order.

    Small helpers are inlined, a shader's local variables become values, dead code goes, duplicates
    merge, commutative operands and carried values are sorted, and every op without effects is
    placed from its operands and uses alone. Effects keep their order, and an op that may trap or
    read stays in its block and on its side of any op that may not return. Ties go to the text of an
    op's name, attributes and types, never to the name or position of a value or a private symbol.
    O(n log n) a round, and nearly always a few.
    """

    name: ClassVar[str] = "normalize"
    summary: ClassVar[str] = "the normal form: all of the above, and a canonical order of ops"

    schedule: bool = option(True, "place ops for few registers; `hash` does without")
    verify: bool = option(False, "prove that the order respects dominance, memory and guards")

    def run(self, module: Module) -> dict[str, int]:
        return normalize(module, self.schedule, self.verify)
