"""Running a block for all inputs and any number of trips.

A run stops wherever its groups are parked at the heads of loops. There the counters are taken out
of the state, and an invariant says what is known of them. A pipeline's phases and stages repeat, so
the states are few. From each one, z3 chooses values for a run, and then values that no earlier run
covers, until there are none. When no new state turns up and no invariant weakens, every run of the
kernel is made of those that we have seen.
"""

from collections import deque
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from samebytes.races.block.execution import Budget, Run
from samebytes.races.block.groups import Local
from samebytes.races.block.program import Program
from samebytes.races.block.state import State
from samebytes.races.block.suspicions import Reason, StuckError, Suspicion
from samebytes.races.invariants import Guesser, Invariant, Update
from samebytes.races.kernels import facts_of_inputs
from samebytes.races.models import Model, holds_in_all_cases
from samebytes.races.solver import Solver
from samebytes.races.terms import THREAD, Term, all_of, constant, variable

_MOST_LEADS = 3  # For each suspicion.
_MOST_OPEN_CONDITIONS = 12


@dataclass(frozen=True)
class Lead:
    """The `facts` held in the run that raised a suspicion, and some conditions were left open."""

    suspicion: Suspicion
    facts: list[Term]
    open_conditions: list[Term]


@dataclass
class Outcome:
    """With no `leads` and no `gaps`, it is a proof. If it `is_coarse`, a precise one may differ."""

    leads: dict[object, list[Lead]] = field(default_factory=dict)
    gaps: dict[Reason | None, None] = field(default_factory=dict)
    is_coarse: bool = False


@dataclass(eq=False)
class _Node:
    """`variables` has the key of a local for each of its own, by the group."""

    state: State
    invariant: Invariant
    variables: list[dict[int, int]]
    open_conditions: list[Term]


class _Path(Model):
    """The choices of one run."""

    def __init__(self, induction: "Induction") -> None:
        super().__init__(induction.solver)
        self.is_precise = induction.is_precise
        self.open_conditions: list[Term] = []
        self.obligations: list[tuple[Term, Suspicion]] = []
        self._induction = induction
        self._numbers = count()

    def any_number(self) -> Term:
        return variable(self._induction.key_for(next(self._numbers)))

    def is_of_inputs(self, term: Term) -> bool:
        return any(key in term.variables for key in self._induction.program.kernel.inputs)

    def leaves_open(self, condition: Term) -> None:
        self.open_conditions += [each for each in condition.conjuncts() if each.is_known]

    def suspects_if(self, condition: Term, suspicion: Suspicion) -> None:
        known = all_of([each for each in condition.conjuncts() if each.is_known])
        self.obligations.append((known, suspicion))


