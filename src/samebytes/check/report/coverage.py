"""Saying how much a check perturbed, and what it could not reach."""

from collections.abc import Sequence

from samebytes.check.blame.triage import Triage
from samebytes.check.causes.catalogue import ADDRESS_REUSE, CAUSE_OF, CAUSES, PROVOKING
from samebytes.check.causes.modes import ITS_FOLDERS, ITS_HEAP, NO_SHIM
from samebytes.check.causes.records import Cause, WithoutShim
from samebytes.check.causes.tally import Tally
from samebytes.check.runs.process import Capabilities
from samebytes.check.runs.result import STDERR, Result
from samebytes.check.runs.runner import CompletedRun
from samebytes.check.system.terminal import ending, printable

_NEED_ALLOCATOR = "heap was varied only by address randomisation, and uninitialised not at all"
_SHIM = "our preloaded library"
_MOST_PROVOCATIONS = 2


def what_was_varied(history: list[CompletedRun], held: Sequence[str]) -> list[str]:
    """One line for each cause, like `heap: 16 runs, 41,202 allocations`."""
    plain_runs = sum(run.variation.is_plain for run in history)
    lines = [f"{cause.name}: {_extent(cause, history, held)}" for cause in CAUSES]
    return [f"nothing: {_count(plain_runs, 'plain run')}", *lines]


def _extent(cause: Cause, history: list[CompletedRun], held: Sequence[str]) -> str:
    accepted = [factor for factor in cause.factor_names if factor in held]
    if accepted == cause.factor_names:
        return "held"
    phrases = [_count(sum(_varies(run, cause) for run in history), "run")]
    tallies = [run.tally for run in history if run.tally.processes]
    if cause.counted and tallies:
        noun, count_in = cause.counted
        phrases.append(_count(max(map(count_in, tallies)), noun))
    if accepted:
        phrases.append(f"with {', '.join(accepted)} held")
    return ", ".join(phrases)


def _varies(run: CompletedRun, cause: Cause) -> bool:
    if cause.varies_by_itself:
        return True
    return any(
        each.name in run.variation.factors and each.reaches(run.tally) for each in cause.factors
    )


def what_was_provoked(triage: Triage, history: list[CompletedRun]) -> list[str]:
    shown = triage.provoked[:_MOST_PROVOCATIONS]
    return [_provocation(run, triage.held_run(history).result) for run in shown]


def _provocation(run: CompletedRun, held: Result) -> str:
    causes = dict.fromkeys(CAUSE_OF[f].name for f in run.variation.only(PROVOKING).factors)
    if run.result.status == held.status:
        what = "only changed standard error"
    else:
        what = f"was no use, since the command then {ending(run.result.status)}"
    note = f"Varying {' and '.join(causes)} {what}, which is no finding"
    if complaint := _last_new_line(held, run.result):
        return f"{note}: {printable(complaint.decode(errors='replace'))}"
    return f"{note}."


def _last_new_line(held: Result, varied: Result) -> bytes:
    """Of standard error, if that is compared."""
    if STDERR not in held.parts or STDERR not in varied.parts:
        return b""
    usual = set(held.parts[STDERR].read_bytes().splitlines())
    lines = varied.parts[STDERR].read_bytes().splitlines()
    return next((line for line in reversed(lines) if line not in usual), b"")


def what_was_not_reached(
    triage: Triage, history: list[CompletedRun], capabilities: Capabilities
) -> list[str]:
    tally = next((run.tally for run in history if run.variation == triage.baseline), None)
    notes = [_shim_note(triage, tally)] if tally else []
    if tally and tally.processes and tally.launches >= tally.loads:
        notes.append(
            f"The command started a program that did not load {_SHIM}. "
            f"In that one, {_lost_without_shim()}."
        )
    if ITS_FOLDERS in triage.baseline.modes:
        notes.append(
            "The command works only with your own home, cache and temporary folders. A cache "
            "in them could hide a difference."
        )
    if not capabilities.addresses:
        notes.append("This system does not let address randomisation be turned off.")
    # To reuse addresses later is to choose others, so that goes without saying.
    if masked := {factor: by for factor, by in triage.masked.items() if factor != ADDRESS_REUSE}:
        through = " or ".join(dict.fromkeys(masked.values()))
        notes.append(
            f"Varying {' or '.join(masked)} changed the result too, but perhaps only "
            f"through {through}. Cure that first, then check again."
        )
    return [note for note in notes if note]


def _shim_note(triage: Triage, tally: Tally) -> str:
    if NO_SHIM in triage.baseline.modes:
        return f"The command fails with {_SHIM}, so {_lost_without_shim()}."
    if not tally.processes:
        why = "a static binary, or not Linux with glibc"
        return f"The command did not load {_SHIM} ({why}), so {_lost_without_shim()}."
    if ITS_HEAP in triage.baseline.modes:
        return f"The command fails with our allocator, so {_NEED_ALLOCATOR}."
    if tally.heap_exhausted:
        return "Our allocator ran out of addresses, so later allocations were not varied."
    if tally.private_allocators:
        return f"A process has its own malloc, and in that one {_NEED_ALLOCATOR}."
    if not tally.allocations:
        return f"No allocation reached {_SHIM}, so {_NEED_ALLOCATOR}."
    return ""


def _lost_without_shim() -> str:
    clauses = []
    for extent in WithoutShim:
        names = [cause.name for cause in CAUSES if cause.without_shim is extent]
        if names and extent is not WithoutShim.VARIED:
            clauses.append(f"{_listed(names, ' and ')} {extent.value}")
    return _listed(clauses, ", and ")


def _listed(items: list[str], conjunction: str) -> str:
    *first, last = items
    return ", ".join(first) + conjunction + last if first else last


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
