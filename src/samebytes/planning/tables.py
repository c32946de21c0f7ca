"""Planning buffers whose lifetimes are given."""

from samebytes.memory import Problem
from samebytes.memory.table import read_buffers
from samebytes.planning.plan import Plan, lay_out


def plan_table(
    text: str, name: str = "<string>", capacity: int | None = None, steps: int | None = None
) -> Plan:
    """`text` is a CSV with the columns `id,lower,upper,size` and perhaps `alignment`."""
    buffers = read_buffers(text, name)

    def reason(rows: list[int]) -> str:
        lower, upper = (
            max(buffers[row].lower for row in rows),
            min(buffers[row].upper for row in rows),
        )
        return f"they are live together from {lower} up to {upper}" if lower < upper else ""

    spans = [[(each.lower, each.upper)] for each in buffers]
    layout = lay_out(Problem(buffers), capacity, steps)
    return Plan(name, buffers, layout, capacity, spans, "time", reason)
