"""The outline of `normalize`. The default commands call it, and so need not import what a pass with
options does."""

from functools import partial

from samebytes.analysis.distinctions import NO_DISTINCTIONS, distinctions_of
from samebytes.analysis.symbol_uses import has_symbols_to_settle
from samebytes.ir.core import Module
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


def normalize(
    module: Module, any_order: bool = False, schedule: bool = True, verify: bool = False
) -> dict[str, int]:
    simplifier = Simplifier(module.signatures, Arrangement(any_order, schedule, verify))
    reducer = CallGraphReducer(module, simplifier)
    if distinctions_of(module) != NO_DISTINCTIONS:
        live_symbols(module)  # A dead one must keep nothing apart.
    for _ in while_pinned(module):
        _normalize(module, simplifier, reducer)
    remove_dead_resources(module)
    return {
        "dead ops": simplifier.dead,
        "duplicate ops": simplifier.duplicates,
        "inlined calls": reducer.inlined,
        "merged symbols": reducer.merged,
    }


def _normalize(module: Module, simplifier: Simplifier, reducer: CallGraphReducer) -> None:
    respeller, names = Respeller(module), SymbolNames(module, simplifier.arrangement.any_order)
    with functions_as_symbols(module) as shader:
        if has_symbols_to_settle(module):
            for unit in units(module.root):
                respeller.run(unit)
            symbols = reducer.run()
            if shader is None:
                names.label(symbols)
        if shader is not None:
            sort_execution_modes(shader)
            simplifier.finish(Unit(shader), partial(_label_shader, module, names))
        else:
            for unit in units(module.root):
                respeller.run(unit)
                simplifier.finish(unit)
        names.finish()


def _label_shader(module: Module, names: SymbolNames, shader: Unit) -> bool:
    """Its functions share its variables, so they are labelled between its rounds."""
    return prune_interfaces(shader, module.signatures) or names.label(live_symbols(module))
