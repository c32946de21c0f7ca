"""TileLang's expressions as terms. A variable or a buffer goes by its key."""

from typing import Any

from samebytes.races.findings import WARP
from samebytes.races.terms import LOAD, THREAD, UNKNOWN, Term, apply, constant, variable
from samebytes.tir.tilelang.read.nodes import constant_of, key_of, name_of
from samebytes.tir.tilelang.read.versions import tir

WARP_GROUP = 128


def term_of(node: Any, lane: int = 0) -> Term:
    """That of one `lane`, if it is a vector."""
    kind = type(node)
    if kind is tir.IntImm or kind is tir.FloatImm:
        return constant(node.value)
    if isinstance(node, tir.Var):
        return variable(key_of(node))
    if op := _BINARY.get(kind):
        if op == "sub" and str(node.dtype).startswith("uint"):  # It wraps around.
            return _converted(apply(op, term_of(node.a, lane), term_of(node.b, lane)), node.dtype)
        is_float = op == "div" and "float" in str(node.dtype)
        return apply("ratio" if is_float else op, term_of(node.a, lane), term_of(node.b, lane))
    if kind is tir.Ramp:
        return apply("add", term_of(node.base), apply("mul", term_of(node.stride), lane))
    if kind is tir.Broadcast:
        return term_of(node.value)
    if kind is tir.Cast:
        is_plain = str(node.value.dtype).startswith(_INDICES) and str(node.dtype).startswith(
            _INDICES
        )
        return (
            term_of(node.value, lane)
            if is_plain
            else _converted(term_of(node.value, lane), node.dtype)
        )
    if kind is tir.Not:
        return apply("not", term_of(node.a, lane))
    if kind is tir.Select:
        parts = node.condition, node.true_value, node.false_value
        return apply("if_then_else", *[term_of(each, lane) for each in parts])
    if kind is tir.BufferLoad and len(node.indices) == 1 and node.buffer.dtype.lanes == 1:
        return Term(LOAD, term_of(node.indices[0], lane), datum=key_of(node.buffer.data))
    return _call(node, lane) if kind is tir.Call else constant(node) if kind is int else UNKNOWN


def _call(call: Any, lane: int) -> Term:
    name, thread = name_of(call), variable(THREAD)
    if name in _CALLS:
        result = apply(name, *[term_of(each, lane) for each in call.args])
        return _converted(result, call.dtype) if str(call.dtype).startswith("uint") else result
    if name == "bitwise_not" and str(call.dtype).startswith("int"):
        return apply("sub", -1, term_of(call.args[0], lane))
    if name == "likely":
        return term_of(call.args[0], lane)
    if name == "tl_shuffle_elect" and (among := constant_of(call.args[0])) is not None:
        return apply(
            "eq", apply("floormod", thread, -(-among // WARP) * WARP) if among else thread, 0
        )
    if name in _THREAD_GROUPS and not call.args:
        op, size = _THREAD_GROUPS[name]
        return apply(op, thread, size)
    return UNKNOWN


def _converted(term: Term, dtype: Any) -> Term:
    kind, bits = str(dtype), dtype.bits
    if kind.startswith("bool"):
        return apply("ne", term, 0)
    if "int" not in kind:
        return apply("to_float", term)
    return apply("to_unsigned" if kind.startswith("uint") else "to_signed", term, bits)


_INDICES = ("int32", "int64")
_BINARY = {
    getattr(tir, name): name.lower()
    for name in "Add Sub Mul Div Mod FloorDiv FloorMod Min Max EQ NE LT LE GT GE And Or".split()
}
_THREAD_GROUPS = {
    "get_lane_idx": ("floormod", WARP),
    "get_warp_idx": ("floordiv", WARP),
    "get_warp_idx_sync": ("floordiv", WARP),
    "get_warp_group_idx": ("floordiv", WARP_GROUP),
}
_CALLS = "bitwise_and bitwise_or bitwise_xor shift_left shift_right if_then_else".split()
