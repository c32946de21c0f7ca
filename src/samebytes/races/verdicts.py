"""A kernel's verdict: a proof, or else for each suspicion a witness or a doubt."""

from samebytes.races.block.execution import Budget
from samebytes.races.block.program import Program
from samebytes.races.block.suspicions import Suspicion
from samebytes.races.findings import (
    DEADLOCK,
    DIVERGENT_BARRIER,
    NEVER_WRITTEN,
    OUT_OF_BOUNDS,
    RACES,
    Doubt,
    Fault,
    Findings,
)
from samebytes.races.induction import Induction, Outcome
from samebytes.races.kernels import Kernel
from samebytes.races.solver import Solver
from samebytes.races.witnesses import Arguments, arguments_for, faults_with

_STEPS = 30_000  # For each attempt at a proof, and for all plain runs together.
_MOST_RUNS = 12
_SUSPECTED = {
    **dict.fromkeys(RACES, "a race"),
    DEADLOCK: "a deadlock",
    DIVERGENT_BARRIER: "a barrier that only some threads reach",
    OUT_OF_BOUNDS: "an access outside it",
    NEVER_WRITTEN: "a read of bytes that nobody wrote",
}


def examine(kernel: Kernel, steps: int = _STEPS) -> Findings:
    """The first attempt takes both arms of a branch that only touches memory, and all bytes for an
    address that has many values. If that leaves suspicions, the second tells such cases apart."""
    program, solver = Program(kernel), Solver()
    witnesses = _Witnesses(program, solver, steps)
    outcome = Induction(program, solver, False, steps).prove()
    if (witnesses.unconfirmed(outcome) or any(outcome.gaps)) and outcome.is_coarse:
        precise = Induction(program, solver, True, steps).prove()
        witnesses.unconfirmed(precise)
        outcome = outcome if any(precise.gaps) else precise
    doubts = [*map(_doubt, witnesses.unconfirmed(outcome))]
    doubts += [Doubt(str(each)) for each in [*outcome.gaps, *kernel.gaps] if each]
    return Findings(witnesses.shown(), list(dict.fromkeys(doubts)))


class _Witnesses:
    def __init__(self, program: Program, solver: Solver, steps: int) -> None:
        self._program = program
        self._solver = solver
        self._budget = Budget(steps)
        self._faults: dict[object, Fault] = {}
        self._tried: set[Arguments] = set()
        self._followed: list[object] = []

    def unconfirmed(self, outcome: Outcome) -> list[Suspicion]:
        """Those that are left once their leads have been followed."""
        for subject, leads in outcome.leads.items():
            for lead in leads:
                is_new = not any(each is lead.facts for each in self._followed)
                if is_new and subject not in self._faults and len(self._followed) < _MOST_RUNS:
                    self._followed.append(lead.facts)
                    for arguments in arguments_for(lead, self._program, self._solver):
                        if subject not in self._faults:
                            self._try(arguments)
        left = [
            leads[0].suspicion for key, leads in outcome.leads.items() if key not in self._faults
        ]
        return [each for each in left if not self._follows_from_a_race(each.kind, each)]

    def shown(self) -> list[Fault]:
        """One for each pair of the author's lines, which a compiler may have copied many times."""
        faults: dict[object, Fault] = {}
        for each in self._faults.values():
            lines = frozenset((p.file, p.line) if p.line else p for p in each.places)
            if not self._follows_from_a_race(each.kind, each):
                faults.setdefault((each.summary, lines), each)
        return list(faults.values())

    def _try(self, arguments: Arguments) -> None:
        if arguments not in self._tried:
            self._tried.add(arguments)
            for subject, fault in faults_with(arguments, self._program, self._budget).items():
                self._faults.setdefault(subject, fault)

    def _follows_from_a_race(self, kind: str, read: Fault | Suspicion) -> bool:
        """A read that races with a write may come before it."""
        if kind != NEVER_WRITTEN:
            return False
        place = read.places[0] if isinstance(read, Fault) else read.events[0].origin.place
        return any(each.kind in RACES and place in each.places for each in self._faults.values())


def _doubt(suspicion: Suspicion) -> Doubt:
    events, why = suspicion.events, suspicion.doubt or "no run showed it"
    what = _SUSPECTED.get(suspicion.kind)
    return Doubt(
        f"we cannot rule out {what}: {why}" if what else str(why),
        tuple(dict.fromkeys(each.buffer.name for each in events if each.buffer)),
        tuple(dict.fromkeys(each.origin.place for each in events)),
    )
