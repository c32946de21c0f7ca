"""Planning the shared buffers of kernels, in the words of the user's own file."""

import re
from functools import reduce
from operator import and_

from samebytes.api import Program
from samebytes.ir.core import Module, Operation
from samebytes.memory import Buffer, Problem
from samebytes.passes.shared_memory.arena import reasons_to_stay_apart
from samebytes.passes.shared_memory.kernels import Kernel, kernels
from samebytes.passes.shared_memory.liveness import Liveness, members
from samebytes.planning.plan import Plan, lay_out

_LINE_AND_COLUMN = re.compile(r'":(\d+):(\d+)')
_NAME = r"%[\w.$-]+"


def plan_kernels(
    program: Program, text: str = "", capacity: int | None = None, steps: int | None = None
) -> list[Plan]:
    """One plan for each kernel. If `program` was read from `text` with its locations, buffers
    get the names that they have there."""
    places = _Places(program.module, text)
    return [_Planner(kernel, places).plan(capacity, steps) for kernel in kernels(program.module)]


class _Places:
    def __init__(self, module: Module, text: str) -> None:
        self.module = module
        self.lines = text.split("\n")
        self.is_own_text = module.source.text == text  # And not what the bridge printed.

    def of(self, op: Operation, location: str | None = None) -> tuple[int, int]:
        """A line and a column, or zeros."""
        if self.is_own_text:
            return self.module.source.line_and_column(op.position)
        location = op.location if location is None else location
        match = _LINE_AND_COLUMN.search(
            self.module.aliases.get(location[len("loc(") : -1], location)
        )
        return (int(match[1]), int(match[2])) if match else (0, 0)

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def describe(self, op: Operation) -> str:
        line = self.of(op)[0]
        return f"the {op.signature.name}" + f" on line {line}" * bool(line)

    def buffer_name(self, kernel: Kernel, number: int) -> str:
        value = kernel.buffers[number].value
        if value.definer is not None:
            line, column = self.of(value.definer)
            found = re.findall(rf"({_NAME})\s*=", self.line(line)[: column + 80 * self.is_own_text])
            return found[0 if self.is_own_text else -1] if found else f"buffer{number}"
        line, column = self.of(kernel.op, value.location)
        if self.is_own_text:
            found = re.findall(rf"({_NAME})\s*:", self.line(line + 1))[
                kernel.first_attribution + number :
            ]
        else:
            found = re.findall(f"^{_NAME}", self.line(line)[column - 1 :])
        return found[0] if found else f"buffer{number}"


class _Planner:
    """A buffer that the pass would leave out of the arena is planned as always live."""

    def __init__(self, kernel: Kernel, places: _Places) -> None:
        self.kernel = kernel
        self.places = places
        self.liveness = Liveness(kernel)
        everywhere = (1 << len(self.liveness.starts)) - 1
        numbers = range(len(kernel.buffers))
        names = [places.buffer_name(kernel, number) for number in numbers]
        self.names = [
            f"{name}#{n}" if names.count(name) > 1 else name for n, name in enumerate(names)
        ]
        self.apart = reasons_to_stay_apart(kernel, self.liveness)
        self.phases = [everywhere if self.apart[n] else self.liveness.phases(n) for n in numbers]

    def plan(self, capacity: int | None, steps: int | None) -> Plan:
        kernel, phases = self.kernel, self.phases
        buffers = [
            Buffer(
                name,
                each.size or 0,
                alignment,
                min(members(live), default=0),
                live.bit_length() or 1,
            )
            for name, each, alignment, live in zip(
                self.names, kernel.buffers, self.liveness.uses.alignments, phases, strict=True
            )
        ]
        conflicts = [(a, b) for b in range(len(phases)) for a in range(b) if phases[a] & phases[b]]
        symbol = kernel.op.signature.attribute("sym_name")
        return Plan(
            title="@" + symbol.strip('"') if symbol else self.places.describe(kernel.op),
            buffers=buffers,
            layout=lay_out(Problem(buffers, conflicts), capacity, steps),
            capacity=capacity,
            spans=[_runs(live) for live in phases],
            time_label="phase: 0 begins at the entry, and each other at a barrier",
            reason=self.reason,
            notes=[
                f"{name} is not counted: {reason}."
                if each.size is None
                else f"{name} shares nothing: {reason}."
                for name, each, reason in zip(self.names, kernel.buffers, self.apart, strict=True)
                if reason
            ],
        )

    def reason(self, numbers: list[int]) -> str:
        liveness = self.liveness
        common = members(reduce(and_, [self.phases[number] for number in numbers]))
        if not common:
            return "each two of them are live in a common phase" if len(numbers) > 2 else ""
        # The phase in which most of them are really used needs the least explaining.
        phase = max(common, key=lambda each: sum(liveness.used[n] >> each & 1 for n in numbers))
        start = self.places.describe(liveness.starts[phase]) if phase else "the kernel's entry"
        used = [self.names[n] for n in numbers if liveness.used[n] >> phase & 1]
        others = [self._why_live(n) for n in numbers if not liveness.used[n] >> phase & 1]
        if not others:
            return f"they may be used after {start}, before any further barrier"
        uses = [f"{', '.join(used)} may be used"] if used else []
        return f"after {start}, {', and '.join(uses + others)}"

    def _why_live(self, number: int) -> str:
        name, escape = self.names[number], self.liveness.uses.escapes.get(number)
        if escape is not None:
            return f"{name} is live because it escapes into {self.places.describe(escape)}"
        if self.apart[number]:
            return f"{name} shares nothing"
        return f"{name} holds values that may be read later"


def _runs(bits: int) -> list[tuple[int, int]]:
    edges = members(bits ^ bits << 1)
    return list(zip(edges[::2], edges[1::2], strict=True))
