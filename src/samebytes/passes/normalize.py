"""The normal form."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from samebytes.analysis.symbol_uses import has_symbols_to_settle
from samebytes.ir.core import Module
from samebytes.ir.walk import Unit, units
from samebytes.passes.base import Pass, option
from samebytes.passes.transforms.call_graph import CallGraphReducer
from samebytes.passes.transforms.dead_code import remove_dead_resources
from samebytes.passes.transforms.entry_points import prune_interfaces, sort_execution_modes
from samebytes.passes.transforms.private_symbols import SymbolNames, live_symbols
from samebytes.passes.transforms.respelling import Respeller
from samebytes.passes.transforms.simplification import Simplifier
from samebytes.spirv.functions import functions_as_symbols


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
        respeller = Respeller(module)
        simplifier = Simplifier(module.signatures, self.verify)
        reducer, names = CallGraphReducer(module, simplifier), SymbolNames(module)
        with functions_as_symbols(module) as shader:
            if has_symbols_to_settle(module):
                for unit in units(module.root):
                    respeller.run(unit)
                symbols = reducer.run()
                if shader is None:
                    names.label(symbols)
            if shader is not None:
                sort_execution_modes(shader)
                simplifier.run(Unit(shader), self.schedule, partial(_label_shader, module, names))
            for unit in units(module.root) if shader is None else []:
                respeller.run(unit)
                simplifier.run(unit, self.schedule)
            names.finish()
        remove_dead_resources(module)
        return {
            "dead ops": simplifier.dead,
            "duplicate ops": simplifier.duplicates,
            "inlined calls": reducer.inlined,
            "merged symbols": reducer.merged,
        }


def _label_shader(module: Module, names: SymbolNames, shader: Unit) -> bool:
    """Its functions share its variables, so they are labelled between its rounds."""
    return prune_interfaces(shader, module.signatures) or names.label(live_symbols(module))
