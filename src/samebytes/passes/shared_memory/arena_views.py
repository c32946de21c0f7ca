"""Making the buffers of an MLIR kernel views of one arena."""

from samebytes.analysis.shared_memory.kernel_buffers import live_buffers
from samebytes.analysis.shared_memory.liveness import Liveness
from samebytes.analysis.shared_memory.well_formed import check_forms
from samebytes.analysis.simt.kernels import (
    ATTRIBUTION_ATTRIBUTES,
    ATTRIBUTION_COUNT,
    Kernel,
    kernels,
)
from samebytes.ir import syntax
from samebytes.ir.building import new_op
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.memory.sharing import Arena, choose_arenas


def merge_buffers(module: Module, steps: int) -> list[Arena]:
    arenas = []
    for kernel in kernels(module):
        if len(kernel.buffers) > 1:
            check_forms(module, kernel)
            liveness = Liveness(kernel)
            for arena in choose_arenas(live_buffers(kernel, liveness), steps):
                _replace_with_views(kernel, liveness, arena, module.signatures)
                arenas.append(arena)
    return arenas


def _replace_with_views(
    kernel: Kernel, liveness: Liveness, arena: Arena, signatures: Signatures
) -> None:
    """The arena is an attribution if one of its buffers was, and else allocated like the first."""
    members = list(arena.buffers)
    values = [kernel.buffers[number].value for number in members]
    frees = [op for number in members for op in liveness.uses.deallocations.get(number, [])]
    gone = {*frees, *[value.definer for value in values]}
    space = kernel.buffers[members[0]].space
    arena_type = f"memref<{arena.layout.height}xi8{', ' if space else ''}{space}>"
    alignment = f"{max([each.alignment for each in arena.buffers.values()])} : i64"

    def make(name: str, stated: str, operands: list[Value], *result_types: str) -> Operation:
        properties, others = (stated, "") if kernel.has_properties else ("", stated)
        return new_op(
            signatures, name, properties, operands, result_types, others, kernel.op.position
        )

    prologue, first = [], values[0].definer
    if first is None:
        base = Value(arena_type)
        _replace_attributions(kernel, members, base, alignment, signatures)
    else:
        # Like `first`, it has no operands, and each version spells that in its own way.
        stated = syntax.dictionary(first.signature.entries() | {"alignment": alignment})
        prologue.append(make(first.signature.name, stated, [], arena_type))
        base = prologue[0].results[0]
    for value, offset in zip(values, arena.layout.offsets, strict=True):
        shift = make("arith.constant", f"{{value = {offset} : index}}", [], "index")
        view = make("memref.view", "", [base, shift.results[0]], value.type)
        view.results, value.definer = [value], view  # So every use now names the view.
        prologue += [shift, view]

    for block in kernel.unit.blocks:
        block.operations = [op for op in block.operations if op not in gone]
    kernel.entry.operations[:0] = prologue
    if frees and first is not None and first.signature.name == "memref.alloc":
        for block in kernel.op.regions[0].blocks:
            if not block.successors():
                block.operations.insert(-1, make("memref.dealloc", "", [base]))


def _replace_attributions(
    kernel: Kernel, members: list[int], base: Value, alignment: str, signatures: Signatures
) -> None:
    kept = [number for number in range(kernel.attributions) if number not in members]
    start, op = kernel.first_attribution, kernel.op
    values = [base, *[kernel.buffers[number].value for number in kept]]
    kernel.entry.arguments[start : start + kernel.attributions] = values
    if kernel.can_state_alignment():
        stated = kernel.attribution_attributes()
        listed = ", ".join([f"{{llvm.align = {alignment}}}", *[stated[number] for number in kept]])
        op.signature = signatures.with_attribute(
            op.signature, ATTRIBUTION_ATTRIBUTES, f"[{listed}]"
        )
    op.signature = signatures.with_attribute(
        op.signature, ATTRIBUTION_COUNT, f"{len(values)} : i64"
    )
