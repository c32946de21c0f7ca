"""What is known about TIR's nodes, as the facts of a dialect of our own."""

from typing import Any, Final

from tvm import ir, tirx
from tvm.ir import prim

from samebytes.tir.tvm.node_kinds import SIMPLE_STATEMENTS, callee_of, is_sequential

# What an expression may do, in rising order. One that calls the unknown may do anything.
NOTHING: Final = 0
TRAPS: Final = 1
READS: Final = 2
ANYTHING: Final = 3

_MATHEMATICS = frozenset(
    """acos acosh asin asinh atan atan2 atanh ceil clz copysign cos cosh erf exp exp10 exp2 fabs
    floor fma fmod hypot if_then_else isnan ldexp log log10 log1p log2 nearbyint nextafter popcount
    pow reinterpret round rsqrt sigmoid sin sinh sqrt tan tanh trunc""".split()
)
_DIVISIONS: Final = {prim.Div, prim.Mod, prim.FloorDiv, prim.FloorMod}
_HAZARDOUS: Final = {*_DIVISIONS, ir.TensorLoad, ir.Call}
_GUARDING: Final = {prim.And, prim.Or, prim.Select, ir.Call}
_COMMUTING = "Add Mul BitwiseAnd BitwiseOr BitwiseXor And Or EQ NE".split()

_FLOATS: dict[str, Any] = {"effect": "none", "floats": True}
_COMMUTES: dict[str, Any] = {**_FLOATS, "commutes": [0, 1]}
FACTS: dict[str, dict[str, Any]] = {
    "tir.total": _FLOATS,
    "tir.commuting": _COMMUTES,
    "tir.LT": {**_COMMUTES, "mirrors": [["LT", "GT"]]},
    "tir.GT": {**_COMMUTES, "mirrors": [["LT", "GT"]]},
    "tir.LE": {**_COMMUTES, "mirrors": [["LE", "GE"]]},
    "tir.GE": {**_COMMUTES, "mirrors": [["LE", "GE"]]},
    "tir.trapping": {"effect": "none"},
    "tir.reading": {"effect": "read"},
    # It is never bound to a variable, so it is evaluated only where it is written.
    "tir.confined": _FLOATS,
    "tir.definition": {"effect": "ordered"},
    "tir.branch": {"regions": "branch"},
    # To the placement these are no loops, or it would lift terms above the innermost scope.
    "tir.loop": {"regions": "cases"},
    "tir.statement": {"regions": "sealed"},
}


def hazard_of(node: Any, dtype: str) -> int:
    """What an expression that has parts may do, apart from what those do."""
    kind = type(node)
    if kind not in _HAZARDOUS:
        return NOTHING
    if kind is ir.TensorLoad:
        return READS
    if kind is ir.Call:
        return NOTHING if callee_of(node) in _MATHEMATICS else ANYTHING
    if kind in _DIVISIONS and not _is_float(dtype):
        return NOTHING if type(node.b) is prim.IntImm and node.b.value not in (0, -1) else TRAPS
    return NOTHING


def first_guarded(node: Any) -> int:
    """The index of the first of its expressions that may go unevaluated, or 0 if none may."""
    if type(node) not in _GUARDING:
        return 0
    if type(node) is ir.Call:
        return 2 if callee_of(node) == "if_then_else" else 0
    return 1


def total_op(kind: str, dtype: str) -> tuple[str, str]:
    """The name and the properties of the op for a node that cannot fail."""
    if kind in ("LT", "LE", "GT", "GE"):
        return f"tir.{kind}", ""
    # Of a number and a NaN, `Min` and `Max` give the second.
    commutes = kind in _COMMUTING or (kind in ("Min", "Max") and not _is_float(dtype))
    return "tir.commuting" if commutes else "tir.total", kind


def statement_op(node: Any, hazard: int) -> str:
    kind = type(node)
    if kind in SIMPLE_STATEMENTS:
        return "tir.statement"
    if kind in (tirx.Bind, tirx.AllocBuffer, tirx.DeclBuffer) and hazard != ANYTHING:
        return "tir.definition"
    if kind is tirx.IfThenElse:
        return "tir.loop" if hazard == ANYTHING else "tir.branch"
    is_loop = kind is tirx.While or (kind is tirx.For and is_sequential(node))
    return "tir.loop" if is_loop else "tir.statement"


def can_be_bound(node: Any, dtype: str, is_kernel: bool) -> bool:
    """Later passes match vectors of indices by their form, and rewrite the rarer types. In a kernel
    they also learn from each condition, which they need to see for that."""
    scalar, _, lanes = dtype.partition("x")
    if scalar in ("float16", "float32", "float64"):
        return type(node) is not prim.Broadcast
    return not lanes and (
        scalar.startswith(("int", "uint")) or (scalar == "bool" and not is_kernel)
    )


def _is_float(dtype: str) -> bool:
    return "float" in dtype
