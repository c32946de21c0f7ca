"""Saying how much a check perturbed, and what it could not reach."""

from collections.abc import Sequence

from samebytes.check.blame.triage import Triage
from samebytes.check.causes.tally import Tally
from samebytes.check.causes.variation import (
    CAUSE_OF,
    DIRECTORY_ORDER,
    FACTORS_OF,
    HEAP,
    ITS_FOLDERS,
    ITS_HEAP,
    NO_SHIM,
    PROVOKING,
    RANDOMNESS,
    SORT_TIES,
    THREADS,
    TIME,
    UNINITIALISED,
)
from samebytes.check.runs.process import Capabilities
from samebytes.check.runs.result import STDERR
from samebytes.check.runs.runner import CompletedRun
from samebytes.check.system.terminal import ending, printable

_COUNTED = {
    HEAP: ("allocations", "allocation"),
    SORT_TIES: ("sorts_with_ties", "tied qsort call"),
    DIRECTORY_ORDER: ("listings", "listing"),
    TIME: ("clock_reads", "clock reading"),
    THREADS: ("threads", "new thread"),
}

_ONLY_BY_SHIM = (UNINITIALISED, SORT_TIES, DIRECTORY_ORDER, TIME)
_NEED_ALLOCATOR = "heap was varied only by address randomisation, and uninitialised not at all"
_NEED_SHIM = (
    "uninitialised, sort-ties, directory-order and time were not varied, path and environment "
    "only through variables, and heap only by address randomisation"
)


def what_was_varied(history: list[CompletedRun], held: Sequence[str]) -> list[str]:
    """One line for each cause, like `heap: 16 runs, 41,202 allocations`."""
    tallies = [run.tally for run in history if run.tally.processes]
    lines = [f"nothing: {_count(sum(run.variation.is_plain for run in history), 'plain run')}"]
    for cause, factors in FACTORS_OF.items():
        varying = [run for run in history if run.variation.only(factors).factors]
        if cause in _ONLY_BY_SHIM:
            varying = [run for run in varying if run.tally.processes]
        line = _count(len(history if cause == RANDOMNESS else varying), "run")
        if cause in _COUNTED and tallies:
            field, noun = _COUNTED[cause]
            line += f", {_count(max(getattr(tally, field) for tally in tallies), noun)}"
        accepted = [factor for factor in factors if factor in held]
        line += f", with {', '.join(accepted)} held" * bool(accepted)
        lines.append(f"{cause}: {'held' if len(accepted) == len(factors) else line}")
    return lines


def what_was_provoked(triage: Triage, history: list[CompletedRun]) -> list[str]:
    notes = []
    for run in triage.provoked:
        held, result = triage.held_run(history).result, run.result
        causes = dict.fromkeys(CAUSE_OF[f] for f in run.variation.only(PROVOKING).factors)
        lines = [
            each.parts[STDERR].read_bytes().splitlines()
            for each in (held, result)
            if STDERR in each.parts
        ]
        usual = set(lines[0]) if lines else set()
        said = next(
            (line for line in reversed(lines[-1] if lines else []) if line not in usual), b""
        )
        what = "only changed standard error"
        if result.status != held.status:
            what = f"was no use, since the command then {ending(result.status)}"
        note = f"Varying {' and '.join(causes)} {what}, which is no finding"
        notes.append(note + (f": {printable(said.decode(errors='replace'))}" if said else "."))
    return notes[:2]


def what_was_not_reached(
    triage: Triage, history: list[CompletedRun], capabilities: Capabilities
) -> list[str]:
    tally = next((run.tally for run in history if run.variation == triage.baseline), None)
    notes = [_shim_note(triage, tally)] if tally else []
    if tally and tally.processes and tally.launches >= tally.loads:
        notes.append(
            f"The command started a program that did not load the shim. In that one, {_NEED_SHIM}."
        )
    if ITS_FOLDERS in triage.baseline.modes:
        notes.append(
            "The command works only with your own home, cache and temporary folders. A cache "
            "in them could hide a difference."
        )
    if not capabilities.addresses:
        notes.append("This system does not let address randomisation be turned off.")
    if triage.masked:
        through = " or ".join(dict.fromkeys(triage.masked.values()))
        notes.append(
            f"Varying {' or '.join(triage.masked)} changed the result too, but perhaps only "
            f"through {through}. Cure that first, then check again."
        )
    return [note for note in notes if note]


def _shim_note(triage: Triage, tally: Tally) -> str:
    if NO_SHIM in triage.baseline.modes:
        return f"The command fails with the shim preloaded, so {_NEED_SHIM}."
    if not tally.processes:
        return f"The shim did not load (a static binary, or not Linux with glibc), so {_NEED_SHIM}."
    if ITS_HEAP in triage.baseline.modes:
        return f"The command fails with our allocator, so {_NEED_ALLOCATOR}."
    if tally.heap_exhausted:
        return "Our allocator ran out of addresses, so later allocations were not varied."
    if tally.private_allocators:
        return f"A process has its own malloc, and in that one {_NEED_ALLOCATOR}."
    if not tally.allocations:
        return f"No allocation reached the shim, so {_NEED_ALLOCATOR}."
    return ""


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
