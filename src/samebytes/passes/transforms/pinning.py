"""Giving ops, for the length of a pass, the effects that keep them apart."""

from collections.abc import Iterator

from samebytes.analysis.distinctions import NO_DISTINCTIONS, Distinctions, distinctions_of
from samebytes.ir import walk
from samebytes.ir.core import Module
from samebytes.ir.signature import NOT_INFERRED, Signature


def while_pinned(module: Module) -> Iterator[None]:
    """Run the body of the loop with the module's distinctions kept, and again if that has removed
    the reason for one. Afterwards every op has the effects of its facts again."""
    distinctions = distinctions_of(module)
    while distinctions != NO_DISTINCTIONS:
        _pin(module, distinctions)
        yield
        _unpin(module)
        kept, distinctions = distinctions, distinctions_of(module)
        if distinctions == kept:
            return
    yield
    _unpin(module)


def _pin(module: Module, distinctions: Distinctions) -> None:
    pins: dict[Signature, Signature] = {}
    for old in list(module.signatures.all):
        if effects := distinctions.effects_of(old):
            pins[old] = module.signatures.with_inferred(old, old.effects | effects)
    for op in walk.all_ops(module.root):
        op.signature = pins.get(op.signature, op.signature)


def _unpin(module: Module) -> None:
    signatures = module.signatures
    if any(each.inferred != NOT_INFERRED for each in signatures.all):
        for op in walk.all_ops(module.root):
            if op.signature.inferred != NOT_INFERRED:
                op.signature = signatures.with_inferred(op.signature, NOT_INFERRED)
