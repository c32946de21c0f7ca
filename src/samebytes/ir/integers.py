"""What integer ops compute, in every dialect.

The functions are right wherever their operands and their result lie from 0 up to `LIMIT`. There,
signed and unsigned ops agree, and so do a 32-bit and a 64-bit index. An undefined shift gives -1.
Sums, differences, products and left shifts are exact for negative numbers too.
"""

import operator
from collections.abc import Callable

from samebytes.hints import Final, TypeAlias

Function: TypeAlias = Callable[[int, int], int]

LIMIT: Final = 1 << 31

# The names that one function has in `arith`, `index` and `spv`.
_TABLE: Final[list[tuple[Function, str, str, str]]] = [
    (operator.add, "addi", "add", "IAdd"),
    (operator.sub, "subi", "sub", "ISub"),
    (operator.mul, "muli", "mul", "IMul"),
    (operator.floordiv, "divsi divui floordivsi", "divs divu floordivs", "SDiv UDiv"),
    (operator.mod, "remsi remui", "rems remu", "SMod SRem UMod"),
    (operator.and_, "andi", "and", "BitwiseAnd LogicalAnd"),
    (operator.or_, "ori", "or", "BitwiseOr LogicalOr"),
    (operator.xor, "xori", "xor", "BitwiseXor"),
    (lambda a, b: a << b if b < 32 else -1, "shli", "shl", "ShiftLeftLogical"),
    (
        lambda a, b: a >> b if b < 32 else -1,
        "shrsi shrui",
        "shrs shru",
        "ShiftRightArithmetic ShiftRightLogical",
    ),
    (min, "minsi minui", "mins minu", "GLSL.std.450.SMin GLSL.std.450.UMin"),
    (max, "maxsi maxui", "maxs maxu", "GLSL.std.450.SMax GLSL.std.450.UMax"),
]

# By how a predicate of `arith` or `index` ends, and then its names in `spv`.
_COMPARISONS: Final[dict[str, tuple[Function, str]]] = {
    "eq": (operator.eq, "IEqual LogicalEqual"),
    "ne": (operator.ne, "INotEqual LogicalNotEqual"),
    "lt": (operator.lt, "SLessThan ULessThan"),
    "le": (operator.le, "SLessThanEqual ULessThanEqual"),
    "gt": (operator.gt, "SGreaterThan UGreaterThan"),
    "ge": (operator.ge, "SGreaterThanEqual UGreaterThanEqual"),
}

FUNCTIONS: Final = {
    f"{dialect}.{name}": row[0]
    for row in _TABLE
    for dialect, names in (("arith", row[1]), ("index", row[2]), ("spv", row[3]))
    for name in names.split()
} | {f"spv.{name}": function for function, names in _COMPARISONS.values() for name in names.split()}


def comparison(predicate: str) -> Function:
    """For such as `slt`."""
    return _COMPARISONS[predicate[-2:]][0]
