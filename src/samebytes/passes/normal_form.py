"""The outline of `normalize`. The default commands call it, and so need not import what a pass with
options does."""

from functools import partial

from samebytes.analysis.distinctions import NO_DISTINCTIONS, distinctions_of
from samebytes.analysis.symbol_uses import has_symbols_to_settle
from samebytes.ir.core import Module, Operation
from samebytes.ir.walk import Unit, units
from samebytes.passes.shaders.interfaces import prune_interfaces, sort_execution_modes
from samebytes.passes.transforms.arrangement import Arrangement
from samebytes.passes.transforms.call_graph import CallGraphReducer
from samebytes.passes.transforms.dead_code import remove_dead_resources
from samebytes.passes.transforms.pinning import while_pinned
from samebytes.passes.transforms.private_symbols import SymbolNames, live_symbols
from samebytes.passes.transforms.respelling import Respeller
from samebytes.passes.transforms.simplification import Simplifier
from samebytes.spirv.functions import functions_as_symbols

__all__ = ["Arrangement", "UnitNormalizer", "normalize"]


class UnitNormalizer:
    """All that `normalize` does to a unit whose calls and symbols are settled."""

    def __init__(self, module: Module, arrangement: Arrangement) -> None:
        self.respeller = Respeller(module)
        self.simplifier = Simplifier(module.signatures, arrangement)

    def run(self, root: Operation) -> None:
        """On `root` and the units inside it."""
        for unit in units(root):
            self.respeller.run(unit)
            self.simplifier.finish(unit)


def normalize(
    module: Module, any_order: bool = False, schedule: bool = True, verify: bool = False
) -> dict[str, int]:
    normalizer = UnitNormalizer(module, Arrangement(any_order, schedule, verify))
    simplifier = normalizer.simplifier
    reducer = CallGraphReducer(module, simplifier)
    if distinctions_of(module) != NO_DISTINCTIONS:
        live_symbols(module)  # A dead one must keep nothing apart.
    for _ in while_pinned(module):
        _normalize(module, normalizer, reducer)
    remove_dead_resources(module)
    return {
        "dead ops": simplifier.dead,
        "duplicate ops": simplifier.duplicates,
        "inlined calls": reducer.inlined,
        "merged symbols": reducer.merged,
    }


def _normalize(module: Module, normalizer: UnitNormalizer, reducer: CallGraphReducer) -> None:
    simplifier = normalizer.simplifier
    names = SymbolNames(module, simplifier.arrangement.any_order)
    with functions_as_symbols(module) as shader:
        if has_symbols_to_settle(module):
            for unit in units(module.root):
                normalizer.respeller.run(unit)
            symbols = reducer.run()
            if shader is None:
                names.label(symbols)
        if shader is not None:
            sort_execution_modes(shader)
            simplifier.finish(Unit(shader), partial(_label_shader, module, names))
        else:
            normalizer.run(module.root)
        names.finish()


def _label_shader(module: Module, names: SymbolNames, shader: Unit) -> bool:
    """Its functions share its variables, so they are labelled between its rounds."""
    return prune_interfaces(shader, module.signatures) or names.label(live_symbols(module))
