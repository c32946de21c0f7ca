"""What a kernel or an entry point uses of shared memory, in terms of its phases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from samebytes.analysis.shared_memory.liveness import Liveness
from samebytes.memory.sharing import Arena, LiveBuffer, end_to_end, height_in_any_order
from samebytes.planning.explaining import TimeAxis, explain
from samebytes.planning.plan import Plan
from samebytes.planning.source_names import SourceNames


@dataclass(frozen=True)
class Usage:
    """`liveness` describes the first buffers. Any others are apart. It `needs_pass` unless its
    compiler makes the arenas unasked. `uncounted` names the code that may need memory of its own,
    and says why that is not known. `only_estimate` is why the target's compiler may make other
    buffers. `position` is that of its function in the source."""

    title: str
    buffers: list[LiveBuffer]
    arenas: Sequence[Arena] = ()
    liveness: Liveness | None = None
    notes: Sequence[str] = ()
    needs_pass: bool = True
    uncounted: Mapping[str, str] = field(default_factory=dict)
    only_estimate: str = ""
    position: int = 0

    def heights(self) -> tuple[int, int]:
        """In our order, and at most in any."""
        height = end_to_end(self.buffers, self.arenas).height
        return height, height_in_any_order(self.buffers, self.arenas)

    def plan(
        self, source_names: SourceNames, capacity: int | None, static_capacity: int | None
    ) -> Plan:
        buffers, layout = self.buffers, end_to_end(self.buffers, self.arenas, capacity)
        phases = TimeAxis(
            label="phase: 0 begins at the entry, and each other at a barrier",
            length=len(self.liveness.starts) if self.liveness else 1,
            common="in a common phase",
            why_live=partial(self._why_live, source_names),
        )
        notes = [
            f"{b.name} shares nothing: {b.apart}." for b in buffers if b.apart and not b.why_open
        ]
        if self.needs_pass and end_to_end(buffers, []).height > layout.height:
            notes.insert(0, "This is the layout after `samebytes opt -p merge-shared-memory`.")
        notes += [
            f"{name} is not counted: {why}; pass --size {name}=BYTES."
            for name, why in self.uncounted.items()
        ]
        notes += self._obstacles(source_names)
        if self.only_estimate:
            notes.append(f"This is an estimate: {self.only_estimate}.")
        static = [replace(each, size=0) if each.is_dynamic else each for each in buffers]
        plan = replace(
            explain(self.title, buffers, layout, capacity, phases),
            notes=[*notes, *self.notes],
            static_bytes=end_to_end(static, self.arenas).height,
            static_capacity=static_capacity,
        )
        return replace(plan, doubt=self._doubt(plan, static))

    def _obstacles(self, source_names: SourceNames) -> list[str]:
        """What keeps the analysis from seeing what the author may see."""
        liveness, notes = self.liveness, list[str]()
        if liveness is None or len(liveness.used) < 2:
            return notes
        if ignored := liveness.ignored_barriers():
            others = f", nor do {len(ignored) - 1} more" if len(ignored) > 1 else ""
            notes.append(
                f"Threads may not all reach {source_names.describe(ignored[0])} together, "
                f"so it does not count{others}. A condition before it depends on a thread's id or "
                "on a load."
            )
        is_kept_idle = any(k & ~u for k, u in zip(liveness.kept, liveness.used, strict=True))
        if is_kept_idle and not liveness.kernel.block_size:
            notes.append(
                "The file does not fix the workgroup's size, so a buffer that the threads "
                "rewrite together counts as keeping its old values."
            )
        return notes

    def _doubt(self, plan: Plan, static: list[LiveBuffer]) -> str:
        capacity, static_capacity = plan.capacity, plan.static_capacity
        if capacity is None:
            return ""
        if self.only_estimate:
            return "the sizes are only an estimate"
        if static_capacity is not None and plan.layout.bound <= capacity:
            least = end_to_end(static, self.arenas).bound
            if least <= static_capacity < plan.static_bytes:
                return f"with more --steps, what is static might come within {static_capacity:,}"
        if not plan.fits:
            return ""
        if self.uncounted:
            spare = capacity - plan.layout.height
            return f"{spare:,} are left for {', '.join(self.uncounted)}, which may need more"
        for buffers, limit in ((self.buffers, capacity), (static, static_capacity)):
            if limit is not None and (most := height_in_any_order(buffers, self.arenas)) > limit:
                return f"in another order, padding may take them to {most:,}, past {limit:,}"
        return ""

    def _why_live(self, source_names: SourceNames, numbers: list[int], common: list[int]) -> str:
        buffers, liveness = self.buffers, self.liveness
        if liveness is None:
            return "nothing is known of when they are live"
        used_in = {n: liveness.used[n] if n < len(liveness.used) else 0 for n in numbers}
        # The phase in which most of them are really used needs the least explaining.
        phase = max(common, key=lambda each: sum(used_in[n] >> each & 1 for n in numbers))
        start = source_names.describe(liveness.starts[phase]) if phase else "the kernel's entry"
        used, others, escapes = [], [], liveness.uses.escapes
        for number in numbers:
            name = buffers[number].name
            if used_in[number] >> phase & 1:
                used.append(name)
            elif number in escapes:
                others.append(
                    f"{name} is live because it escapes into "
                    + source_names.describe(escapes[number])
                )
            elif buffers[number].apart:
                others.append(f"{name} shares nothing")
            else:
                others.append(f"{name} is read later, and is not proved to be rewritten first")
        if not used and all(buffers[n].apart and n not in escapes for n in numbers):
            return "they share nothing"
        if not others:
            return f"they may be used after {start}, before any further barrier"
        uses = [f"{', '.join(used)} may be used"] if used else []
        return f"after {start}, {', and '.join(uses + others)}"
