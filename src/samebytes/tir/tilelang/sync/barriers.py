"""Adding the barriers that TileLang's `ThreadSync` has left out, and no others."""

from collections.abc import Callable, Iterable
from typing import Any

from samebytes.tir.tilelang.read.kernel import END, TirKernel
from samebytes.tir.tilelang.read.nodes import parts_of, with_parts
from samebytes.tir.tilelang.read.statements import Statement, side_by_side
from samebytes.tir.tilelang.read.versions import tir
from samebytes.tir.tilelang.solve.async_lifetimes import prolong_accesses
from samebytes.tir.tilelang.solve.contexts import Contexts
from samebytes.tir.tilelang.sync.cp_async_waits import drains_needed
from samebytes.tir.tilelang.sync.hazards import Hazard, Hazards
from samebytes.tir.tilelang.sync.roles import Barrier, Roles
from samebytes.tir.tilelang.sync.tma_waits import waits_needed
from samebytes.tir.tilelang.sync.updates import with_updates_split

Path = tuple[int, ...]
_Orders = dict[Path, list[tuple[Any, Path]]]  # For each place, barriers and their levels.


def with_all_barriers(function: Any, read: Callable[[Any], TirKernel]) -> Any:
    """And with the waits that it lacks. `read` reads a function. None if bytes pass from one buffer
    to another where no barrier can go."""
    kernel = read(function)
    if (indices := kernel.thread_indices()) is None:
        return None
    contexts = Contexts(kernel)
    if (split := with_updates_split(function, contexts, indices)) is not None:
        function, contexts = split, Contexts(kernel := read(split))
    unawaited = prolong_accesses(contexts)
    if drains := drains_needed(kernel.body, unawaited):  # They move the ends of accesses.
        function = _with_barriers(function, _for_who_comes(drains))
        prolong_accesses(contexts := Contexts(read(function)))
    waits = _for_who_comes(waits_needed(contexts))
    barriers = _Placer(contexts, Roles(contexts, indices)).place()
    return None if barriers is None else _with_barriers(function, [*waits, *barriers.items()])


def _for_who_comes(waits: Iterable[tuple[Statement, Any]]) -> list[tuple[Statement, Barrier]]:
    return [(place, Barrier(wait, place)) for place, wait in waits]


class _Placer:
    def __init__(self, contexts: Contexts, roles: Roles) -> None:
        self._roles = roles
        self._hazards = Hazards(contexts, roles)
        self._added: dict[Statement, Barrier] = {}

    def place(self) -> dict[Statement, Barrier] | None:
        while hazard := self._next_hazard():
            if not (mending := self._mending(hazard)):
                return None
            self._added[mending[0]] = mending[1]
            for around in mending[0].ancestry()[:-1]:
                around.has_barrier = True
        for place in list(self._added)[:-1]:  # A later one may have made it idle.
            barrier = self._added.pop(place)
            if self._next_hazard():
                self._added[place] = barrier
        return self._added

    def _next_hazard(self) -> Hazard | None:
        levels = {place: barrier.level for place, barrier in self._added.items()}
        return self._hazards.first(levels, lambda h: h.is_handover or bool(self._mending(h)))

    def _mending(self, hazard: Hazard) -> tuple[Statement, Barrier] | None:
        place, body = hazard.place, self._roles.body_of(hazard.place)
        together = side_by_side(body)
        if body.index(place) in together and not any(
            body[index] in hazard.first.statement.ancestry() for index in together
        ):
            place = body[together.start]
        barrier = None if place in self._added else self._roles.barrier_before(place)
        return (place, barrier) if barrier else None


def _with_barriers(function: Any, barriers: list[tuple[Statement, Barrier]]) -> Any:
    orders: _Orders = {}
    for place, each in barriers:
        orders.setdefault(place.path, []).append((each.node, each.level.path))
    (whole,) = _pieces(function.body, (), orders)
    return function.with_body(whole) if orders else function


def _pieces(node: Any, path: Path, orders: _Orders) -> list[Any]:
    """`node` with its barriers. Those that belong further out cut it, and so the list is a piece,
    the order for a barrier, a piece, and so on."""
    pieces = [node]
    if any(
        len(each) > len(path) and each[: len(path)] == path and each[len(path)] != END
        for each in orders
    ):
        parts = [_pieces(part, (*path, n), orders) for n, part in enumerate(parts_of(node))]
        pieces = _around(node, parts)
    for order in reversed(orders.get(path, [])):
        pieces = [None, order, *pieces]
    for order in orders.get((*path, END), []):
        pieces = [*pieces[:-1], tir.stmt_seq(pieces[-1], order[0])]
    whole = pieces[:1]
    for (barrier, level), piece in zip(pieces[1::2], pieces[2::2], strict=True):
        if level == path:
            whole[-1] = _sequence(whole[-1], barrier, piece)
        else:
            whole += [(barrier, level), piece]
    return whole


def _around(node: Any, parts: list[list[Any]]) -> list[Any]:
    if all(len(each) == 1 for each in parts):
        return [with_parts(node, [each[0] for each in parts])]
    pieces: list[Any] = [None]
    for arm, part in enumerate(parts):
        for index, each in enumerate(part):
            if index % 2:
                pieces += [each, None]
            elif isinstance(node, tir.IfThenElse):
                condition = tir.Not(node.condition) if arm else node.condition
                pieces[-1] = _sequence(
                    pieces[-1], None if each is None else tir.IfThenElse(condition, each, None)
                )
            else:
                is_plain = isinstance(node, tir.SeqStmt) or each is None
                pieces[-1] = _sequence(pieces[-1], each if is_plain else with_parts(node, [each]))
    return pieces


def _sequence(*statements: Any) -> Any:
    present = [each for each in statements if each is not None]
    return tir.stmt_seq(*present) if present else None
