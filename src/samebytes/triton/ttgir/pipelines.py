"""Which trip of the author's loop an access is of, once a pipeliner has moved it.

A pipeliner copies an op in front of its loop for the first trips, or behind it for the last, and
each copy keeps the op's location. Later passes may merge two copies of loads, and remove a loop
that has too few trips left.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from samebytes.ir import walk
from samebytes.ir.core import Module, Operation
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.locations import Frame, frames_of
from samebytes.triton.ttgir.ops import LOADS, MEMORY_OPS, name_of

BEFORE, WITHIN, AFTER = "before", "within", "after"

_TOUCHES_MEMORY = re.compile(r"tt\.(?:load|store|atomic_|descriptor_)")

_ByLocation = dict[tuple[Frame, ...], list[Operation]]


@dataclass(frozen=True)
class Copy:
    """`op` stands for `model` in the trip `number` among those of its `part`. Unrolling may have
    made several copies for one trip, and this is the one of that `rank`. The loop runs it so many
    trips `ahead`."""

    op: Operation
    model: Operation
    loop: Operation
    part: str
    number: int
    rank: int
    ahead: int


def copies_in(kernel: Ttgir) -> dict[Operation, list[Copy]]:
    """Of the accesses of innermost loops."""
    by_location: _ByLocation = {}
    for op in kernel.ops:
        if name_of(op) in MEMORY_OPS and (frames := kernel.frames(op)):
            by_location.setdefault(frames, []).append(op)
    found = [each for ops in by_location.values() for each in _around_loops(kernel, ops)]
    copies: dict[Operation, list[Copy]] = {}
    for each in [*found, *_of_vanished_loops(kernel, by_location)]:
        copies.setdefault(each.op, []).append(each)
    return copies


def _around_loops(kernel: Ttgir, ops: list[Operation]) -> Iterator[Copy]:
    """`ops` have one location."""
    loops, taken = {op: kernel.loops_around(op) for op in ops}, set[Operation]()
    for loop in dict.fromkeys(each[0] for each in loops.values() if each):
        if name_of(loop) == "scf.for" and not any(loop in each[1:] for each in loops.values()):
            around = kernel.loops_around(loop)
            outside = [op for op in ops if loops[op] == around and op not in taken]
            inside = [op for op in ops if loops[op][:1] == [loop]]
            taken.update(outside)
            yield from _numbered(kernel, loop, inside, outside)


def _numbered(
    kernel: Ttgir, loop: Operation, inside: list[Operation], outside: list[Operation]
) -> Iterator[Copy]:
    before = [each for each in outside if kernel.order[each] < kernel.order[loop]]
    after = outside if not before else []
    rows = zip(*[_prefetched(kernel, loop, each) for each in inside], strict=False)
    before = max(before, [op for row in rows for op in row], key=len)
    ahead = len(before) // len(inside)
    for part, ops in (BEFORE, before), (WITHIN, inside), (AFTER, after):
        for position, op in enumerate(ops):
            number, rank = divmod(position, len(inside))
            yield Copy(op, inside[rank], loop, part, number, rank, ahead)


def _prefetched(kernel: Ttgir, loop: Operation, load: Operation) -> list[Operation]:
    """The loads whose values the first trips get in place of those of `load`, whatever their
    locations. An author may write that too, so it counts only in a loop that asks for stages."""
    if name_of(load) not in LOADS or loop.signature.attribute("tt.num_stages") in (None, "1 : i32"):
        return []
    body, value = loop.regions[0].blocks[0], load.results[0]
    carried, found = body.operations[-1].operands, list[Operation]()
    while value in carried and len(found) < len(carried):
        slot = carried.index(value)
        first = loop.operands[3 + slot].definer
        if first is None or name_of(first) not in LOADS:
            break
        found.insert(0, first)
        value = body.arguments[1 + slot]
    return found


def _of_vanished_loops(kernel: Ttgir, by_location: _ByLocation) -> Iterator[Copy]:
    """Only the TTIR tells their copies from those of two `static_range`s."""
    writes = [each for each in by_location.values() if MEMORY_OPS[name_of(each[0])].is_write]
    if all(len(each) == 1 for each in writes) or (ttir := kernel.ttir()) is None:
        return
    remaining = {kernel.frames(op) for op in kernel.ops if name_of(op) == "scf.for"}
    for loop in walk.all_ops(ttir.root):
        if name_of(loop) == "scf.for" and frames_of(loop.location, ttir.aliases) not in remaining:
            widths = Counter(_places_of_accesses(walk.ops_of(loop), ttir))
            groups = [(by_location[e], width) for e, width in widths.items() if e in by_location]
            trips = max([len(ops) // width for ops, width in groups], default=0)
            for ops, width in groups:
                is_load = not MEMORY_OPS[name_of(ops[0])].is_write
                is_merged = is_load and len(ops) == width
                for position, op in enumerate(ops * trips if is_merged else ops):
                    yield Copy(op, op, loop, BEFORE, *divmod(position, width), int(is_load))


def _places_of_accesses(ops: list[Operation], ttir: Module) -> list[tuple[Frame, ...]]:
    accesses = [each for each in ops if _TOUCHES_MEMORY.match(name_of(each))]
    return [frames_of(each.location, ttir.aliases) for each in accesses]


def is_written_before(kernel: Ttgir, store: Copy, load: Copy) -> bool | None:
    """Within one trip. None if we cannot tell."""
    places = kernel.frames(store.model), kernel.frames(load.model)
    if ttir := kernel.ttir():
        order = _places_of_accesses(walk.in_order(ttir.root), ttir)
        stores, loads = [[n for n, each in enumerate(order) if each == own] for own in places]
        if store.rank < len(stores) and load.rank < len(loads):
            return stores[store.rank] < loads[load.rank]
    if store.rank != load.rank:
        return None
    source = kernel.place(store.model).source
    for ours, theirs in zip(places[0][::-1], places[1][::-1], strict=False):
        if ours.line < theirs.line:  # Its operands may be on later lines.
            return None if source.count("(") > source.count(")") else True
        if ours != theirs:
            return None if ";" in source else False
    return False


def may_be_pipelined(kernel: Ttgir, loads: list[Operation]) -> bool:
    """Whether a loop has vanished, or hands on what one of these has loaded to a later trip."""
    for load in loads:
        if kernel.loops_around(load):
            users = [
                name_of(each) for value in load.results for each in kernel.users.get(value, [])
            ]
            if name_of(load) not in LOADS or "scf.yield" in users or "ttg.local_store" in users:
                return True
    ttir = kernel.ttir()
    loops = [op for op in walk.all_ops(ttir.root) if name_of(op) == "scf.for"] if ttir else []
    return len(loops) > sum(name_of(op) == "scf.for" for op in kernel.ops)
