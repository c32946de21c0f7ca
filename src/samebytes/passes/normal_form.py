"""The outline of `normalize`. The default commands call it, and so need not import what a pass with
options does, nor the work on symbols unless a program has some."""

from samebytes.analysis.distinctions import NO_DISTINCTIONS, distinctions_of
from samebytes.analysis.symbol_uses import has_symbols_to_settle
from samebytes.ir.core import Module
from samebytes.passes.transforms.arrangement import Arrangement
from samebytes.passes.transforms.dead_code import remove_dead_resources
from samebytes.passes.transforms.pinning import while_pinned
from samebytes.passes.transforms.unit_normalizer import UnitNormalizer

__all__ = ["Arrangement", "UnitNormalizer", "normalize"]


def normalize(
    module: Module, any_order: bool = False, schedule: bool = True, verify: bool = False
) -> dict[str, int]:
    normalizer = UnitNormalizer(module, Arrangement(any_order, schedule, verify))
    inlined = merged = 0
    if distinctions_of(module) != NO_DISTINCTIONS:
        from samebytes.passes.transforms.private_symbols import live_symbols

        live_symbols(module)  # A dead one must keep nothing apart.
    for _ in while_pinned(module):
        if has_symbols_to_settle(module):
            from samebytes.passes.transforms.whole_program import normalize_with_symbols

            reducer = normalize_with_symbols(module, normalizer)
            inlined, merged = inlined + reducer.inlined, merged + reducer.merged
        else:
            normalizer.run(module.root)
    remove_dead_resources(module)
    return {
        "dead ops": normalizer.simplifier.dead,
        "duplicate ops": normalizer.simplifier.duplicates,
        "inlined calls": inlined,
        "merged symbols": merged,
    }
