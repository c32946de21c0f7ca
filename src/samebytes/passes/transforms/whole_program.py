"""The normal form of a program whose symbols depend on one another."""

from functools import partial

from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.core import Module
from samebytes.ir.walk import Unit, units
from samebytes.passes.shaders.interfaces import prune_interfaces, sort_execution_modes
from samebytes.passes.transforms.call_graph import CallGraphReducer
from samebytes.passes.transforms.private_symbols import SymbolNames, live_symbols
from samebytes.passes.transforms.simplification import Change
from samebytes.passes.transforms.unit_normalizer import UnitNormalizer
from samebytes.spirv.functions import functions_as_symbols


def normalize_with_symbols(module: Module, normalizer: UnitNormalizer) -> CallGraphReducer:
    """Inline, merge and label them, and then finish each unit. What it returns has the counts."""
    simplifier = normalizer.simplifier
    names = SymbolNames(module, simplifier.arrangement.any_order)
    reducer = CallGraphReducer(module, simplifier)
    with functions_as_symbols(module) as shader:
        for unit in units(module.root):
            normalizer.respeller.run(unit)
        symbols = reducer.run()
        if shader is None:
            names.label(symbols, {})
            normalizer.run(module.root)
        else:
            sort_execution_modes(shader)
            simplifier.finish(Unit(shader), partial(_label_shader, module, names))
        names.finish()
    return reducer


def _label_shader(
    module: Module, names: SymbolNames, shader: Unit, carried: CarriedValues
) -> Change:
    """Its functions share its variables, so they are labelled between its rounds."""
    if prune_interfaces(shader, module.signatures):
        return Change.PRUNED
    has_moved = names.label(live_symbols(module), {shader.root: carried})
    return Change.MOVED if has_moved else Change.NONE
