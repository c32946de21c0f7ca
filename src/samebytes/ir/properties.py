"""Spelling the properties of the MLIR ops that samebytes builds. `attributes` reads them."""

from typing import Final

from samebytes.ir import syntax
from samebytes.ir.attributes import FLOAT_PREDICATES, INTEGER_PREDICATES

POISON: Final = "{value = #ub.poison}"
TO_NEAREST_EVEN: Final = "{roundingmode = 0 : i32}"


def constant(number: str, type: str) -> str:
    """The same in every element."""
    value = f"dense<{number}>" if type.startswith("vector<") else number
    return f"{{value = {value} : {type}}}"


def comparison(predicate: str, of_floats: bool = False) -> str:
    """For such as `slt`."""
    predicates = FLOAT_PREDICATES if of_floats else INTEGER_PREDICATES
    return f"{{predicate = {predicates.index(predicate)} : i64}}"


def fastmath(*flags: str) -> str:
    return f"{{fastmath = #arith.fastmath<{','.join(flags)}>}}"


def vector_reduction(kind: str) -> str:
    return f"{{kind = #vector.kind<{kind}>}}"


def gpu_dimension(axis: int) -> str:
    return f"{{dimension = #gpu<dim {'xyz'[axis]}>}}"


def index_switch(cases: list[int]) -> str:
    return f"{{cases = {integer_array(cases, 64)}}}"


def assertion(message: str) -> str:
    return f"{{msg = {syntax.quoted(message)}}}"


def launch_func(kernel: str, tokens: int, arguments: int) -> str:
    """Of one whose operands are its tokens, the six sizes, and the kernel's arguments."""
    segments = integer_array([tokens, 1, 1, 1, 1, 1, 1, 0, arguments], 32)
    return f"{{kernel = @{syntax.quoted(kernel)}, operandSegmentSizes = {segments}}}"


def integer_array(numbers: list[int], bits: int) -> str:
    return f"array<i{bits}: {', '.join([str(each) for each in numbers])}>"
