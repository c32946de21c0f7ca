"""Planning the shared buffers of kernels, in the words of the user's own file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_

from samebytes.api import Program
from samebytes.ir.core import Module, Operation
from samebytes.ir.places import place_of
from samebytes.memory import Buffer, Problem
from samebytes.memory.flow import meeting, members, runs
from samebytes.passes.shared_memory.arena import reasons_to_stay_apart
from samebytes.passes.shared_memory.kernels import Kernel, kernels
from samebytes.passes.shared_memory.liveness import Liveness
from samebytes.passes.shared_memory.shaders.entry_points import EntryPoint, entry_points
from samebytes.passes.shared_memory.shaders.shader import Shader
from samebytes.planning.plan import Plan, lay_out, told_apart
from samebytes.spirv.dialect import name_in, shader_of

_NAME = r"%[\w.$-]+"


def plan_kernels(
    program: Program, text: str = "", capacity: int | None = None, steps: int | None = None
) -> list[Plan]:
    """One plan for each kernel. If `program` was read from `text` with its locations, buffers
    get the names that they have there."""
    places = _Places(program.module, text)
    if (shader := shader_of(program.module)) is not None:
        entries = entry_points(Shader(shader, program.module.signatures), least_variables=0)
        subjects = [_entry_point(entry) for entry in entries]
    else:
        subjects = [_kernel(kernel, places) for kernel in kernels(program.module)]
    return [_Planner(each, places).plan(capacity, steps) for each in subjects]


@dataclass(frozen=True)
class _Subject:
    """A kernel or an entry point. Without `liveness`, every buffer has a reason to stay apart."""

    title: str
    names: list[str]
    sizes: list[int | None]
    alignments: list[int]
    apart: list[str]
    liveness: Liveness | None
    notes: Sequence[str] = ()


def _kernel(kernel: Kernel, places: "_Places") -> _Subject:
    symbol, liveness = kernel.op.signature.attribute("sym_name"), Liveness(kernel)
    return _Subject(
        title="@" + symbol.strip('"') if symbol else places.describe(kernel.op),
        names=[places.buffer_name(kernel, number) for number in range(len(kernel.buffers))],
        sizes=[each.size for each in kernel.buffers],
        alignments=liveness.uses.alignments,
        apart=reasons_to_stay_apart(kernel, liveness),
        liveness=liveness,
    )


def _entry_point(entry: EntryPoint) -> _Subject:
    shapes = [shape for shape in entry.shapes if shape]
    notes = []
    if len({shape.element for shape in shapes}) > 1:
        notes.append(
            "Variables of different element types share bytes only with --explicit-layout."
        )
    if any(length.value for shape in shapes for length in shape.lengths):
        notes.append("Specialization constants are taken at their defaults.")
    return _Subject(
        title=entry.name,
        names=[
            name_in(each.location)[1:-1] or f"variable{number}"
            for number, each in enumerate(entry.variables)
        ],
        sizes=[shape.size() if shape else None for shape in entry.shapes],
        alignments=[each.element_size & -each.element_size if each else 1 for each in entry.shapes],
        apart=entry.apart,
        liveness=entry.liveness,
        notes=notes,
    )


class _Places:
    def __init__(self, module: Module, text: str) -> None:
        self.module = module
        self.lines = text.split("\n")
        self.is_own_text = module.source.is_own_text

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def describe(self, op: Operation) -> str:
        if self.module.source.is_binary:
            name = op.signature.name.replace("gpu.barrier", "barrier").removeprefix("spv.")
            return f"the {name} at word {op.position}"
        line = place_of(self.module, op)[0]
        return f"the {op.signature.name}" + f" on line {line}" * bool(line)

    def buffer_name(self, kernel: Kernel, number: int) -> str:
        value = kernel.buffers[number].value
        if value.definer is not None:
            line, column = place_of(self.module, value.definer)
            found = re.findall(rf"({_NAME})\s*=", self.line(line)[: column + 80 * self.is_own_text])
            return found[0 if self.is_own_text else -1] if found else f"buffer{number}"
        line, column = place_of(self.module, kernel.op, value.location)
        if self.is_own_text:
            found = re.findall(rf"({_NAME})\s*:", self.line(line + 1))[
                kernel.first_attribution + number :
            ]
        else:
            found = re.findall(f"^{_NAME}", self.line(line)[column - 1 :])
        return found[0] if found else f"buffer{number}"


class _Planner:
    """A buffer that the pass would leave out of the arena is planned as always live."""

    def __init__(self, subject: _Subject, places: _Places) -> None:
        self.subject = subject
        self.places = places
        self.names, liveness = told_apart(subject.names), subject.liveness
        everywhere = (1 << len(liveness.starts)) - 1 if liveness else 1
        self.phases = [
            liveness.phases(number) if liveness and not reason else everywhere
            for number, reason in enumerate(subject.apart)
        ]

    def plan(self, capacity: int | None, steps: int | None) -> Plan:
        subject, phases = self.subject, self.phases
        buffers = [
            Buffer(
                name, size or 0, alignment, min(members(live), default=0), live.bit_length() or 1
            )
            for name, size, alignment, live in zip(
                self.names, subject.sizes, subject.alignments, phases, strict=True
            )
        ]
        notes = [
            f"{name} {'is not counted' if size is None else 'shares nothing'}: {reason}."
            for name, size, reason in zip(self.names, subject.sizes, subject.apart, strict=True)
            if reason
        ]
        return Plan(
            title=subject.title,
            buffers=buffers,
            layout=lay_out(Problem(buffers, meeting(phases)), capacity, steps),
            capacity=capacity,
            spans=[runs(live) for live in phases],
            time_label="phase: 0 begins at the entry, and each other at a barrier",
            reason=self.reason,
            notes=[*notes, *subject.notes],
        )

    def reason(self, numbers: list[int]) -> str:
        liveness = self.subject.liveness
        if liveness is None:
            return "nothing is known of when they are live"
        common = members(reduce(and_, [self.phases[number] for number in numbers]))
        if not common:
            return "each two of them are live in a common phase" if len(numbers) > 2 else ""
        # The phase in which most of them are really used needs the least explaining.
        phase = max(common, key=lambda each: sum(liveness.used[n] >> each & 1 for n in numbers))
        start = self.places.describe(liveness.starts[phase]) if phase else "the kernel's entry"
        used = [self.names[n] for n in numbers if liveness.used[n] >> phase & 1]
        others = [self._why_live(n, liveness) for n in numbers if not liveness.used[n] >> phase & 1]
        if not others:
            return f"they may be used after {start}, before any further barrier"
        uses = [f"{', '.join(used)} may be used"] if used else []
        return f"after {start}, {', and '.join(uses + others)}"

    def _why_live(self, number: int, liveness: Liveness) -> str:
        name, escape = self.names[number], liveness.uses.escapes.get(number)
        if escape is not None:
            return f"{name} is live because it escapes into {self.places.describe(escape)}"
        if self.subject.apart[number]:
            return f"{name} shares nothing"
        return f"{name} holds values that may be read later"
