"""Adding to a kernel's TTIR the barriers that a report would advise."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from triton._C import libtriton

from samebytes.ir import walk
from samebytes.ir.building import insert_before, new_op
from samebytes.ir.cloning import clone_module
from samebytes.ir.core import Module, Operation
from samebytes.mlir import triton_modules
from samebytes.mlir.writer import generic_text
from samebytes.triton.examination import Examination, module_of
from samebytes.triton.ttgir.locations import numbered

_ALL_SPACES = "{addrSpace = 31 : i32}"  # As `tl.debug_barrier` has it.


def add_barriers(to_ttgir: Callable[[Any], Any], module: Module) -> None:
    """One may keep a loop from being pipelined, or mend a later race too. So each round adds only
    those whose races no other of them comes near, and then the kernel is compiled again."""
    mended: set[Operation] = set()
    while True:
        ops = walk.in_order(module.root)
        ttir = _numbered(module)
        ttgir = to_ttgir(_parsed(ttir))
        examination = Examination(module_of(str(ttgir)), partial(clone_module, ttir))
        findings, chosen = examination.findings(), list[int]()
        for pair in examination.mended_before:
            frames = [examination.ttgir.frames(each) for each in pair]
            first, second = [each[0].line if each else 0 for each in frames]
            is_clear = not chosen or max(chosen) <= first < second
            if second and ops[second] not in mended and is_clear:
                chosen.append(second)
        if not chosen:
            break
        mended.update(ops[each] for each in chosen)
        barriers = {ops[each]: [_barrier(module, ops[each])] for each in chosen}
        insert_before(walk.all_blocks(module.root), barriers)
    if findings.shown:
        name, summary = examination.ttgir.name, findings.shown[0].summary
        message = f"{name} has {summary} that no barrier mends; `samebytes races` shows it"
        warnings.warn(message, stacklevel=1)


def _numbered(module: Module) -> Module:
    """The author's lines have no say, as they are in no key."""
    copy = clone_module(module)
    for number, op in enumerate(walk.in_order(copy.root)):
        op.location = numbered(number)
    return copy


def _parsed(module: Module) -> Any:
    text = generic_text(module, locations=True)
    return triton_modules.parse(text.encode(), triton_modules.new_context(libtriton))


def _barrier(module: Module, before: Operation) -> Operation:
    barrier = new_op(module.signatures, "ttg.barrier", _ALL_SPACES, [])
    barrier.location = before.location
    return barrier
