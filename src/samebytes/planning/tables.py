"""Planning buffers whose lifetimes are given."""

from dataclasses import replace

from samebytes.errors import InputError
from samebytes.memory import Buffer, Layout, Problem, solve
from samebytes.memory.problem import OPTIMAL
from samebytes.memory.table import MAY_BE_ROUNDED, read_buffers
from samebytes.memory.validator import first_overlap
from samebytes.planning.plan import DOES_NOT_FIT, Plan

_MOST_WARNINGS = 3

# A small problem is worth minimising even if the question is only whether it fits.
_SMALL = 64
_STEPS_IF_SMALL = 2_000_000


def plan_table(
    text: str,
    name: str = "<string>",
    capacity: int | None = None,
    steps: int | None = None,
    *,
    repack: bool = False,
) -> Plan:
    """`text` is a CSV with the columns `id,lower,upper,size`, and perhaps `alignment`, `gaps` and
    `offset`. A buffer keeps the offset that it states, unless `repack` is given."""
    warnings: list[str] = []
    buffers = read_buffers(text, name, repack, warnings.append)
    notes = warnings[:_MOST_WARNINGS]
    if hidden := len(warnings) - len(notes):
        notes.append(f"The like holds for {hidden:,} more.")
    if overlap := _stale_overlap(buffers):
        notes.append(f"{overlap} overlap at their stated offsets, so all are laid out anew.")
        buffers = [replace(each, offset=None) for each in buffers]
    if pins := sum(each.offset is not None for each in buffers):
        notes.append(f"Stated offsets are kept: {pins:,} of {len(buffers):,}. --repack drops them.")
    try:
        layout = _lay_out(Problem(buffers), capacity, steps)
    except InputError as error:
        advice = "; --repack drops the stated offsets" if pins else ""
        raise InputError(error.message + advice, name) from None

    def reason(rows: list[int]) -> str:
        return _when_live_together([buffers[row] for row in rows])

    plan = Plan(name, buffers, layout, capacity, "time", reason, notes)
    return replace(plan, doubt=_doubt(plan, warnings))


def _doubt(plan: Plan, warnings: list[str]) -> str:
    if plan.capacity is None:
        return ""
    if any(MAY_BE_ROUNDED in each for each in warnings):
        return "a number may have been rounded; write it with all its digits"
    if warnings and plan.verdict == DOES_NOT_FIT:
        return "they need more than that, unless the windows of their gaps are used"
    return ""


def _stale_overlap(buffers: list[Buffer]) -> str:
    """An offset in every row is an earlier layout. Once sizes or lifetimes have changed under it,
    there is nothing to keep."""
    offsets = [each.offset for each in buffers]
    pair = [] if None in offsets else first_overlap(Problem(buffers), offsets)
    return " and ".join(each.name for each in pair)


def _lay_out(problem: Problem, capacity: int | None, steps: int | None) -> Layout:
    if capacity is not None and len(problem.buffers) <= _SMALL:
        lowest = solve(problem, steps=_STEPS_IF_SMALL if steps is None else steps)
        if lowest.status == OPTIMAL and lowest.height <= capacity:
            return lowest
    return solve(problem, capacity, steps)


def _when_live_together(buffers: list[Buffer]) -> str:
    common = buffers[0].spans()
    for buffer in buffers[1:]:
        cuts = [(max(a, c), min(b, d)) for a, b in common for c, d in buffer.spans()]
        common = [(lower, upper) for lower, upper in cuts if lower < upper]
    if common:
        return f"they are live together from {common[0][0]} up to {common[0][1]}"
    return "each two of them are live at a common time" if len(buffers) > 2 else ""
