"""A kernel as a tree of statements."""

from math import prod
from typing import Any

import numpy as np

from samebytes.alignment import aligned
from samebytes.dataflow import members, or_all
from samebytes.races.kernels import Extent
from samebytes.races.terms import THREAD, Term, apply, constant
from samebytes.tir.tilelang.read import intrinsics, versions
from samebytes.tir.tilelang.read.accesses import Access, AccessReader, Allocation
from samebytes.tir.tilelang.read.divergence import Divergence
from samebytes.tir.tilelang.read.expressions import term_of
from samebytes.tir.tilelang.read.nodes import (
    constant_of,
    header_of,
    key_of,
    name_of,
    nodes_in,
    parts_of,
    scope_of,
)
from samebytes.tir.tilelang.read.statements import Statement
from samebytes.tir.tilelang.read.versions import SCOPES, Allocate, Bind, tir

_READ, _WRITE = 1, 2
_ADDRESSES = ("handle", "uint64", "int64", "uint32")
_FIELDS = ("a", "b", "value", "true_value", "false_value", "body")
_ARENA_ALIGNMENT, _STATIC_ALIGNMENT = 1024, 16
END = -1  # In a path, the place after a statement.
_CONTROL = (tir.For, tir.While, tir.IfThenElse)


class TirKernel:
    """`buffers` are those in dynamic shared memory, in the order of their allocation. Those of a
    function that has been merged are the ones of its `original`.

    Raises `NotImplementedError` for a statement of a kind that we do not know.
    """

    def __init__(self, function: Any, original: "TirKernel | None" = None) -> None:
        self.function = function
        self.buffers: list[Allocation] = []
        self.extents: dict[str, tuple[Any, Any]] = {}  # By tag, each index with its extent.
        self.definitions: dict[int, Statement] = {}
        self.stores: dict[int, list[Statement]] = {}  # To each local buffer.
        self.tensors: dict[int, Any] = {}  # The buffers that are loaded from, by their variables.
        self.assumptions: list[Term] = []
        self.named_barriers: set[int | None] = set()
        self.may_lose_threads = False
        self.reaches_other_blocks = self.loses_warp_syncs = False
        self.loses_static_addresses = False  # We follow only those of dynamic buffers.
        self.written_remotely = self.read_remotely = 0  # By other blocks of a cluster.
        self.static_bytes = self.arena_bytes = 0
        self.divergence = Divergence(function.body)
        self._original = original
        self.shared: dict[int, Allocation] = {}
        self._reader = AccessReader(self.shared)
        self._pointees: dict[int, int] = {}  # For a variable, the buffers that it may lead to.
        self._is_copying = False
        for each in original.buffers if original else []:
            self._add_buffer(each.variable, each.size)
        self.body = self._sequence(function.body, (), None, False)
        if self.buffers:  # ptxas puts the arena after the static buffers.
            self.static_bytes = aligned(self.static_bytes, _ARENA_ALIGNMENT)

    @property
    def has_constant_sizes(self) -> bool:
        return all(each.size is not None for each in self.buffers)

    def thread_indices(self) -> dict[int, Any] | None:
        """The value for every thread of `THREAD` and of each index, if their number is constant."""
        if not all(sizes := [size for _, size in self._thread_axes()]):
            return None
        indices = self.indices_of(constant(np.arange(prod(sizes))))
        return {key: each.datum for key, each in indices.items()}

    def indices_of(self, thread: Term) -> dict[int, Term]:
        """`THREAD` and each index, for the thread of that number."""
        indices, stride = {THREAD: thread}, 1
        for key, size in self._thread_axes():
            along = apply("floormod", apply("floordiv", thread, stride), size)
            indices[key], stride = along if size > 1 else constant(0), stride * size
        return indices

    def _thread_axes(self) -> list[tuple[int, int]]:
        """The key of each index, and its size or 0."""
        axes = [self.extents[tag] for tag in sorted(self.extents) if tag.startswith("threadIdx")]
        return [(key_of(index), constant_of(extent) or 0) for index, extent in axes]

    def _sequence(
        self, node: Any, path: tuple[int, ...], parent: Statement | None, is_specialised: bool
    ) -> list[Statement]:
        before: list[Any] = []
        after: list[Any] = []
        was_copying = self._is_copying
        if isinstance(node, tir.AttrStmt):
            is_specialised |= node.attr_key == "kWarpSpecializationScope"
            self._attribute(node)
            if node.attr_key == "tl.assume":
                self._assume(node.node, path, parent)
            before, after = versions.implied_by(node)
        elif not isinstance(node, (tir.SeqStmt, tir.DeclBuffer)):
            before = [node, *(versions.initial_stores(node) if isinstance(node, Allocate) else [])]
        found = [self._statement(each, path, parent, is_specialised) for each in before]
        for n, part in enumerate([] if isinstance(node, _CONTROL) else parts_of(node)):
            found += self._sequence(part, (*path, n), parent, is_specialised)
        self._is_copying = was_copying
        return found + [self._statement(each, path, parent, False) for each in after]

    def _attribute(self, node: Any) -> None:
        if node.attr_key == "thread_extent":
            self.extents[node.node.thread_tag] = node.node.var, node.value
        self._is_copying |= versions.IMPLIES_QUEUES and node.attr_key == "async_scope"

    def _assume(self, condition: Any, path: tuple[int, ...], parent: Statement | None) -> None:
        """It holds only where it is reached."""
        around, fact = parent.ancestry() if parent else [], term_of(condition)
        if self.may_lose_threads or not all(isinstance(e.node, tir.IfThenElse) for e in around):
            return
        for each in around:
            is_elsewhere = each.condition if path[len(each.path)] else apply("not", each.condition)
            fact = apply("or", is_elsewhere, fact)
        self.assumptions.append(fact)

    def _statement(
        self, node: Any, path: tuple[int, ...], parent: Statement | None, is_specialised: bool
    ) -> Statement:
        statement = Statement(node, path, parent)
        if isinstance(node, Allocate):
            self._allocate(node, statement)
        elif isinstance(node, _CONTROL):
            self._control(node, statement)
            statement.is_specialised = is_specialised and not statement.is_loop
            statement.may_spin |= self._may_spin(statement)
            statement.has_divergent_handshake |= statement.may_spin
        elif not (isinstance(node, Bind) and key_of(node.var) in self.shared):
            self._scan(header_of(node) if isinstance(node, SCOPES) else node, statement)
            self._define(node, statement)
        return statement

    def _allocate(self, node: Any, statement: Statement) -> None:
        variable, dtype, shape = versions.allocated_by(node)
        if scope_of(variable) == "shared.dyn":
            if key_of(variable) not in self.shared and self._original is None:
                statement.allocates = self._add_buffer(variable, _size_of(dtype, shape)).bit
        elif scope_of(variable).startswith("shared"):
            stated = self.function.attrs.get("tl.smem_alignment_map", {}).get(variable.name, 1)
            size, start = _size_of(dtype, shape), aligned(self.static_bytes, int(stated))
            self.static_bytes = aligned(start + (size or 0), _STATIC_ALIGNMENT)
            if scope_of(variable) == "shared":
                self.shared[key_of(variable)] = Allocation(variable.name, size, None, variable)

    def _add_buffer(self, variable: Any, size: int | None) -> Allocation:
        buffer = Allocation(variable.name, size, None, variable, 1 << len(self.buffers))
        self.buffers.append(buffer)
        self.shared[key_of(variable)], self._pointees[key_of(variable)] = buffer, buffer.bit
        return buffer

    def _control(self, node: Any, statement: Statement) -> None:
        steering = [node.min, node.extent] if isinstance(node, tir.For) else [node.condition]
        if steering := [each for each in steering if not isinstance(each, tir.IntImm)]:
            self._scan(header_of(node), statement)
        statement.opaque |= statement.touches
        for arm, part in enumerate(parts_of(node)):
            statement.bodies.append(self._sequence(part, (*statement.path, arm), statement, False))
            for inner in statement.bodies[-1]:
                inner.arm = arm
                statement.absorb(inner)
        if isinstance(node, tir.While) and statement.accesses:  # It reads them after each trip too.
            again = self._statement(header_of(node), (*statement.path, 0, END), statement, False)
            statement.bodies[0].append(again)
        if isinstance(node, tir.IfThenElse):
            statement.bodies += [[]] * (2 - len(statement.bodies))
        if statement.has_accesses or statement.orders:
            indices = [
                key_of(v) for tag, (v, _) in self.extents.items() if tag.startswith("thread")
            ]
            differs = self.divergence.differs_by_thread
            statement.diverges = any(differs(each, indices) for each in steering)
        if statement.diverges and statement.has_handshake and not statement.is_election:
            statement.has_divergent_handshake = True

    def _may_spin(self, control: Statement) -> bool:
        if control.calls_foreign and control.diverges and not control.is_specialised:
            return True
        may_be_left = control.has_jump or control.has_return
        is_open = isinstance(control.node, tir.While) or (control.is_loop and may_be_left)
        return is_open and self.divergence.is_polled_by(control.node)

    def _define(self, node: Any, statement: Statement) -> None:
        if isinstance(node, Bind):
            self.definitions[key_of(node.var)] = statement
            self._point(node.var, self._pointed_at(node.value))
        elif isinstance(node, tir.BufferStore):
            data = node.buffer.data
            statement.writes |= self._pointees.get(key_of(data), 0) & self._own(data)
            self._point(data, self._pointed_at(node.value))
            if key_of(data) not in self.shared:
                self.stores.setdefault(key_of(data), []).append(statement)
            elif self._is_copying:
                statement.accesses[-1].queue, statement.has_queues = intrinsics.COPIES, True
                statement.calls.append(("ptx_cp_async", None, statement.writes))
        elif not isinstance(node, (tir.Evaluate, tir.AssertStmt)):
            raise NotImplementedError(type(node).__name__)
        if isinstance(node, Bind | tir.BufferStore) and not statement.calls:
            self.loses_static_addresses |= self._keeps_static_address(node.value)
        self._add_hidden_accesses(statement)

    def _keeps_static_address(self, value: Any) -> bool:
        if not str(value.dtype).startswith(_ADDRESSES) or len(self.shared) == len(self.buffers):
            return False
        calls = nodes_in(tir.Evaluate(value), "Call")
        return any(p and not p.buffer.bit for p in map(self._reader.pointer, [value, *calls]))

    def _own(self, data: Any) -> int:
        """A store to a local changes only that, whatever it points to."""
        return 0 if scope_of(data).startswith("local") else -1

    def _add_hidden_accesses(self, statement: Statement) -> None:
        """Those through a pointer that was kept in a variable."""
        seen = or_all([access.buffer.bit for access in statement.accesses])
        names = [name for name, _, buffers in statement.calls if buffers]
        if not any(name in (*intrinsics.DESCRIPTORS, intrinsics.DESCRIPTOR_STEP) for name in names):
            queue = next(filter(None, map(intrinsics.queue_of, names)), "")
            for buffer in [self.buffers[number] for number in members(statement.touches & ~seen)]:
                is_write = bool(statement.writes & buffer.bit)
                statement.accesses.append(Access(buffer, is_write, Extent.UNKNOWN, queue=queue))
                statement.has_accesses = True

    def _scan(self, node: Any, statement: Statement) -> None:
        inside = nodes_in(node, "BufferLoad", "Call")
        for expression in inside:
            if isinstance(expression, tir.Call):
                self._call(expression, statement)
            else:
                buffer = expression.buffer
                self.tensors[key := key_of(buffer.data)] = buffer
                if key in self._pointees:
                    statement.reads |= self._pointees[key] & self._own(buffer.data)
        statement.accesses = self._reader.accesses(node, inside)
        statement.has_accesses = bool(statement.accesses)

    def _call(self, call: Any, statement: Statement) -> None:
        name = name_of(call)
        if name.startswith(intrinsics.INERT):
            return
        if name == intrinsics.SYNC and not call.args[0].value.startswith("shared"):
            if call.args[0].value == "warp" and not versions.SYNCS_WARPS:
                self.loses_warp_syncs = True
                return
            name = "sync_warp" if call.args[0].value == "warp" else "cluster_sync"
        if name.startswith("device_assert"):
            self._assume(call.args[0], statement.path, statement.parent)
        pointed = self._follow_pointers(name, call, statement)
        statement.calls.append((name, call, pointed))
        statement.calls_foreign |= intrinsics.is_foreign(getattr(call.op, "name", ""), name)
        statement.has_jump |= name in intrinsics.JUMPS
        statement.has_return |= name in intrinsics.RETURNS
        statement.has_handshake |= intrinsics.is_handshake(name) or self._is_named(name, call)
        statement.has_barrier |= intrinsics.is_barrier(name)
        statement.has_wait |= name in intrinsics.COMMITS or name in intrinsics.WAITS
        statement.has_queues |= statement.has_wait or bool(intrinsics.queue_of(name))
        statement.converges |= name.startswith(intrinsics.CONVERGING)
        self.may_lose_threads |= statement.has_return
        self.reaches_other_blocks |= intrinsics.reaches_other_blocks(name)

    def _is_named(self, name: str, call: Any) -> bool:
        """Whether it is a barrier that the user numbered. Those of `ThreadSync` stay in a role."""
        if name != intrinsics.SYNC or len(call.args) == 1:
            return False
        self.named_barriers.add(number := constant_of(call.args[1]))
        return self._original is None or number in self._original.named_barriers

    def _follow_pointers(self, name: str, call: Any, statement: Statement) -> int:
        is_known, pointed = intrinsics.is_known(name), 0
        is_descriptor = name in (*intrinsics.DESCRIPTORS, intrinsics.DESCRIPTOR_STEP)
        only_reads = is_descriptor or intrinsics.queue_of(name) in intrinsics.MULTIPLYING
        for argument in call.args[name in intrinsics.DESCRIPTORS :]:
            if buffers := self._pointed_at(argument):
                is_stated = is_known and name_of(argument) == "tvm_access_ptr"
                mask = (
                    _READ if only_reads else int(argument.args[4]) if is_stated else _READ | _WRITE
                )
                statement.reads |= buffers if mask & _READ else 0
                statement.writes |= buffers if mask & _WRITE else 0
                statement.opaque |= 0 if is_known else buffers
                pointed |= buffers
                if intrinsics.reaches_other_blocks(name):
                    self.written_remotely |= buffers if mask & _WRITE else 0
                    self.read_remotely |= buffers if mask & _READ else 0
        if name in intrinsics.DESCRIPTORS:  # TileLang sets one up right before each use.
            self._pointees[key_of(call.args[0].buffer.data)] = pointed
        for number in members(pointed) if name.startswith(intrinsics.SWIZZLED) else []:
            self.buffers[number].is_swizzled = True
        return pointed

    def _point(self, variable: Any, buffers: int) -> None:
        if buffers:
            self._pointees[key_of(variable)] = self._pointees.get(key_of(variable), 0) | buffers

    def _pointed_at(self, expression: Any) -> int:
        """The buffers whose address may be in the value of `expression`."""
        if isinstance(expression, tir.Var):
            return self._pointees.get(key_of(expression), 0)
        if not str(getattr(expression, "dtype", "")).startswith(_ADDRESSES):
            return 0
        if isinstance(expression, tir.BufferLoad):  # Only an address that was stored there.
            key = key_of(expression.buffer.data)
            own = self.shared[key].bit if key in self.shared else 0
            return self._pointees.get(key, 0) & ~own
        name = name_of(expression)
        if name == "address_of":
            return self._pointees.get(key_of(expression.args[0].buffer.data), 0)
        if name == "tvm_access_ptr":
            return self._pointed_at(expression.args[1])
        parts = [*getattr(expression, "args", []), *[getattr(expression, f, None) for f in _FIELDS]]
        return or_all([self._pointed_at(each) for each in parts])


def _size_of(dtype: Any, shape: list[Any]) -> int | None:
    if not all(isinstance(extent, tir.IntImm) for extent in shape):
        return None
    if dtype.bits < 8 and versions.IS_OLDER and str(dtype) != "bool":
        return None  # Their merge and their code disagree on how large such an element is.
    bits: int = dtype.lanes * (dtype.bits if dtype.bits == 4 else aligned(dtype.bits, 8))
    return aligned(prod(extent.value for extent in shape) * bits, 8) // 8
