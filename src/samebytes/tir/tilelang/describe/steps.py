"""A kernel's statements as the steps that `samebytes.races` knows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from samebytes.races import kernels as steps
from samebytes.races.kernels import Extent, Kernel, Origin, Step, Target
from samebytes.races.terms import THREAD, TRUE, ZERO, Term, apply, constant, variable
from samebytes.tir.tilelang.describe.source_lines import SourceLines
from samebytes.tir.tilelang.describe.variables import Variables
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.accesses import FIRST_LANE, Access, guard_of
from samebytes.tir.tilelang.read.expressions import term_of
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.nodes import header_of, mbarrier_of
from samebytes.tir.tilelang.read.statements import PRODUCER, Statement
from samebytes.tir.tilelang.read.versions import Bind, tir

_WARP_SYNCS = ("sync_warp", "__syncwarp")
_ALL_LANES = constant(0xFFFFFFFF)
_HARMLESS = ("ptx_fence_barrier_init", "get_mbarrier", "tcgen05_before", "tcgen05_after")


def described(kernel: TirKernel, written: Any = None) -> Kernel:
    """`written` is the module that it was lowered from."""
    if (indices := kernel.thread_indices()) is None:
        return Kernel(1, [], gaps=["the number of threads is not constant"])
    if any(each.size is None for each in kernel.shared.values()):
        return Kernel(1, [], gaps=["it has a shared buffer whose size we do not know"])
    variables = Variables(kernel)
    body = _Describer(variables, SourceLines(kernel, written)).body(kernel.body)
    gaps = ["other blocks of its cluster were not run"] if kernel.reaches_other_blocks else []
    if kernel.loses_static_addresses:
        gaps.append("it keeps the address of a static buffer in a variable")
    return Kernel(
        len(indices[THREAD]), body, variables.inputs, variables.assumptions(written), gaps
    )


class _Describer:
    def __init__(self, variables: Variables, lines: SourceLines) -> None:
        self._variables = variables
        self._lines = lines

    def body(self, statements: list[Statement]) -> list[Step]:
        found: list[Step] = []
        for each in statements:
            _Statement(
                self, self._variables, each, Origin(partial(self._lines.place, each)), found
            ).add()
        return found


class _Statement:
    """Adds the steps of one to `found`."""

    def __init__(
        self,
        describer: _Describer,
        variables: Variables,
        statement: Statement,
        origin: Origin,
        found: list[Step],
    ) -> None:
        self._body = describer.body
        self._variables = variables
        self._statement = statement
        self._origin = origin
        self._found = found

    def add(self) -> None:
        statement, node, found = self._statement, self._statement.node, self._found
        self._add_accesses()
        if statement.accesses or not isinstance(node, tir.While):
            self._add_calls()
        if isinstance(node, tir.For):
            self._add_for(node)
        elif isinstance(node, tir.While):
            self._add_while()
        elif statement.bodies:
            found += [steps.Converge(self._origin)] if statement.is_election else []
            condition = self._condition()
            found.append(steps.Branch(self._origin, condition, *map(self._body, statement.bodies)))
        elif isinstance(node, Bind):
            value = self._variables.frozen(self._term(node.value), found, self._origin)
            self._variables.define(node.var, value)
        elif isinstance(node, tir.BufferStore):
            self._variables.store(node, found, self._origin)
        if statement.may_spin and statement.is_loop:
            found.append(steps.BlindSpot(self._origin))

    def _add_calls(self) -> None:
        """One within a choice, such as `a and f()`, may not be made."""
        origin = self._origin
        for name, call, _ in self._statement.calls:
            made = list(self._call(name, call))
            if name.startswith(intrinsics.CONVERGING):
                masks = [*self._numbers(call), _ALL_LANES] if name.endswith(_WARP_SYNCS) else [None]
                made.append(steps.Converge(origin, masks[0]))
            if call is not None and intrinsics.is_foreign(getattr(call.op, "name", ""), name):
                made.append(steps.BlindSpot(origin))
            if made and (guard := guard_of(header_of(self._statement.node), call)) is not TRUE:
                made = [steps.Branch(origin, self._resolved(guard), made, [])]
            self._found += made

    def _resolved(self, term: Term) -> Term:
        return self._variables.resolve(term, self._found, self._origin)

    def _term(self, node: Any) -> Term:
        return self._resolved(term_of(node))

    def _condition(self) -> Term:
        statement = self._statement
        condition = self._resolved(statement.condition)
        if condition.is_known or statement.diverges or not statement.orders:
            return condition
        return apply("ne", self._variables.any_number(self._found, self._origin), 0)

    def _add_for(self, node: Any) -> None:
        variables, trip = self._variables, self._variables.new_key()
        header = node.min, node.extent, 1 if node.step is None else node.step
        first, extent, step = [
            variables.frozen(self._term(e), self._found, self._origin) for e in header
        ]
        done, trips = apply("mul", variable(trip), step), None
        if extent.number is not None and step.number and step.number > 0:
            trips = max(0, -(-extent.number // step.number))
        variables.define(node.loop_var, apply("add", done, first))
        body, goes_on = self._body(self._statement.bodies[0]), apply("lt", done, extent)
        if trips != 0:
            name = f"for {node.loop_var.name}"
            self._found.append(steps.Loop(self._origin, name, trip, goes_on, trips, body))

    def _add_while(self) -> None:
        """What its condition needs or does comes anew in each trip."""
        found, origin, count = self._found, self._origin, len(self._found)
        if not self._statement.accesses:  # Or else its body ends with its condition.
            self._add_calls()
        goes_on = self._condition()
        body, found[count:] = found[count:], []
        if body:
            body.append(steps.Branch(origin, goes_on, [], [steps.Jump(origin, Target.END_OF_LOOP)]))
            goes_on = TRUE
        body += self._body(self._statement.bodies[0])
        found.append(steps.Loop(origin, "while", self._variables.new_key(), goes_on, None, body))

    def _add_accesses(self) -> None:
        """A wide reduction has a barrier before its write, and another before its read."""
        statement = self._statement
        name = next((n for n, _, _ in statement.calls if n.startswith(intrinsics.ALL_REDUCE)), "")
        reads = [each for each in statement.accesses if each.extent is Extent.AT_LEAST]
        for access in statement.accesses:
            if (
                reads
                and intrinsics.is_barrier(name)
                and (phase := _phase_of(access, reads[0], statement.accesses))
            ):
                count = intrinsics.reduction_threads(name) or 0
                number = constant(phase if count else 0)
                self._found.append(steps.Barrier(self._origin, number, constant(count)))
            self._found += list(self._access(access))

    def _access(self, access: Access) -> Iterator[Step]:
        step = steps.Access(
            self._origin,
            access.buffer,
            access.is_write,
            access.extent,
            self._resolved(access.start),
            access.length,
            self._resolved(access.guard),
            access.repeats,
            access.queue,
            access.team,
            access.is_atomic,
            any(name.startswith("atomic_store") for name, _, _ in self._statement.calls),
            cache(partial(self._variables.is_of_data, access.start)),
            cache(self._stored),
        )
        yield step
        if access.extent is Extent.AT_LEAST:
            step = replace(step, guard=step.guard if access.queue else TRUE)
            if cover := access.cover:
                start = self._resolved(cover.start)
                yield replace(step, extent=Extent.AT_MOST, start=start, length=cover.length)
            else:
                yield replace(step, extent=Extent.UNKNOWN)

    def _stored(self) -> list[Term]:
        node = self._statement.node
        is_store = isinstance(node, tir.BufferStore)
        values = [node.value] if is_store else list(getattr(node.value, "args", []))
        return [term for each in values for term in self._variables.deciders(each)] or [ZERO]

    def _call(self, name: str, call: Any) -> Iterator[Step]:
        origin = self._origin
        if name in intrinsics.JUMPS and not any(e.is_loop for e in self._statement.ancestry()):
            yield steps.Obstacle(origin, "`{}` has come to stand outside its loop")
        elif name in intrinsics.EXITS:
            target = Target.END_OF_KERNEL if name in intrinsics.RETURNS else Target.END_OF_LOOP
            yield steps.Jump(origin, Target.NEXT_TRIP if name == "continue_loop" else target)
        elif name in (intrinsics.SYNC, "named_barrier_arrive"):
            number, count = [*self._numbers(call), ZERO, ZERO][:2]
            yield steps.Barrier(origin, number, count, waits=name == intrinsics.SYNC)
        elif name.startswith(intrinsics.BLOCK_BARRIERS):
            yield steps.Barrier(origin)
        elif name in intrinsics.COMMITS:
            yield steps.Commit(origin, intrinsics.COMMITS[name])
        elif name in intrinsics.WAITS:
            yield steps.Drain(origin, intrinsics.WAITS[name], [*self._numbers(call), ZERO][0])
        elif name == intrinsics.MBARRIER_SETUP or intrinsics.is_handshake(name):
            if name.startswith(_HARMLESS):
                return
            if mbarrier := next(filter(None, map(mbarrier_of, call.args)), None):
                yield self._on_mbarrier(name, call, mbarrier[0], self._term(mbarrier[1]))
            else:
                yield steps.Obstacle(origin, "we do not know what `{}` waits for or signals")

    def _on_mbarrier(self, name: str, call: Any, array: int, index: Term) -> Step:
        origin, accesses = self._origin, self._statement.accesses
        signal = partial(steps.Signal, origin, array, index)
        if name.startswith("tma_load") and accesses and all(each.length for each in accesses):
            return signal(False, constant(-sum(e.length for e in accesses)), intrinsics.LOADS)
        match name, [] if intrinsics.queue_of(name) else self._numbers(call):
            case intrinsics.MBARRIER_SETUP, [count]:
                return steps.Setup(origin, array, index, count)
            case "mbarrier_wait_parity", [parity]:
                is_led = self._statement.role == PRODUCER  # Its other warps may only wait.
                return steps.Await(origin, array, index, apply("floormod", parity, 2), is_led)
            case "mbarrier_expect_tx", [size]:
                return signal(False, size)
            case "ptx_arrive_barrier_expect_tx", [size]:
                return signal(True, size)
            case "ptx_arrive_barrier", []:
                return signal(True)
            case "ptx_cp_async_barrier" | "ptx_cp_async_barrier_noinc", []:
                return signal(name.endswith("noinc"), ZERO, intrinsics.COPIES)
            case "tcgen05_mma_arrive", _:  # It elects one lane itself.
                return steps.Branch(
                    origin, FIRST_LANE, [signal(True, ZERO, intrinsics.TENSOR_CORE)], []
                )
        return steps.Obstacle(origin, "we do not know what `{}` does to its mbarrier")

    def _numbers(self, call: Any) -> list[Term]:
        """Its integer arguments other than an mbarrier."""
        return [self._term(a) for a in call.args if "int" in str(a.dtype) and not mbarrier_of(a)]


def _phase_of(access: Access, read: Access, accesses: list[Access]) -> int:
    """1 for the write that comes right before the `read` of a reduction, 2 for that, and else 0."""
    distance = accesses.index(read) - accesses.index(access)
    return 2 - distance if distance in (0, 1) else 0
