"""From facts that z3 cannot refute to values with which a pair does race.

A witness may choose arguments, and data that decides whether an access runs. Its two addresses must
be equal whatever the data.
"""

from dataclasses import dataclass
from functools import partial

from samebytes.races.findings import MOVED, Fault
from samebytes.races.kernels import facts_of_inputs
from samebytes.races.polynomials import difference
from samebytes.races.solver import Solver
from samebytes.races.terms import (
    LOAD,
    UNKNOWN,
    ZERO,
    Table,
    Term,
    all_of,
    apply,
    constant,
    variable,
)
from samebytes.races.tiles.addresses import overlap
from samebytes.races.tiles.description import TileKernel
from samebytes.races.tiles.pairs import Event, Pair
from samebytes.races.tiles.replay import Moment, Replay, Values

_CEILINGS = (0, 1, 2, 4, 64, 1024, 1 << 16)
_USUAL_STRIDE = 4096


@dataclass(frozen=True)
class Suspicion:
    """If `facts` hold, the pair races. If it `is_moved`, then only because of a pipeliner."""

    pair: Pair
    facts: list[Term]
    strides: list[int]
    is_moved: bool = False


class Search:
    def __init__(self, kernel: TileKernel, solver: Solver, suspicion: Suspicion) -> None:
        self._kernel = kernel
        self._solver = solver
        self._suspicion = suspicion
        self._pair = pair = suspicion.pair
        self._distance = difference(pair.first.address, pair.second.address)
        addresses = pair.first.address, pair.second.address
        self._terms = [*suspicion.facts, *addresses, *kernel.assumptions]
        keys = {key for each in self._terms for key in each.variables}
        self._numbers = [k for k, each in kernel.inputs.items() if k in keys and not each.is_tensor]
        deciding = {key for each in pair.happens for key in each.variables}
        choices = [key for key in kernel.conditions if key in keys]
        self._condition = min(choices, key=lambda key: key not in deciding, default=None)
        self._was_ordered = False
        self._elements: dict[tuple[int, int], int] = {}
        self._read: dict[tuple[int, int], int] = {}

    def reason_to_doubt(self) -> str:
        kernel, keys = self._kernel, self._distance.variables
        if any(key in kernel.inputs and kernel.inputs[key].is_tensor for key in keys):
            return "an address depends on loaded data"
        if self._was_ordered:
            return "we cannot tell whether the compiler makes the threads wait between them"
        keys = keys.union(*[each.variables for each in self._pair.happens])
        lost = [origin for key, origin in kernel.unknowns.items() if key in keys]
        if lost:
            return f"it depends on a value that we do not follow, from {lost[0].place.position}"
        return "no run showed it"

    def fault(self) -> Fault | None:
        """z3 knows little of a division by a variable, so a second attempt fixes the variables."""
        fixed: dict[int, Term] = {}
        for _ in range(2 if self._numbers else 1):
            with self._solver.supposing():
                if not self._choose(fixed):
                    return None
                numbers = self._solver.values([variable(key) for key in self._numbers])
                moments = self._moment(self._pair.first), self._moment(self._pair.second)
                self._note_elements(fixed)
            fixed = dict(zip(self._numbers, map(constant, numbers), strict=True))
            if fault := self._confirmed(*moments, fixed):
                return fault
        return None

    def _choose(self, fixed: dict[int, Term]) -> bool:
        kernel, solver, pair = self._kernel, self._solver, self._pair
        facts = [*self._suspicion.facts, *kernel.assumptions]
        facts += facts_of_inputs(kernel, self._terms)
        facts += [apply("ge", variable(key), 1) for key in self._suspicion.strides]
        facts += self._facts_of_any_data()
        for each in facts:
            solver.assume(each.replacing(fixed))
        for key, value in fixed.items():
            solver.assume(apply("eq", variable(key), value))
        if not solver.is_possible():
            return False
        solver.grant(apply("ne", pair.first.warp, pair.second.warp))
        trips = [each.trip(loop) for each in (pair.first, pair.second) for loop in each.loops]
        numbers = [variable(key) for key in self._numbers if key in kernel.arguments]
        loads = [each.replacing(fixed) for each in self._loads() if each.datum in kernel.inputs]
        self._grant_each([apply("ge", each, 1) for each in numbers])
        self._grant_each([apply("ge", each, 0) for each in loads])
        solver.grant(apply("ge", pair.first.address.replacing(fixed), 0))
        self._grant_each([apply("eq", variable(k), _USUAL_STRIDE) for k in self._suspicion.strides])
        self._keep_small([variable(key) for key in self._numbers if key in kernel.programs])
        self._keep_small(trips)
        sizes = [variable(key) for key in self._numbers if key not in self._suspicion.strides]
        self._keep_small([*sizes, *loads])
        return bool(solver.is_possible())

    def _facts_of_any_data(self) -> list[Term]:
        """Two addresses stay equal if they read the same elements, and are equal without those."""
        kernel, pair = self._kernel, self._pair
        tables = [key for key, each in kernel.inputs.items() if each.is_tensor]
        data = [key for key in [*tables, *kernel.unknowns] if key in self._distance.variables]
        if not data:
            return []
        facts = [overlap(pair, self._distance.replacing(dict.fromkeys(data, ZERO)))]
        for key in data:
            ours, theirs = [
                [each for each in event.address.subterms() if each.op == LOAD and each.datum == key]
                for event in (pair.first, pair.second)
            ]
            facts += [
                apply("eq", a.parts[0], b.parts[0]) for a, b in zip(ours, theirs, strict=False)
            ]
        return facts

    def _grant_each(self, wishes: list[Term]) -> None:
        if wishes and not self._solver.grant(all_of(wishes)):
            for each in wishes:
                self._solver.grant(each)

    def _keep_small(self, terms: list[Term]) -> None:
        for ceiling in _CEILINGS if terms else ():
            if self._solver.grant(all_of([apply("le", each, ceiling) for each in terms])):
                return

    def _loads(self) -> list[Term]:
        parts = [part for each in self._terms for part in each.subterms() if part.op == LOAD]
        return list({each.spelling(): each for each in parts if each.is_known}.values())

    def _note_elements(self, fixed: dict[int, Term]) -> None:
        loads = [each.replacing(fixed) for each in self._loads()]
        numbers = self._solver.values([t for each in loads for t in (each.parts[0], each)])
        pairs = zip(loads, numbers[::2], numbers[1::2], strict=True)
        self._elements = {(each.datum, index): value for each, index, value in pairs}

    def _moment(self, event: Event) -> Moment:
        terms = [event.thread, event.register, *map(event.trip, event.loops)]
        thread, register, *trips = self._solver.values(terms)
        return Moment(event.access, dict(zip(event.loops, trips, strict=True)), thread, register)

    def _element(self, key: int, index: Term) -> Term:
        if index.number is None:
            return UNKNOWN
        self._read[key, index.number] = self._elements.get((key, index.number), 0)
        return constant(self._read[key, index.number])

    def _confirmed(self, first: Moment, second: Moment, numbers: dict[int, Term]) -> Fault | None:
        kernel, self._read = self._kernel, {}
        chosen = [key for key, each in kernel.inputs.items() if each.is_tensor]
        chosen += [] if self._condition is None else [self._condition]
        values: dict[int, Term | Table] = dict.fromkeys(kernel.unknowns, UNKNOWN)
        values |= {key: partial(self._element, key) for key in chosen}
        for key in [each for each in kernel.inputs if each not in chosen]:
            values[key] = numbers.get(key, constant(min(1, kernel.inputs[key].highest)))
        if not all(each.replacing(values).number for each in kernel.assumptions):
            return None
        kind = Replay(kernel, first, second, values).outcome()
        if kind is not None and self._suspicion.is_moved:
            kind = MOVED
        self._was_ordered = kind == ""
        if not kind or not self._meet_whatever_the_data(first, second, numbers):
            return None
        anything = {**values, **{key: partial(self._element, key) for key in kernel.unknowns}}
        addresses = [e.value(e.access.tile().address, anything) for e in (first, second)]
        if addresses[0] is None or addresses[1] is None:
            return None
        if not -first.access.length < addresses[0] - addresses[1] < second.access.length:
            return None
        return self._fault(
            kind, first, second, max(addresses[0], addresses[1]), self._shown(numbers)
        )

    def _meet_whatever_the_data(self, first: Moment, second: Moment, numbers: Values) -> bool:
        addresses = [each.term(each.access.tile().address, numbers) for each in (first, second)]
        apart = apply("not", overlap(self._pair, difference(*addresses)))
        return self._solver.is_impossible([apart]) if apart.number is None else not apart.number

    def _shown(self, numbers: dict[int, Term]) -> dict[str, int]:
        kernel = self._kernel
        shown = {kernel.inputs[key].name: each.datum for key, each in numbers.items()}
        for (key, index), value in self._read.items():
            if key in kernel.inputs:
                shown[f"{kernel.inputs[key].name}[{index}]"] = value
            elif key == self._condition:
                shown[f"the value at {kernel.unknowns[key].place.position}"] = value
        return shown

    def _fault(
        self, kind: str, first: Moment, second: Moment, byte: int, arguments: dict[str, int]
    ) -> Fault:
        both, address = (first, second), byte - first.access.start
        return Fault(
            kind,
            tuple(each.thread for each in both),
            tuple(each.access.origin.place for each in both),
            tuple({loop.name: trip for loop, trip in each.trips.items()} for each in both),
            arguments,
            tuple(each.access.is_write for each in both),
            first.access.name,
            second.access.name,
            address,
            element=address // first.access.length,
            warps=tuple(each.thread // self._kernel.warp_size for each in both),
        )
