"""Proving a schedule right. It knows the input's order and the ops' effects, and no scheduler."""

from bisect import bisect

from samebytes.analysis.effects import Effects
from samebytes.ir.facts import GUARDS, WRITES
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import NO_STATE, Scope, Term

Positions = dict[Term, tuple[Scope, int]]


class ScheduleError(Exception):
    """A fault of ours, never of the input."""


def check_schedule(graph: TermGraph, orders: list[list[Term]], effects: Effects) -> None:
    """`orders` has the ops of each scope. The numbers of terms give their order in the input."""
    positions: Positions = {}
    for scope, order in zip(graph.scopes, orders, strict=True):
        for index, term in enumerate(order):
            _require(term not in positions, term, "appears twice")
            positions[term] = scope, index
    for scope, order in zip(graph.scopes, orders, strict=True):
        if not order:  # It is empty, or went with a duplicate of the op that held it.
            continue
        if [term for term in order if term.is_step] != scope.steps:
            raise ScheduleError("the ops with effects have not kept their order")
        _check_sides(order, [each for each in order if each.state != NO_STATE], WRITES, effects)
        _check_sides(order, [each for each in order if each.traps], GUARDS, effects)
        for term in order:
            may_be_here = term.floats and term.home.wall is scope.wall
            _require(may_be_here or term.home is scope, term, "has left its block or its wall")
            for operand in [] if scope.frozen else term.operands:
                is_known = _is_available(operand, positions[term], positions)
                _require(is_known, term, "is not dominated by its operand")
    for step in graph.skeleton:
        _require(step in positions, step, "is lost")


def _check_sides(order: list[Term], terms: list[Term], effect: int, effects: Effects) -> None:
    """Each of `terms` follows just as many of the steps with `effect` as it did."""
    numbers: list[int] = []
    passed: dict[Term, int] = {}
    for term in order:
        passed[term] = len(numbers)
        if term.is_step and term.op is not None and effects.of(term.op) & effect:
            numbers.append(term.number)
    for term in terms:
        is_kept = term.is_step or passed[term] == bisect(numbers, term.number)
        _require(is_kept, term, f"has passed a {'write' if effect == WRITES else 'guard'}")


def _is_available(value: Term, use: tuple[Scope, int], positions: Positions) -> bool:
    if not value.home.number:  # The unit captures it.
        return True
    op = value.value.definer
    definer = value if value.op is not None else value.operands[0] if value.operands else None
    if definer is None and op is not None:
        steps = value.home.steps
        definer = steps[bisect(steps, value.number, key=_number) - 1]
    if definer is not None and definer not in positions:
        return False
    (home, index), (scope, at) = (value.home, -1) if definer is None else positions[definer], use
    if not home.dominates(scope):
        return False
    if scope is not home:
        holder = scope.ancestor_at(home.depth + 1).owner
        if holder is None:  # The use is in a later block of the same region.
            return True
        at = positions[holder][1] if holder in positions else 0
    return home.frozen or index < at


def _number(term: Term) -> int:
    return term.number


def _require(holds: bool, term: Term, fault: str) -> None:
    if not holds:
        raise ScheduleError(f"'{term.op.signature.name if term.op else 'a value'}' {fault}")
