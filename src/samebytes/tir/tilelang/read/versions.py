"""What differs between the releases of TileLang.

In the *older* ones, before 0.1.10, a binding or an allocation holds the statements that follow it.
Their merge adds each buffer's offset to its indices, where later ones bind an alias.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import tilelang
from tilelang import tvm

RELEASE = int(re.split(r"\D", tilelang.__version__)[2])  # After "0.1."
IS_OLDER = RELEASE < 10
NAMESPACE = "tir" if IS_OLDER else "tirx"
tir = getattr(tvm, NAMESPACE)

Bind = tir.LetStmt if IS_OLDER else tir.Bind
Allocate = tir.Allocate if IS_OLDER else tir.AllocBuffer
SCOPES = (Bind, Allocate, tir.DeclBuffer, tir.AssertStmt) if IS_OLDER else ()
SYNC_SCOPES = ["shared", "shared.dyn"] if RELEASE < 16 else [["shared", "shared.dyn"]]
TARGETS = "tilelang.utils.target" if RELEASE < 12 else "tilelang.backend.target"
InjectFenceProxy = import_module(
    "tilelang.transform" if RELEASE < 11 else "tilelang.cuda.transform"
).InjectFenceProxy

# In 0.1.8, attributes stand for `cp.async` and its queue, and a later pass awaits each TMA store.
IMPLIES_QUEUES = RELEASE == 8
SYNCS_WARPS = RELEASE >= 14  # Or no code comes of `tvm_storage_sync("warp")`.

# In 0.1.8, only warp specialisation gives a TMA load its mbarrier.
WITHOUT_SPECIALISATION = {"tl.disable_warp_specialized": True}
if RELEASE == 8:
    WITHOUT_SPECIALISATION["tl.disable_tma_lower"] = True

_SPANS = import_module("tilelang.ir")
_HAS_SPANS = RELEASE >= 13


def line_of(statement: Any) -> tuple[str, int] | None:
    """The file and the line of Python that made it, in the releases that keep those."""
    return _line_at(_SPANS.get_stmt_span(statement)) if _HAS_SPANS else None


def line_of_function(function: Any) -> tuple[str, int] | None:
    return _line_at(_SPANS.get_prim_func_span(function)) if _HAS_SPANS else None


def _line_at(span: Any) -> tuple[str, int] | None:
    return None if span is None else (str(span.source_name.name), int(span.line))


def determine_target(target: Any) -> Any:
    return import_module(TARGETS).determine_target(target)


def around_the_passes(wrapper: Callable[[Callable[[Any], Any], Any], Any]) -> list[Any]:
    """Patches under which `wrapper` gets TileLang's passes as one function, and their module."""
    if RELEASE >= 11:
        pipeline = import_module("tilelang.backend.pass_pipeline.pipeline").PassPipeline
        usual = pipeline.lower

        def lower(self: Any, module: Any, target: Any) -> Any:
            return wrapper(lambda each: usual(self, each, target), module)

        return [(pipeline, "lower", lower)]
    engine: Any = import_module("tilelang.engine.lower")
    legalize, optimize = engine.LowerAndLegalize, engine.OptimizeForTarget

    def both(module: Any, target: Any) -> Any:
        return wrapper(lambda each: optimize(legalize(each, target), target), module)

    return [(engine, "LowerAndLegalize", lambda m, _: m), (engine, "OptimizeForTarget", both)]


def allocated_by(node: Any) -> tuple[Any, Any, list[Any]]:
    """The variable, the type of an element, and the shape."""
    if IS_OLDER:
        return node.buffer_var, node.dtype, list(node.extents)
    return node.buffer.data, node.buffer.dtype, list(node.buffer.shape)


def initial_stores(allocation: Any) -> list[Any]:
    """The older releases state a variable's first value, a constant, where they allocate it."""
    if not IS_OLDER or allocation.buffer_var.type_annotation.storage_scope != "local.var":
        return []
    variable, dtype, shape = allocated_by(allocation)
    value = tir.Cast(dtype, allocation.annotations.get("tl.local_var_init", 0))
    return [tir.BufferStore(tir.decl_buffer(shape, dtype, variable.name, variable), value, [0])]


def bound(variable: Any, value: Any, body: Any) -> Any:
    return Bind(variable, value, body) if IS_OLDER else tir.SeqStmt([Bind(variable, value), body])


def with_body(scope: Any, body: Any) -> Any:
    if isinstance(scope, tir.AttrStmt):
        return tir.AttrStmt(scope.node, scope.attr_key, scope.value, body)
    if isinstance(scope, Bind):
        return Bind(scope.var, scope.value, body)
    if isinstance(scope, Allocate):
        return Allocate(*allocated_by(scope), scope.condition, body, scope.annotations)
    if isinstance(scope, tir.DeclBuffer):
        return tir.DeclBuffer(scope.buffer, body)
    return tir.AssertStmt(scope.condition, scope.message, body)


def implied_by(attribute: Any) -> tuple[list[Any], list[Any]]:
    """The statements that it stands for, before and after its body."""
    if IMPLIES_QUEUES and attribute.attr_key == "async_wait_inflight_count":
        return [tir.Evaluate(tir.ptx_wait_group(attribute.value))], []
    if IMPLIES_QUEUES and attribute.attr_key == "async_commit_queue_scope":
        return [], [tir.Evaluate(tir.ptx_commit_group())]
    return [], []


def transformed(body: Any, change: Any, *kinds: str, on_entry: bool = False) -> Any:
    """`change` gives a new node, or None, for each of some `kinds`."""
    callbacks = (change, None) if on_entry else (None, change)
    return tir.stmt_functor.ir_transform(body, *callbacks, [f"{NAMESPACE}.{k}" for k in kinds])


