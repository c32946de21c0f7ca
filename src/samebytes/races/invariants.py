"""What is known of the counters whenever a block is in one state.

It is found as Houdini does: guess much at the first arrival, and drop each guess that an arrival
does not imply.
"""

from dataclasses import dataclass
from itertools import combinations

from samebytes.races.block.program import Program, is_bounded
from samebytes.races.kernels import Branch, Loop, Step
from samebytes.races.solver import Solver
from samebytes.races.terms import THREAD, Term, all_of, apply, constant, equality, variable

Update = dict[int, Term]  # The value of each variable of a state, as a run has arrived with it.


@dataclass
class Invariant:
    """Some variables have `exact` values, and the `facts` hold."""

    exact: dict[int, int]
    facts: list[Term]

    def hypotheses(self) -> list[Term]:
        exact = {key: constant(value) for key, value in self.exact.items()}
        return [fact for each in self.facts if (fact := each.replacing(exact)).variables]

    def weaken(self, update: Update, solver: Solver) -> bool:
        """Keep what follows from what `solver` supposes. Returns whether anything went."""
        equalities = {k: apply("eq", variable(k), value) for k, value in self.exact.items()}
        kept = set(_implied([*equalities.values(), *self.facts], update, solver))
        if len(kept) == len(equalities) + len(self.facts):
            return False
        self.exact = {key: value for key, value in self.exact.items() if equalities[key] in kept}
        self.facts = [each for each in self.facts if each in kept]
        return True


def _implied(guesses: list[Term], update: Update, solver: Solver) -> list[Term]:
    claims = {each: each.replacing(update) for each in guesses}
    sure = [each for each, claim in claims.items() if claim.number]
    pending = [each for each, claim in claims.items() if claim.variables and claim.is_known]
    while pending:
        with solver.supposing([apply("not", all_of([claims[each] for each in pending]))]):
            answer = solver.is_possible()
            holds = solver.values([claims[each] for each in pending]) if answer else []
        if answer is False:
            break
        if answer is None or all(holds):
            pending = [e for e in pending if solver.is_impossible([apply("not", claims[e])])]
            break
        pending = [each for each, value in zip(pending, holds, strict=True) if value]
    return sure + pending


class Guesser:
    """A guess is a difference of two counters, a lower bound, or the value of an *atom*: something
    that the kernel asks of its counters, such as a stage, a parity or whether a loop goes on."""

    def __init__(self, program: Program) -> None:
        self._trips = {each.trip for each in program.steps if isinstance(each, Loop)}
        self._inputs = program.kernel.inputs
        atoms = [atom for step in program.steps for atom in _atoms_of(step, program)]
        self._atoms = list({each.spelling(): each for each in atoms}.values())

    def first(
        self, update: Update, scopes: list[dict[int, Term]], known: list[Term], solver: Solver
    ) -> Invariant:
        """`scopes` have each group's locals, and `known` holds of the inputs."""
        counters = [variable(key) for key in update]
        terms = [*counters, *[apply("sub", a, b) for a, b in combinations(counters, 2)]]
        atoms = [each for scope in scopes for each in self._atoms_within(scope, update)]
        terms += {each.spelling(): each for each in atoms}.values()
        values = _sample([each.replacing(update) for each in terms], solver)
        guesses = [equality(t, v) for t, v in zip(terms, values, strict=True) if v is not None]
        for counter, value in zip(counters, values, strict=False):
            guesses += [apply("ge", counter, each) for each in dict.fromkeys([0, value or 0])]
        exact = {k: value for k, value in zip(update, values, strict=False) if value is not None}
        invariant = Invariant(exact, guesses[len(exact) :])
        invariant.weaken(update, solver)
        invariant.facts += known
        return invariant

    def _atoms_within(self, scope: dict[int, Term], update: Update) -> list[Term]:
        """A loop that has yet to begin counts with its first trip."""
        found = []
        for atom in self._atoms:
            keys = [key for key in atom.variables if key not in self._inputs]
            if all(key in scope or key in self._trips for key in keys):
                term = atom.replacing({key: scope.get(key, constant(0)) for key in keys})
                if term.is_scalar and term.is_known and not term.variables.isdisjoint(update):
                    found.append(term)
        return found


def _sample(terms: list[Term], solver: Solver) -> list[int | None]:
    open_terms = [each for each in terms if each.variables and each.is_known]
    values = solver.values(open_terms) if open_terms and solver.is_possible() else []
    found = dict(zip(open_terms, values, strict=False))
    return [found.get(each, each.number) for each in terms]


def _atoms_of(step: Step, program: Program) -> list[Term]:
    terms = step.terms()
    if isinstance(step, Loop):
        if program.traits[step].is_flat:
            return []
        neighbours = [apply("add", variable(step.trip), each) for each in (-1, 1)]
        terms += [step.goes_on.replacing({step.trip: each}) for each in neighbours]
    found = [terms[0]] if isinstance(step, Branch) else []
    found += [each for term in terms for each in term.subterms() if is_bounded(each)]
    counters = program.counters
    return [e for e in found if THREAD not in e.variables and not counters.isdisjoint(e.variables)]
