"""From a lead to arguments, and from a plain run with those to faults.

The plain run uses neither z3 nor an invariant, and counts only the bytes that an instruction is
sure to touch. So whatever it finds, with no doubt, happens.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from samebytes.races.block.choices import Choices
from samebytes.races.block.execution import Budget, Run
from samebytes.races.block.program import Program
from samebytes.races.block.state import State
from samebytes.races.block.suspicions import UNCERTAIN_PHASE, StuckError, Suspicion
from samebytes.races.findings import DEADLOCK, NEVER_WRITTEN, Fault
from samebytes.races.induction import Lead
from samebytes.races.kernels import Kernel, facts_of_inputs
from samebytes.races.solver import Solver
from samebytes.races.terms import LOAD, UNKNOWN, Table, Term, all_of, apply, constant, variable

_OF_SOMETHING_MISSING = (DEADLOCK, NEVER_WRITTEN)  # What a description leaves out may provide it.
_CEILINGS = (0, 1, 2, 4, 8, 64, 256, 4096, 1 << 20)


@dataclass(frozen=True)
class Arguments:
    """A tensor has its value in all but some `elements`, which go by its key and an index."""

    values: tuple[tuple[int, int], ...]
    elements: tuple[tuple[tuple[int, int], int], ...]


def arguments_for(lead: Lead, program: Program, solver: Solver) -> Iterator[Arguments]:
    """Small ones, under which the conditions that were left open hold, fail, or do as they like."""
    conditions = [
        each.with_arrays(lambda array: constant(array.max())) for each in lead.open_conditions
    ]
    for wishes in [[], conditions, [apply("not", each) for each in conditions]][
        : 3 if conditions else 1
    ]:
        if found := _smallest(program, solver, lead.facts, wishes):
            yield found


def _smallest(
    program: Program, solver: Solver, facts: list[Term], wishes: list[Term]
) -> Arguments | None:
    kernel = program.kernel
    keys = _inputs_that_matter(program)
    numbers = [variable(key) for key in keys if not kernel.inputs[key].is_tensor]
    parts = [part for each in [*facts, *wishes] for part in each.subterms()]
    loads = list({each.spelling(): each for each in parts if each.op == LOAD}.values())
    limits = facts_of_inputs(kernel, [*numbers, *loads])
    with solver.supposing([*kernel.assumptions, *limits, *facts]):
        grant = solver.grant
        grant(all_of([apply("ge", each, 0) for each in [*numbers, *loads]]))
        for each in wishes:
            grant(each)
        for each in [*numbers[::-1], *loads]:
            any(grant(apply("le", each, ceiling)) for ceiling in _CEILINGS)
        if not solver.is_possible():
            return None
        values = {each.datum: solver.value(each) for each in numbers}
        elements = {(e.datum, solver.value(e.parts[0])): solver.value(e) for e in loads}
    values |= {key: value for (key, _), value in elements.items()}
    defaults = tuple((key, values.get(key, 1)) for key in keys)
    return Arguments(defaults, tuple(elements.items()))


def _inputs_that_matter(program: Program) -> list[int]:
    """The grid's sizes bear on which blocks there are."""
    kernel = program.kernel
    keys = {key for each in program.steps for term in each.terms() for key in term.variables}
    for each in kernel.assumptions:
        keys |= each.variables if keys & each.variables else set()
    return [key for key in kernel.inputs if key in keys]


def faults_with(arguments: Arguments, program: Program, budget: Budget) -> dict[object, Fault]:
    """By the subjects of their suspicions."""
    kernel, elements = program.kernel, dict(arguments.elements)
    read: dict[tuple[int, int], int] = {}

    def element(key: int, default: int, index: Term) -> Term:
        """Where threads read different elements, we cannot know what those may be."""
        if index.number is None:
            return UNKNOWN
        read[key, index.number] = elements.get((key, index.number), default)
        return constant(read[key, index.number])

    inputs: dict[int, Term | Table] = {
        key: partial(element, key, value) if kernel.inputs[key].is_tensor else constant(value)
        for key, value in arguments.values
    }
    found: dict[object, Suspicion] = {}
    for backwards in (False, True):
        state = State(program)
        run = Run(program, state, Choices(inputs), budget)
        with suppress(StuckError):
            run.advance(backwards)
        for each in run.suspicions:
            if not (each.doubt or (kernel.gaps and each.kind in _OF_SOMETHING_MISSING)):
                found.setdefault(each.subject, each)
        if not any(each.kind == UNCERTAIN_PHASE for each in run.suspicions):
            break
    shown = _shown(kernel, dict(arguments.values), read)
    return {subject: _fault(each, shown) for subject, each in found.items()}


def _shown(
    kernel: Kernel, values: dict[int, int], read: dict[tuple[int, int], int]
) -> dict[str, int]:
    """A tensor goes by its name if all that was read of it is alike, and else by its elements."""
    shown: dict[str, int] = {}
    for key, value in values.items():
        name, own = kernel.inputs[key].name, {i: v for (k, i), v in read.items() if k == key}
        if len(set(own.values())) > 1:
            shown |= {f"{name}[{index}]": own[index] for index in sorted(own)}
        elif own or not kernel.inputs[key].is_tensor:
            shown[name] = next(iter(own.values()), value)
    return shown


def _fault(suspicion: Suspicion, arguments: dict[str, int]) -> Fault:
    events = suspicion.events
    first, last = events[0].buffer, events[-1].buffer
    return Fault(
        suspicion.kind,
        tuple(each.thread for each in events),
        tuple(each.origin.place for each in events),
        tuple({name: trip or 0 for name, trip in each.trips} for each in events),
        arguments,
        tuple(each.is_write for each in events) if first else (),
        first.name if first else "",
        last.name if last else "",
        suspicion.address,
        None if first is None or first.offset is None else first.offset + suspicion.address,
        suspicion.detail,
    )