def merged(function: Any, stock: Any, offsets: list[tuple[Any, int]], size: int) -> Any:
    """With each variable at its offset in one arena. `stock` runs TileLang's pass on a function."""
    if IS_OLDER:
        return stock(function.with_body(_folded_into_arena(function.body, dict(offsets), size)))
    return moved(stock(function), offsets, size)


def moved(function: Any, offsets: list[tuple[Any, int]], size: int) -> Any:
    """A merged function with other offsets, or in the older releases as it is."""
    if IS_OLDER:
        return function
    allocation, aliases = _arena_and_aliases(function.body)
    base = allocation.buffer
    prologue = [Allocate(tir.decl_buffer((size,), base.dtype, base.name, data=base.data))]
    for variable, offset in sorted(offsets, key=lambda each: each[1]):
        address = tir.call_intrin("handle", "tirx.handle_add_byte_offset", base.data, offset)
        prologue.append(Bind(variable, address))

    def renumber(node: Any) -> Any:
        statements = list(node.seq)
        for start in [n for n, each in enumerate(statements) if each.same_as(allocation)]:
            statements[start : start + 1 + len(aliases)] = prologue
            return tir.SeqStmt(statements)
        return None

    return function.with_body(transformed(function.body, renumber, "SeqStmt", on_entry=True))


def unmerged(function: Any, original: Any) -> tuple[Any, dict[Any, int], int]:
    """A merged function whose accesses name the buffers of `original`, whatever was added between
    them. Then each variable's offset, and the size of the arena."""
    if not IS_OLDER:
        allocation, aliases = _arena_and_aliases(function.body)
        offsets = {each.var: _number(each.value.args[1]) for each in aliases}
        return function, offsets, _number(allocation.buffer.shape[0])
    accesses, offsets, sizes = [], {}, []
    transformed(original.body, lambda n: accesses.append(n) if _place(n) else None, *_ACCESSES)
    pending = iter(accesses)

    def restore(node: Any) -> Any:
        if isinstance(node, Allocate) and _is_dynamic(node.buffer_var):
            sizes.append(_number(node.extents[0]))
        if not (place := _place(node)):
            return None
        variable, index, size = _place(old := next(pending))
        if variable not in offsets:
            shift = tvm.arith.Analyzer().simplify(place[1] - index)
            shift = shift.value if isinstance(shift, tir.Broadcast) else shift
            if isinstance(shift, tir.IntImm):
                offsets[variable] = int(shift) * size
        return old

    body = transformed(function.body, restore, "Allocate", *_ACCESSES)
    return function.with_body(body), offsets, sizes[0]


def _arena_and_aliases(body: Any) -> tuple[Any, list[Any]]:
    while isinstance(body, tir.SeqStmt) or body.attr_key != "thread_extent":
        body = body.seq[-1] if isinstance(body, tir.SeqStmt) else body.body
    statements = list(body.body.seq)
    arena = next(s for s in statements if isinstance(s, Allocate) and _is_dynamic(s.buffer.data))
    return arena, [s for s in statements if isinstance(s, Bind) and _is_dynamic(s.var)]


_ACCESSES = ("BufferLoad", "BufferStore", "Call")


def _number(expression: Any) -> int:
    """0 if it is no constant, as in a kernel whose buffers' sizes are not."""
    return int(expression) if isinstance(expression, tir.IntImm) else 0


def _is_dynamic(variable: Any) -> bool:
    return getattr(variable.type_annotation, "storage_scope", "") == "shared.dyn"


def _place(node: Any) -> Any:
    """The variable, the index and the size of an element, if it accesses dynamic shared memory."""
    if isinstance(node, (tir.BufferLoad, tir.BufferStore)):
        variable, index, dtype = node.buffer.data, node.indices[0], node.buffer.dtype
    elif isinstance(node, tir.Call) and getattr(node.op, "name", "") == "tir.tvm_access_ptr":
        variable, index, dtype = node.args[1], node.args[2], node.args[0].dtype
    else:
        return None
    return (variable, index, (dtype.bits + 7) // 8 * dtype.lanes) if _is_dynamic(variable) else None


def _folded_into_arena(body: Any, offsets: dict[Any, int], size: int) -> Any:
    pointer = tvm.ir.PointerType(tvm.ir.PrimType("uint8"), "shared.dyn")
    arena, views = tir.Var("buf_dyn_shmem", pointer), {}

    def view(old: Any) -> Any:
        if old not in views:
            views[old] = tir.decl_buffer(old.shape, old.dtype, old.name, data=arena)
        return views[old]

    def fold(node: Any) -> Any:
        if isinstance(node, Allocate):
            return node.body if _is_dynamic(node.buffer_var) else None
        if isinstance(node, tir.DeclBuffer):
            return node.body if _is_dynamic(node.buffer.data) else None
        if not (place := _place(node)):
            return None
        index = place[1] + offsets[place[0]] // place[2]
        if isinstance(node, tir.Call):
            return tir.Call(node.dtype, node.op, [node.args[0], arena, index, *node.args[3:]])
        if isinstance(node, tir.BufferLoad):
            return tir.BufferLoad(view(node.buffer), [index], node.predicate)
        return tir.BufferStore(view(node.buffer), node.value, [index], node.predicate)

    def allocate(node: Any) -> Any:
        if node.attr_key != "thread_extent":
            return None
        return with_body(node, Allocate(arena, "uint8", [size], tir.const(1, "bool"), node.body))

    body = transformed(body, fold, "Allocate", "DeclBuffer", *_ACCESSES)
    return transformed(body, allocate, "AttrStmt", on_entry=True)
