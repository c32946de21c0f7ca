"""The cooperative matrices that a device must have for a kernel."""

from samebytes.ir.core import Operation
from samebytes.lowering.target.interface import Matrix
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.spv_ops import MATRIX_PRODUCT


def matrices_in(ops: list[Operation]) -> list[list[Matrix]]:
    """The three of each product, and then each other one alone."""
    signatures = list(dict.fromkeys([op.signature for op in ops]))
    products = [each for each in signatures if each.name == MATRIX_PRODUCT]
    found = [
        [
            _described(type, spv_ops.has_signed_matrix(each, use))
            for use, type in zip("ABC", each.operand_types, strict=True)
        ]
        for each in products
    ]
    covered = {type for each in products for type in each.operand_types}
    types = dict.fromkeys([type for each in signatures for type in each.result_types])
    others = [each for each in types if spv_types.is_matrix(each) and each not in covered]
    return found + [[_described(each, is_signed=False)] for each in others]


def _described(type: str, is_signed: bool) -> Matrix:
    matrix = spv_types.parse_matrix(type)
    scalar = f"s{matrix.scalar}" if is_signed else matrix.scalar
    return Matrix(matrix.rows, matrix.columns, scalar, matrix.use)