class Induction:
    def __init__(self, program: Program, solver: Solver, is_precise: bool, steps: int) -> None:
        self.program = program
        self.solver = solver
        self.is_precise = is_precise
        self._budget = Budget(steps)
        self._outcome = Outcome()
        self._guesser: Guesser | None = None
        self._nodes: dict[object, _Node] = {}
        self._pending: deque[_Node] = deque()
        self._keys: dict[object, int] = {}

    def key_for(self, name: object) -> int:
        return self._keys.setdefault(name, THREAD - 1 - len(self._keys))

    def prove(self) -> Outcome:
        kernel, outcome = self.program.kernel, self._outcome
        terms = [*kernel.assumptions, *[t for each in self.program.steps for t in each.terms()]]
        facts = [f for f in facts_of_inputs(kernel, terms) if f.variables <= kernel.inputs.keys()]
        self._pending.append(_Node(State(self.program), Invariant({}, []), [{}], []))
        self.solver.work_since_asked()
        try:
            with self.solver.supposing([*kernel.assumptions, *facts]):
                while self._pending:
                    self._follow(self._pending.popleft())
        except StuckError as error:
            outcome.gaps[error.reason] = None
        return outcome

    def _follow(self, node: _Node) -> None:
        """Every way from it to the next state."""
        solver, hypotheses = self.solver, node.invariant.hypotheses()

        def take(path: _Path) -> bool:
            state, suspicions = self._run(node, path)
            with solver.supposing(path.guard):
                self._note(node, path, facts := [*hypotheses, *path.guard], suspicions)
                if state:
                    self._arrive(state, node, path, facts)
            self._budget.spend(solver.work_since_asked())
            return node not in self._pending  # Or it has been weakened, and will come again.

        holds_in_all_cases(solver, hypotheses, partial(_Path, self), take)

    def _run(self, node: _Node, path: _Path) -> tuple[State | None, list[Suspicion]]:
        state, exact = node.state.copy(), node.invariant.exact
        for group, variables in zip(state.groups, node.variables, strict=True):
            for key, local in variables.items():
                value = constant(exact[key]) if key in exact else variable(key)
                group.locals[local] = group.locals[local]._replace(value=value)
        run, is_parked = Run(self.program, state, path, self._budget), False
        try:
            is_parked = run.advance()
        except StuckError as error:
            self._outcome.gaps[error.reason] = None
        self._outcome.is_coarse |= run.is_coarse and not self.is_precise
        return state if is_parked else None, run.suspicions

    def _note(self, node: _Node, path: _Path, facts: list[Term], found: list[Suspicion]) -> None:
        conditions = [*path.open_conditions[::-1], *node.open_conditions][:_MOST_OPEN_CONDITIONS]
        leads = [Lead(each, facts, conditions) for each in found]
        for condition, suspicion in path.obligations:
            if not self.solver.is_impossible([condition]):
                leads.append(Lead(suspicion, [*facts, condition], conditions))
        for lead in leads:
            earlier = self._outcome.leads.setdefault(lead.suspicion.subject, [])
            if len(earlier) < _MOST_LEADS and not any(each.facts is lead.facts for each in earlier):
                earlier.append(lead)

    def _arrive(self, state: State, source: _Node, path: _Path, facts: list[Term]) -> None:
        state.normalize()
        update, variables = self._take_counters(state)
        locals = [
            (number, key, each.value.spelling(), each.holders.tobytes())
            for number, group in enumerate(state.groups)
            for key, each in group.locals.items()
        ]
        key = state.key(), frozenset(locals)
        if node := self._nodes.get(key):
            if node.invariant.weaken(update, self.solver) and node not in self._pending:
                self._pending.appendleft(node)  # Before what would follow from its old one.
            return
        inputs = self.program.kernel.inputs.keys()
        known = list({e.spelling(): e for e in facts if e.variables <= inputs}.values())
        scopes = [{k: each.value for k, each in group.locals.items()} for group in state.groups]
        self._guesser = self._guesser or Guesser(self.program)
        invariant = self._guesser.first(update, scopes, known, self.solver)
        conditions = [each for each in path.open_conditions[::-1] if each.variables <= inputs]
        conditions = [*conditions, *source.open_conditions][:_MOST_OPEN_CONDITIONS]
        self._nodes[key] = node = _Node(state, invariant, variables, conditions)
        self._pending.append(node)

    def _take_counters(self, state: State) -> tuple[Update, list[dict[int, int]]]:
        """Put a variable in the place of each, or forget it if the threads disagree on it."""
        update: Update = {}
        variables: list[dict[int, int]] = [{} for _ in state.groups]
        inputs = self.program.kernel.inputs.keys()
        for number, group in enumerate(state.groups):
            for local, (value, holders) in list(group.locals.items()):
                if local not in self.program.counters and value.variables <= inputs:
                    continue
                if value.is_scalar and value.is_known and not value.is_fractional:
                    update[key := self.key_for((number, local))] = value
                    group.locals[local] = Local(variable(key), holders)
                    variables[number][key] = local
                else:
                    del group.locals[local]
        return update, variables
