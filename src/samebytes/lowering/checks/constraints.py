"""The constraints that rows put on types, and the types of op that many rows share."""

from typing import Final

from samebytes.ir.signature import Signature
from samebytes.ir.types import element, like, parse_memref
from samebytes.lowering.checks.op_types import Constraint, Many, OpType, elementwise, one_type
from samebytes.lowering.target.value_types import BOOL, INT, is_float, width


def _is_memref(type: str) -> bool:
    return type.startswith("memref<")


def _is_vector(type: str) -> bool:
    return type.startswith("vector<")


def _is_number(type: str) -> bool:
    return not type.startswith(("memref<", "!"))


def _is_integer(type: str) -> bool:
    return _is_number(type) and not is_float(type)


def _elements_of(type: str) -> str:
    memref = parse_memref(type)
    return memref.element.removeprefix("*x") if memref else element(type)


def _held(signature: Signature) -> str:
    """The elements of its first memref, or else of its first vector."""
    types = signature.operand_types + signature.result_types
    shaped = [t for start in ("memref<", "vector<") for t in types if t.startswith(start)]
    return _elements_of(shaped[0]) if shaped else ""


def _is_alike(type: str, signature: Signature) -> bool:
    """Whether it has the shape of the first operand."""
    first = signature.operand_types[0]
    return _is_number(type) and _is_number(first) and like(first, element(type)) == type


def _growth(type: str, signature: Signature) -> int | None:
    """How many bits wider than the first operand it is, if that can be said."""
    first = signature.operand_types[0]
    is_sized = _is_alike(type, signature) and "index" not in first + type
    return width(type) - width(first) if is_sized else None


def _is_resized(type: str, signature: Signature, sign: int) -> bool:
    is_same_kind = is_float(type) == is_float(signature.operand_types[0])
    return is_same_kind and (_growth(type, signature) or 0) * sign > 0


def _are_memrefs(type: str, signature: Signature) -> bool:
    return _is_memref(type) and _is_memref(signature.operand_types[0])


def _is_integer_cast(type: str, signature: Signature) -> bool:
    are_integers = _is_integer(type) and _is_integer(signature.operand_types[0])
    return (are_integers and _is_alike(type, signature)) or _are_memrefs(type, signature)


ANY: Final = Constraint(lambda type, _: True)
INDEX: Final = Constraint(lambda type, _: type == "index")
I1: Final = Constraint(lambda type, _: type == BOOL)
I32: Final = Constraint(lambda type, _: type == INT)
SCALAR_INTEGER: Final = Constraint(lambda type, _: _is_integer(type) and element(type) == type)
VECTOR: Final = Constraint(lambda type, _: _is_vector(type))
MEMREF: Final = Constraint(lambda type, _: _is_memref(type))
MATRIX: Final = Constraint(lambda type, _: type.startswith("!gpu.mma_matrix<"))

# A scalar, or a vector of them. An index is an integer.
NUMBER: Final = Constraint(lambda type, _: _is_number(type))
INTEGER: Final = Constraint(lambda type, _: _is_integer(type))
FLOAT: Final = Constraint(lambda type, _: is_float(type), is_for_floats=True)

SAME_TYPE: Final = one_type(ANY)
SAME_INTEGER: Final = one_type(INTEGER)
SAME_FLOAT: Final = one_type(FLOAT)
SAME_VECTOR: Final = one_type(VECTOR)
SAME_MEMREF: Final = one_type(MEMREF)
SAME_MATRIX: Final = one_type(MATRIX)

# In the shape of the first operand.
LIKE_I1: Final = Constraint(lambda type, op: element(type) == BOOL and _is_alike(type, op))
LIKE_INTEGER: Final = Constraint(lambda type, op: _is_integer(type) and _is_alike(type, op))
LIKE_FLOAT: Final = Constraint(
    lambda type, op: is_float(type) and _is_alike(type, op), is_for_floats=True
)
WIDER: Final = Constraint(lambda type, op: _is_resized(type, op, 1))
NARROWER: Final = Constraint(lambda type, op: _is_resized(type, op, -1))
EQUALLY_WIDE: Final = Constraint(
    lambda type, op: _growth(type, op) == 0 or _are_memrefs(type, op), is_for_floats=True
)
INTEGER_CAST: Final = Constraint(_is_integer_cast)

# An element of the op's first memref, or else of its first vector, and what holds such elements.
ELEMENT: Final = Constraint(lambda type, op: type == _held(op))
MEMREF_OF_ELEMENTS: Final = Constraint(
    lambda type, op: _is_memref(type) and _elements_of(type) == _held(op)
)
VECTOR_OF_ELEMENTS: Final = Constraint(
    lambda type, op: _is_vector(type) and element(type) == _held(op)
)

# For all of the last operand, or for each of its lanes.
CONDITION: Final = Constraint(lambda type, op: type in (BOOL, like(op.operand_types[-1], BOOL)))

INTEGER_UNARY: Final = elementwise([SAME_INTEGER], [SAME_INTEGER])
INTEGER_BINARY: Final = elementwise([SAME_INTEGER, SAME_INTEGER], [SAME_INTEGER])
FLOAT_UNARY: Final = elementwise([SAME_FLOAT], [SAME_FLOAT])
FLOAT_BINARY: Final = elementwise([SAME_FLOAT, SAME_FLOAT], [SAME_FLOAT])
FLOAT_TERNARY: Final = elementwise([SAME_FLOAT, SAME_FLOAT, SAME_FLOAT], [SAME_FLOAT])
LOAD_ELEMENT: Final = OpType([MEMREF, Many(INDEX)], [ELEMENT])
STORE_ELEMENT: Final = OpType([ELEMENT, MEMREF, Many(INDEX)], [])
ANY_TYPES: Final = OpType([Many(ANY)], [Many(ANY)])
NO_TYPES: Final = OpType([], [])

# What a rule builds is not tested, so only a rule can make an op of this type.
ONLY_FROM_RULES: Final = OpType([Constraint(lambda type, _: False)], [])
