"""The ops of `spv`: functions that spell their properties, and functions that read them."""

from typing import Final

from samebytes.ir import syntax
from samebytes.ir.signature import Signature
from samebytes.spirv import spv_types
from samebytes.spirv.dialect import items_of, listed, with_literals

# What the names of some families begin with.
GLSL: Final = "spv.GLSL.std.450."
GROUP: Final = "spv.GroupNonUniform"
ATOMIC: Final = "spv.Atomic"

DEBUG_PRINT: Final = "spv.NonSemantic.DebugPrintf.DebugPrintf"
PROMISED_FMA: Final = "spv.FmaKHR"
MATRIX_LOAD: Final = "spv.CooperativeMatrixLoadKHR"
MATRIX_STORE: Final = "spv.CooperativeMatrixStoreKHR"
MATRIX_PRODUCT: Final = "spv.CooperativeMatrixMulAddKHR"
MATRIX_LENGTH: Final = "spv.CooperativeMatrixLengthKHR"

SUBGROUP_BUILT_INS: Final = (
    "SubgroupLocalInvocationId",
    "SubgroupId",
    "NumSubgroups",
    "SubgroupSize",
)

NO_CONTROL: Final = '{literals = ["None"]}'  # The properties of a selection or a loop.
NEGATED: Final = "{negated}"  # Those of a `spv.break_if` that breaks unless its condition holds.
NO_CONTRACTION: Final = "{NoContraction}"  # A decoration.

_VALUE: Final = "{value = "


def constant(value: int | str) -> str:
    return f"{_VALUE}{value}}}"


def constant_bits(signature: Signature) -> int | None:
    """Of a `spv.Constant` that is spelled as an integer without a sign."""
    text = signature.properties[len(_VALUE) : -1] if signature.name == "spv.Constant" else ""
    return int(text) if text.isdecimal() else None


def literals(*items: str | int) -> str:
    """Those operands that are not ids: strings and enumerants, and numbers."""
    return with_literals([syntax.quoted(n) if isinstance(n, str) else str(n) for n in items])


def switch(cases: list[int]) -> str:
    """Of one with a region for each case, and then one for the default."""
    entries = {
        "cases": listed([str(case) for case in cases]),
        "default": str(len(cases)),
        "literals": '["None"]',
        "targets": listed([str(index) for index in range(len(cases))]),
    }
    return syntax.dictionary(entries)


def void_function(name: str) -> str:
    """Of a `spv.Function` with no parameter and no result."""
    symbol = syntax.quoted(name)
    return (
        f'{{literals = ["None"], result = none, sym_name = {symbol}, type = !spv.Function<none>}}'
    )


def reference_to_function(symbol: str) -> str:
    return f"{{function = @{symbol}}}"


def reference_to_type(type: str) -> str:
    return f"{{type = {type}}}"


def block_definition(name: str, members: list[tuple[str, int]]) -> str:
    """Of the `spv.define` of a struct that is a `Block`. Each member is a type and its offset."""
    offsets = listed([f"{{Offset = {offset}}}" for _, offset in members])
    type = spv_types.struct([*[type for type, _ in members], "{Block}"])
    return f"{{id = {name}, members = {offsets}, type = {type}}}"


def module(version: str) -> str:
    return f'{{version = "{version}"}}'


def reduction(is_clustered: bool) -> str:
    """Of a `GROUP` op that combines."""
    return literals("ClusteredReduce" if is_clustered else "Reduce")


def group_operation(signature: Signature) -> str:
    """Such as `ClusteredReduce`, or "" for a `GROUP` op that combines nothing."""
    items = items_of(signature)
    return items[0].strip('"') if items else ""


def matrix_product(signed: list[str]) -> str:
    """`signed` are those of A, B, C and Result whose components have a sign."""
    return literals("|".join([_signed_flag(each) for each in signed])) if signed else ""


def has_signed_matrix(product: Signature, use: str) -> bool:
    return any(_signed_flag(use) in each for each in items_of(product))


def _signed_flag(use: str) -> str:
    return f"Matrix{use}SignedComponentsKHR"


def built_in_of(variable: Signature) -> str:
    """Such as `SubgroupSize`, or ""."""
    return (variable.attribute("BuiltIn") or "").strip('"')


def is_atomic(name: str) -> bool:
    return name.startswith(ATOMIC)


def is_group_op(name: str) -> bool:
    return name.startswith(GROUP)


def is_matrix_op(name: str) -> bool:
    return name.startswith("spv.CooperativeMatrix")
