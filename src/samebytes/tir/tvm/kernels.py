"""What the passes that follow ours expect of a GPU kernel.

`ThreadSync` puts barriers between statements, and `MergeSharedMemoryAllocations` and
`InjectPTXAsyncCopy` look for loads inside stores. So a load stays in its statement.

`LowerWarpMemory` solves an index for the thread. So an index into warp memory stays as it is.

`ThreadSync` takes two accesses for one thread's own if their indices are equal and name the
innermost thread. That is wrong for `tx // 2`, but TVM's elimination binds such an index, which
hides the thread and brings the barrier back. To get the same barriers, we leave an index into
shared memory as it is if the thread would still show in it, and else hide the thread.
"""

from typing import Any

from tvm import ir, tirx
from tvm.ir import prim
from tvm_ffi import structural_map

from samebytes.tir.tvm.node_kinds import (
    ATOMS,
    SIMPLE_STATEMENTS,
    bodies_of,
    callee_of,
    elements,
    expressions_of,
    rebuilt,
)

_LAUNCHES = ("thread_extent", "device_scope")
_OFFSET = 3  # Among the expressions of a `tvm_access_ptr`.


def launches_threads(body: Any) -> bool:
    statements = [body]
    for node in statements:  # Grows as it is read.
        if type(node) in SIMPLE_STATEMENTS:
            continue
        match type(node):
            case tirx.AttrStmt if node.attr_key in _LAUNCHES:
                return True
            case tirx.For if node.kind == tirx.ForKind.THREAD_BINDING:
                return True
            case tirx.ScopeIdDefStmt:
                return True
        statements.extend(elements(node.seq) if type(node) is tirx.SeqStmt else bodies_of(node))
    return False


def thread_of(statement: Any) -> Any:
    """The index of the threads that it launches, or None."""
    if type(statement) is tirx.AttrStmt and statement.attr_key == "thread_extent":
        return getattr(statement.node, "var", statement.node)
    return None


def kept_as_written(node: Any, parts: list[Any], thread: Any) -> list[int]:
    """The positions of those of its expressions in which nothing may be bound."""
    if any(_scope_of(each) == "warp" for each in _memory_of(node)):
        return list(range(len(parts)))
    return [each for each in _shared_indices(node) if _shows(parts[each], thread)]


class Launch:
    """The code under one thread index, and an alias to hide that behind. TVM later inlines it."""

    def __init__(self, thread: Any) -> None:
        self.thread = thread
        self.alias = ir.Var("cse_thread", thread.ty)
        self.uses_alias = False

    def hiding_the_thread(self, node: Any, written: Any) -> Any:
        """`node`, which began as `written`, with the alias in its indices into shared memory."""
        if not (positions := _shared_indices(written)):
            return node
        parts, originals = expressions_of(node), expressions_of(written)
        for each in positions:
            if not _shows(originals[each], self.thread):
                parts[each] = structural_map(parts[each], (ir.Var, self._disguised))
        return rebuilt(node, parts)

    def with_alias(self, body: Any) -> Any:
        return tirx.stmt_seq(tirx.Bind(self.alias, self.thread), body) if self.uses_alias else body

    def _disguised(self, variable: Any) -> Any:
        is_thread = variable.same_as(self.thread)
        self.uses_alias |= is_thread
        return self.alias if is_thread else variable


def _shared_indices(node: Any) -> range:
    if not any(_scope_of(each).startswith("shared") for each in _memory_of(node)):
        return range(0)
    if type(node) is not ir.Call:
        return range(1, 1 + len(node.indices))
    is_access = callee_of(node) == "tvm_access_ptr" and expressions_of(node)
    return range(_OFFSET, _OFFSET + 1) if is_access else range(0)


def _memory_of(node: Any) -> list[Any]:
    """What may be a buffer or a pointer that it uses."""
    match type(node):
        case ir.TensorLoad:
            return [node.source]
        case tirx.BufferStore:
            return [node.buffer]
        case ir.Call:
            return list(node.args)
    return []


def _scope_of(memory: Any) -> str:
    return str(getattr(getattr(memory, "ty", None), "storage_scope", ""))


def _shows(index: Any, thread: Any) -> bool:
    """Whether `thread` would be left in `index` if TVM bound all that it can: every number that
    is computed without a load or a call."""
    nodes, parents = [index], [-1]
    for position, node in enumerate(nodes):  # Grows as it is read.
        nodes += (parts := expressions_of(node))
        parents += [position] * len(parts)
    shows, is_plain = [False] * (len(nodes) + 1), [True] * (len(nodes) + 1)
    for position in reversed(range(len(nodes))):
        kind = type(node := nodes[position])
        is_plain[position] &= kind not in (ir.TensorLoad, ir.Call)
        if kind in ATOMS:
            shows[position] = node.same_as(thread)
        elif kind in (prim.Let, prim.Shuffle):  # We do not look inside.
            shows[position], is_plain[position] = True, False
        elif is_plain[position] and kind not in (prim.Ramp, prim.Broadcast):
            shows[position] &= str(node.ty.dtype).startswith("bool")
        shows[parents[position]] |= shows[position]
        is_plain[parents[position]] &= is_plain[position]
    return shows[0]
