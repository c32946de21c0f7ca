"""What a statement's terms mean where it stands: in which trips of which loops, and when.

A resolved term has only three kinds of variables: the indices of a thread, the number of each
loop's trip from 0, and inputs, which are the same throughout a block's run.
"""

from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

from samebytes.races.solver import Solver
from samebytes.races.terms import CONSTANT, LOAD, THREAD, UNKNOWN, VARIABLE, Term, apply, variable
from samebytes.tir.tilelang.read.expressions import term_of
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.nodes import constant_of, key_of
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.read.versions import tir


@dataclass(frozen=True)
class Loop:
    """Trip number `trip` runs if `goes_on`. `counter` is the key of what counts, if anything does,
    and `value` what that then is. `trips` is their number, if it is a constant."""

    trip: int
    goes_on: Term
    counter: int | None = None
    value: Term = UNKNOWN
    trips: int | None = None

    def runs(self, trip: Term | int) -> Term:
        return self.goes_on.replacing({self.trip: apply("add", trip, 0)})


class Contexts:
    def __init__(self, kernel: TirKernel) -> None:
        self.kernel = kernel
        self.solver = Solver()
        self.trips: dict[int, int | None] = {}  # For each variable that counts them, how many.
        self.blocks = {
            key_of(index): constant_of(extent)
            for tag, (index, extent) in kernel.extents.items()
            if tag.startswith("blockIdx")
        }
        self.indices = {THREAD, *[key_of(v) for v, _ in kernel.extents.values()]} - {*self.blocks}
        self._inputs = {*map(key_of, kernel.function.params), *self.blocks}
        self._keys = count(1)  # No address is so low.
        self._loaded: dict[tuple[Any, ...], Term] = {}
        self._loops: dict[Statement, Loop] = {}
        self._definitions: dict[int, Term] = {}
        self._conditions: dict[tuple[Statement, int], Term] = {}

    def new_key(self) -> int:
        return next(self._keys)

    def new_trip(self, trips: int | None) -> int:
        self.trips[key := next(self._keys)] = trips
        return key

    def resolve(self, term: Term, statement: Statement | None) -> Term:
        """What `term` is within the body of `statement`, or at the top."""
        if term.variables <= self.indices:
            return term
        if term.op not in (VARIABLE, LOAD):
            return apply(term.op, *[self.resolve(part, statement) for part in term.parts])
        key = term.datum
        for around in statement.ancestry() if statement else []:
            if around.is_loop and (loop := self.loop(around)).counter == key:
                return loop.value
        if term.op == LOAD:
            return self._load(key, self.resolve(term.parts[0], statement))
        if (bound := self.kernel.definitions.get(key)) and key not in self._definitions:
            self._definitions[key] = self._bound(bound)
        return self._definitions.get(key, term if key in self._inputs else UNKNOWN)

    def loop(self, statement: Statement) -> Loop:
        if statement not in self._loops:
            is_for = isinstance(statement.node, tir.For)
            self._loops[statement] = self._for(statement) if is_for else self._while(statement)
        return self._loops[statement]

    def condition(self, statement: Statement, arm: int) -> Term:
        """What holds where that body of `statement` runs."""
        if (statement, arm) not in self._conditions:
            if statement.is_loop:
                holds = self.loop(statement).goes_on
            else:
                holds = self.resolve(statement.condition, statement.parent)
            self._conditions[statement, arm] = apply("not", holds) if arm else holds
        return self._conditions[statement, arm]

    def conditions_around(self, statement: Statement) -> list[Term]:
        return [
            self.condition(each.parent, each.arm) for each in statement.ancestry() if each.parent
        ]

    def _bound(self, definition: Statement) -> Term:
        """A value that we cannot follow is an input, if it is set once and alike in all threads."""
        value = term_of(definition.node.value)
        has_locals = any(key in self.kernel.stores for key in value.variables)
        is_once = not any(each.is_loop for each in definition.ancestry())
        resolved = UNKNOWN if is_once and has_locals else self.resolve(value, definition.parent)
        is_input = is_once and not resolved.is_known and self._is_uniform(definition.node.value)
        return variable(next(self._keys)) if is_input else resolved

    def _load(self, key: int, index: Term) -> Term:
        """So is an element that no longer changes, if all read the same one."""
        buffer = self.kernel.tensors[key]
        is_fixed = index.is_known and index.variables.isdisjoint([*self.indices, *self.trips])
        if not (is_fixed and (self.kernel.divergence.is_constant(buffer) or self._is_settled(key))):
            return UNKNOWN
        if "int" not in (dtype := str(buffer.dtype)) and dtype != "bool":
            return UNKNOWN
        return self._loaded.setdefault((key, index.spelling()), variable(next(self._keys)))

    def _is_settled(self, key: int) -> bool:
        """Whether it is a local that all threads set alike, before anything that we ask about."""
        stores, buffer = self.kernel.stores.get(key, []), self.kernel.tensors[key]
        if not (stores and self.kernel.divergence.is_own(buffer)):
            return False
        prologue = list(takewhile(lambda s: not (s.has_accesses or s.has_wait), self.kernel.body))
        is_early = all(each.ancestry()[0] in prologue for each in stores)
        return is_early and self._is_uniform(tir.BufferLoad(buffer, [0] * len(buffer.shape)))

    def _is_uniform(self, expression: Any) -> bool:
        return not self.kernel.divergence.differs_by_thread(expression, sorted(self.indices))

    def _for(self, statement: Statement) -> Loop:
        node = statement.node
        header = node.min, node.extent, 1 if node.step is None else node.step
        first, extent, step = [self.resolve(term_of(each), statement.parent) for each in header]
        is_counted = extent.op == step.op == CONSTANT and step.datum > 0
        trip = self.new_trip(
            trips := max(0, -(-extent.datum // step.datum)) if is_counted else None
        )
        done = apply("mul", variable(trip), step)
        value = apply("add", done, first)
        return Loop(trip, apply("lt", done, extent), key_of(node.loop_var), value, trips)

    def _while(self, statement: Statement) -> Loop:
        """It is counted if a variable is set before it, and stepped only at the end of its body."""
        trip, condition = self.new_trip(None), statement.condition
        for key in [each.datum for each in condition.subterms() if each.op == LOAD]:
            if counting := self._counting(statement, key):
                value = apply("add", apply("mul", variable(trip), counting[1]), counting[0])
                self._loops[statement] = Loop(trip, UNKNOWN, key, value)
                return Loop(trip, self.resolve(condition, statement), key, value)
        return Loop(trip, self.resolve(condition, statement.parent))

    def _counting(self, loop: Statement, key: int) -> tuple[Term, Term] | None:
        """The first value of the local `key`, and its step."""
        stores, body, buffer = (
            self.kernel.stores.get(key, []),
            loop.bodies[0],
            self.kernel.tensors[key],
        )
        is_scalar = [constant_of(each) for each in buffer.shape] == [1]
        if not (is_scalar and self.kernel.divergence.is_own(buffer)) or loop.has_jump:
            return None
        siblings = loop.parent.bodies[loop.arm] if loop.parent else self.kernel.body
        earlier = siblings[: siblings.index(loop)]
        setters = [each for each in earlier if any(store in nested([each]) for store in stores)]
        if [each for each in nested(body) if each in stores] != body[-1:] or not setters:
            return None
        stepped = term_of(body[-1].node.value)
        if (
            setters[-1].bodies
            or stepped.op != "add"
            or stepped.parts[0].spelling()[:2] != (LOAD, key)
        ):
            return None
        first = self.resolve(term_of(setters[-1].node.value), loop.parent)
        return first, self.resolve(stepped.parts[1], loop.parent)
