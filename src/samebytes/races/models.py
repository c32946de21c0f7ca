"""Going through all the values that some terms can have, one model of z3's at a time."""

from collections.abc import Callable
from typing import TypeVar

from samebytes.races.block.choices import Choices
from samebytes.races.block.suspicions import Reason, StuckError
from samebytes.races.solver import Solver
from samebytes.races.terms import Term, all_of, apply, equality

_UNANSWERED = Reason("z3 cannot tell which ways its threads may take")


class Model(Choices):
    """Whoever asks it would get the same answers wherever its `guard` holds."""

    is_plain = False

    def __init__(self, solver: Solver) -> None:
        super().__init__({})
        self.guard: list[Term] = []
        self.is_found = False
        self._solver = solver
        self._values: dict[object, int] = {}

    def find(self) -> bool:
        if not self.is_found:
            if (answer := self._solver.is_possible()) is None:
                raise StuckError(_UNANSWERED)
            self.is_found = answer
        return self.is_found

    def value(self, term: Term) -> int | None:
        if not term.variables or not term.is_known:
            return term.number
        if (key := term.spelling()) not in self._values:
            if not self.find():
                raise StuckError(Reason("we found no arguments that it may be launched with"))
            self._values[key] = self._solver.value(term)
            self.guard.append(equality(term, self._values[key]))
        return self._values[key]


M = TypeVar("M", bound=Model)


def holds_in_all_cases(
    solver: Solver, facts: list[Term], new_model: Callable[[], M], test: Callable[[M], bool]
) -> bool:
    """`test` gets one model after another, until their guards cover all that `facts` allow."""
    with solver.supposing(facts):
        model = new_model()
        while test(model):
            if not model.guard:
                return True
            solver.assume(apply("not", all_of(model.guard)))
            if not (model := new_model()).find():
                return True
        return False
