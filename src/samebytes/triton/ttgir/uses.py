"""Where a loaded value goes.

A tile with fewer elements than there are threads is held several times. Only one of those threads
stores it, so the others' copies may count for nothing, and then it does no harm if they are stale.
"""

from collections.abc import Callable, Iterator

from samebytes.ir.core import Operation, Value
from samebytes.races.tiles.description import Scope
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.layouts import spread_of
from samebytes.triton.ttgir.lowering import AddedWaits
from samebytes.triton.ttgir.ops import (
    CONTROL,
    CONVERSIONS,
    EXCHANGES,
    LOADS,
    MEMORY_OPS,
    SPREADING,
    is_elementwise,
    is_within_a_thread,
    mask_of,
    name_of,
    tile_type_of,
)

_MOST_WAYS = 40


class Uses:
    def __init__(self, kernel: Ttgir, waits: AddedWaits) -> None:
        self._kernel = kernel
        self._waits = waits
        self._targets: dict[Value, list[Value]] = {}
        for target, sources in kernel.sources.items():
            for each in sources:
                self._targets.setdefault(each, []).append(target)

    def idle_threads(self, op: Operation) -> int:
        """The bits of the threads that take no part in an access, or none that counts."""
        kernel = self._kernel
        idle = spread_of(tile_type_of(op), kernel).copies
        if name_of(op) not in LOADS:
            is_repeated = MEMORY_OPS[name_of(op)].queue and not kernel.target.startswith("cuda")
            return 0 if is_repeated else idle
        exchanges = []
        for user in self._affected_by(op, lambda _: False) if idle else ():
            name = name_of(user)
            if name in EXCHANGES:
                exchanges.append(user)
            elif name in MEMORY_OPS and name not in LOADS and not MEMORY_OPS[name].queue:
                idle &= spread_of(tile_type_of(user), kernel).copies
            elif name in CONTROL:
                if self._must_agree(user):
                    return 0
            elif not (name in LOADS or is_within_a_thread(user)):
                return 0
        for each in exchanges:
            if not idle or (scope := self._waits.within(each)[1]) == Scope.BLOCK:
                return 0
            if scope == Scope.WARP:  # Lanes hand their values to each other.
                is_reduction = name_of(each) == "tt.reduce"
                apart = spread_of(each.operands[0].type, kernel).copies if is_reduction else 0
                idle &= apart | -kernel.warp_size
        return idle

    def _must_agree(self, control: Operation) -> bool:
        """Whether threads that go different ways there may hang: in a loop that never ends, or at
        the barriers of an atomic."""
        if name_of(control) == "scf.while":
            return True
        steered = self._steered_by(control)
        memory = [each for each in steered if name_of(each) in MEMORY_OPS]
        atomics = [each for each in memory if MEMORY_OPS[name_of(each)].is_atomic]
        return any(self._waits.within(each)[1] == Scope.BLOCK for each in atomics)

    def _steered_by(self, control: Operation) -> list[Operation]:
        kernel = self._kernel
        if name_of(control) != "cf.cond_br":
            return [control, *kernel.within(control)]
        parent = kernel.parents[control]
        later = kernel.ops[kernel.order[control] : kernel.ends.get(parent)]
        return later if parent is kernel.entry else [parent, *later]

    def conditions_of_use(self, load: Operation) -> list[list[tuple[Value, bool]]] | None:
        """For each way in which an element is stored, the masks that must hold or fail at its
        index. None if it is also used in some other way."""
        kernel, ways = self._kernel, list[list[tuple[Value, bool]]]()
        pending: list[tuple[Value, list[tuple[Value, bool]]]] = [(load.results[0], [])]
        for value, conditions in pending:  # Grows as it is read.
            for user in dict.fromkeys(kernel.users.get(value, [])):
                name, mask = name_of(user), mask_of(user)
                if kernel.parents[user] is not kernel.parents[load] or len(pending) > _MOST_WAYS:
                    return None
                if name in ("tt.store", "amdg.buffer_store") and mask is not value:
                    ways.append([*conditions, (mask, True)] if mask else conditions)
                elif (
                    name == "arith.select" and user.operands.count(value) == 1 and mask is not value
                ):
                    choice = user.operands[0], value is user.operands[1]
                    pending.append((user.results[0], [*conditions, choice]))
                elif is_elementwise(user) or name in CONVERSIONS:
                    pending += [(each, conditions) for each in user.results]
                else:
                    return None
        return ways

    def steers(self, load: Operation, op: Operation) -> bool:
        """Whether it depends on that load if `op` is run."""
        affected = self._affected_by(load, lambda _: False)
        return any(name_of(each) in CONTROL and op in self._steered_by(each) for each in affected)

    def is_update(self, load: Operation, store: Operation) -> bool:
        """Whether `store` needs what `load` read, and each element is needed in one place."""
        if store not in self._affected_by(load, lambda _: False):
            return False
        unreduced = self._affected_by(load, lambda each: name_of(each) in ("tt.reduce", "tt.dot"))
        return not any(name_of(each) in SPREADING for each in unreduced)

    def _affected_by(
        self, op: Operation, stops: Callable[[Operation], bool]
    ) -> Iterator[Operation]:
        kernel = self._kernel
        values, seen, seen_ops = list(op.results), set(op.results), set()
        for value in values:  # Grows as it is read.
            found = list(self._targets.get(value, []))
            for user in kernel.users.get(value, []):
                for each in self._controlled(user, value):
                    if each not in seen_ops:
                        seen_ops.add(each)
                        yield each
                        found += [] if stops(each) else each.results
            values += [each for each in dict.fromkeys(found) if each not in seen]
            seen.update(found)

    def _controlled(self, user: Operation, value: Value) -> list[Operation]:
        """The ops that do something else if `value` is another."""
        kernel, name = self._kernel, name_of(user)
        if name not in CONTROL:
            return [user]
        if name == "scf.if" or (name == "scf.for" and value in user.operands[:3]):
            return self._steered_by(user)
        if name in ("scf.condition", "cf.cond_br") and value is user.operands[0]:
            return self._steered_by(kernel.parents[user] if name == "scf.condition" else user)
        return []
