"""Taking TIR's nodes apart, and putting them together from other parts."""

from collections.abc import Callable
from typing import Any, Final

import tvm_ffi
from tvm import ir, s_tir, tirx
from tvm.ir import prim

ATOMS: Final = {ir.Var, ir.Op, ir.GlobalVar, ir.StringImm, prim.IntImm, prim.FloatImm}
SIMPLE_STATEMENTS: Final = {tirx.BufferStore, tirx.Evaluate}  # With no body, and no variable.

_BINARY = """Add Sub Mul Div Mod FloorDiv FloorMod Min Max LShift RShift BitwiseAnd BitwiseOr
    BitwiseXor EQ NE LT LE GT GE And Or""".split()

# Each of these takes its fields, in this order, as its arguments.
_PLAIN: Final[dict[type, tuple[str, ...]]] = {
    **{getattr(prim, name): ("a", "b") for name in _BINARY},
    prim.Not: ("a",),
    prim.BitwiseNot: ("a",),
    prim.Select: ("condition", "true_value", "false_value"),
    prim.Ramp: ("base", "stride", "lanes"),
    prim.Broadcast: ("value", "lanes"),
    tirx.Evaluate: ("value",),
    tirx.Return: ("value",),
}

_ARRAY_SIZE: Final = tvm_ffi.get_global_func("ffi.ArraySize")
_ARRAY_ITEM: Final = tvm_ffi.get_global_func("ffi.ArrayGetItem")


def elements(array: Any) -> list[Any]:
    """Its Python class would check each index, which takes three times as long."""
    return [_ARRAY_ITEM(array, index) for index in range(_ARRAY_SIZE(array))]


_EXPRESSIONS: Final[dict[type, Callable[[Any], list[Any]]]] = {
    prim.Cast: lambda node: [node.value],
    ir.TensorLoad: lambda node: [node.source, *elements(node.indices)],
    ir.Call: lambda node: (
        [] if node.attrs is not None or node.ty_args else [node.op, *elements(node.args)]
    ),
    tirx.Bind: lambda node: [node.value],
    tirx.BufferStore: lambda node: [node.value, *elements(node.indices)],
    tirx.AssertStmt: lambda node: [node.condition],
    tirx.IfThenElse: lambda node: [node.condition],
    tirx.While: lambda node: [node.condition],
    tirx.For: lambda node: [node.min, node.extent] if is_sequential(node) else [],
}


def is_sequential(loop: Any) -> bool:
    return loop.kind in (tirx.ForKind.SERIAL, tirx.ForKind.UNROLLED)


def callee_of(call: Any) -> str:
    """The name of an intrinsic without its namespace, or ""."""
    return str(call.op.name.partition(".")[2]) if isinstance(call.op, ir.Op) else ""


def expressions_of(node: Any) -> list[Any]:
    """Those right inside an expression or a statement. Whatever is not listed stays as it is."""
    kind = type(node)
    if (fields := _PLAIN.get(kind)) is not None:
        return [getattr(node, field) for field in fields]
    return _EXPRESSIONS[kind](node) if kind in _EXPRESSIONS else []


def bodies_of(node: Any) -> list[Any]:
    match type(node):
        case tirx.IfThenElse:
            return [node.then_case] + ([] if node.else_case is None else [node.else_case])
        case tirx.For | tirx.While | tirx.AttrStmt:
            return [node.body]
        case s_tir.SBlockRealize:
            return [node.block.body]
    return []


def variables_of(node: Any) -> list[Any]:
    """Those that a statement defines, for its body or for the statements after it."""
    match type(node):
        case tirx.Bind:
            return [node.var]
        case tirx.For:
            return [node.loop_var]
        case tirx.AllocBuffer | tirx.DeclBuffer:
            return [node.buffer]
    return []


def rebuilt(node: Any, parts: list[Any]) -> Any:
    """`node` with other expressions, which are followed by other bodies."""
    span = node.span
    if type(node) in _PLAIN:
        return type(node)(*parts, span)
    match type(node):
        case ir.TensorLoad:
            return tirx.BufferLoad(parts[0], parts[1:], span)
        case tirx.BufferStore:
            return tirx.BufferStore(node.buffer, parts[0], parts[1:], span)
        case prim.Cast:
            return prim.Cast(node.ty, parts[0], span)
        case ir.Call:
            return ir.Call(parts[0], parts[1:], span=span, ret_ty=node.ty)
        case tirx.Bind:
            return tirx.Bind(node.var, parts[0], span)
        case tirx.AssertStmt:  # Its Python signature has the first two the wrong way round.
            return tirx.AssertStmt(parts[0], node.error_kind, node.message_parts, span)
        case tirx.IfThenElse:
            return tirx.IfThenElse(*[*parts, None][:3], span)
        case tirx.While:
            return tirx.While(*parts, span)
        case tirx.AttrStmt:
            return tirx.AttrStmt(node.node, node.attr_key, node.value, parts[0], span)
        case tirx.For:
            first, extent, body = parts if is_sequential(node) else [node.min, node.extent, *parts]
            rest = node.thread_binding, node.annotations, node.step, span
            return tirx.For(node.loop_var, first, extent, node.kind, body, *rest)
    old = node.block
    head = old.iter_vars, old.reads, old.writes, old.name_hint
    tail = old.init, old.alloc_buffers, old.match_buffers, old.annotations, old.span
    block = s_tir.SBlock(*head, parts[0], *tail)
    return s_tir.SBlockRealize(node.iter_values, node.predicate, block, span)
