"""Carrying out one access, and suspecting it of each fault that it may have."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from samebytes.races.block.groups import Group
from samebytes.races.block.memory import Collision, Record
from samebytes.races.block.state import State
from samebytes.races.block.suspicions import Reason, Suspicion
from samebytes.races.findings import OUT_OF_BOUNDS, UNORDERED
from samebytes.races.footprints import Footprint
from samebytes.races.terms import CONSTANT, Term

_ALIKE = Reason("two threads write one byte, and we cannot tell whether they write the same")


def carry_out(
    record: Record, state: State, group: Group, evaluate: Callable[[Term], Term]
) -> Iterator[Suspicion]:
    access, footprint = record.access, record.footprint
    if footprint and footprint.stray:
        yield out_of_bounds(record, *footprint.stray)
    for collision in state.records.collisions(record, group.clock, state.ordering):
        yield collision.suspicion(_blind_spot(collision, state))
    if access.is_write and not access.is_atomic:
        yield from _among_writers(record, evaluate)
    reads = not access.is_write or (access.is_atomic and not access.only_stores)
    if reads and (unwritten := state.contents.read(record)):
        yield unwritten
    if access.is_write:
        state.contents.write(record, is_sure=not record.doubt)
    state.records.add(record)


def out_of_bounds(record: Record, thread: int, start: int) -> Suspicion:
    buffer = record.access.buffer
    address = start if start < 0 else max(start, buffer.size or 0)
    detail = f"{buffer.name} has {buffer.size or 0:,} bytes."
    return Suspicion(OUT_OF_BOUNDS, (record.event(thread),), address, record.doubt, detail)


def _blind_spot(collision: Collision, state: State) -> Reason | None:
    """Where threads have parted, ours is but one order in which they may come to one."""
    first, second = collision.first, collision.second
    have_parted = not (first.active.all() and second.active.all())
    is_between = first.blind_spots != second.blind_spots
    return state.blind_spots[-1] if state.blind_spots and (have_parted or is_between) else None


def _among_writers(record: Record, evaluate: Callable[[Term], Term]) -> Iterator[Suspicion]:
    """Threads that store one value to one place do no harm."""
    if (footprint := record.footprint) is None:
        threads = np.flatnonzero(record.active).tolist()
        if len(threads) > 1:
            yield Collision(UNORDERED, record, record, (threads[0], threads[-1]), 0).suspicion(None)
        return
    ones, others = footprint.twins
    for term in map(evaluate, record.access.stored()) if len(ones) else []:
        differ = np.full(len(ones), not term.is_known)
        for each in term.arrays():
            values = _of_each_piece(each, footprint)
            differ |= values[ones] != values[others]
        if differ.any():
            one, other = ones[differ.argmax()], others[differ.argmax()]
            pair = int(footprint.threads[one]), int(footprint.threads[other])
            collision = Collision(UNORDERED, record, record, pair, int(footprint.starts[one]))
            yield collision.suspicion(None if term.op == CONSTANT else _ALIKE)


def _of_each_piece(values: Any, footprint: Footprint) -> Any:
    """If they vary along an axis that the address does not, each thread gets a number for all its
    own."""
    shape = footprint.taken.shape
    if np.broadcast_shapes(values.shape, shape) != shape:
        values = values.reshape(-1, values.shape[-1])
        if values.shape[-1] == 1:
            return np.zeros(len(footprint.starts))
        return np.unique(values, axis=1, return_inverse=True)[1].ravel()[footprint.threads]
    return np.broadcast_to(values, shape)[footprint.taken]
