"""`gpu.subgroup_mma_*`, as cooperative matrices."""

from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.checks.constraints import INDEX, MATRIX, MEMREF, NUMBER, SAME_MATRIX
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit.buffers import storage_of_array
from samebytes.lowering.emit.compounds import CONSTRUCT
from samebytes.lowering.emit.element_access import POINTING, pointer
from samebytes.lowering.emit.indices import known, value_of
from samebytes.lowering.emit.regions import expect_types
from samebytes.lowering.emit.sanitizer import CHECKING
from samebytes.lowering.emit.strided_views import element_in, unpack
from samebytes.lowering.rules.rows import Row, way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import INT, is_float, is_wide, width
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.dialect import ID_TYPE
from samebytes.spirv.spv_ops import MATRIX_LENGTH, MATRIX_LOAD, MATRIX_PRODUCT, MATRIX_STORE
from samebytes.spirv.spv_types import FUNCTION, OF_ONE_THREAD, parse_matrix

_ARITHMETIC: Final = {
    "addf": "spv.FAdd",
    "subf": "spv.FSub",
    "mulf": "spv.FMul",
    "divf": "spv.FDiv",
    "negatef": "spv.FNegate",
    "extf": "spv.FConvert",
    "addi": "spv.IAdd",
    "subi": "spv.ISub",
    "muli": "spv.IMul",
    "divs": "spv.SDiv",
    "divu": "spv.UDiv",
    "negates": "spv.SNegate",
}
_EXTREMES: Final = {"maxf": "arith.maximumf", "minf": "arith.minimumf"}
_BY_COMPONENTS: Final = ["spv.Variable", "spv.AccessChain", "spv.Load", "spv.Store"]


def _addressing(
    context: Context, builder: Builder, op: Operation, operands: list[Value], type: str
) -> list[Value]:
    """The pointer, the layout and the stride. `operands` begin at the memref. In MLIR and in
    SPIR-V alike, the stride counts elements of the memref, which may be vectors."""
    view, held = (
        unpack(operands[0]),
        builder.convert(element_in(operands[0])),
    )
    if element(held) != parse_matrix(type).scalar or is_wide(held):
        raise DeclinedError(f"it needs a memref of {parse_matrix(type).scalar}")
    if element_count(held) == 3:
        raise DeclinedError("vectors of 3 leave gaps in its rows")
    if storage_of_array(view.array) in OF_ONE_THREAD:
        raise DeclinedError("it needs a buffer or shared memory")
    lead = attributes.integer(op.signature, "leadDimension")
    if lead < 0:
        raise DeclinedError("its leadDimension cannot be negative")
    place = view.place(builder, [known(each) for each in operands[1:]])
    is_transposed = op.signature.attribute("transpose") is not None
    rows, columns = parse_matrix(type).rows, parse_matrix(type).columns
    lines, length = (columns, rows) if is_transposed else (rows, columns)
    reach = (lines - 1) * lead + -(-length // element_count(held))
    place = context.sanitizer.run(builder, op, view, place, reach)
    numbers = [value_of(builder, n) for n in (int(is_transposed), lead)]
    return [pointer(builder, view.array, place, held), *numbers]


def _load(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = builder.result_types()[0]
    return [builder.value(MATRIX_LOAD, _addressing(context, builder, op, operands, type), type)]


def _store(context: Context, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    address, *layout = _addressing(context, builder, op, operands[1:], operands[0].type)
    return builder.op(MATRIX_STORE, [address, operands[0], *layout])


def _compute(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    a, b, c = [parse_matrix(each.type) for each in operands]
    fits = (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns)
    if (
        not fits
        or a.use + b.use + c.use != "ABC"
        or len({each.scalar[0] for each in (a, b, c)}) > 1
    ):
        raise DeclinedError("it needs matrices A, B and C that fit each other")
    signed = [
        use for use, type in zip("AB", op.signature.operand_types, strict=False) if "xsi" in type
    ]
    flags = spv_ops.matrix_product([*signed, "C", "Result"] if signed else [])
    return [builder.value(MATRIX_PRODUCT, operands, operands[2].type, flags)]


def _constant(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = builder.result_types()[0]
    expect_types([operands[0].type], [parse_matrix(type).scalar])
    return [builder.value(CONSTRUCT, operands, type)]


def _component(builder: Builder, variable: Value, index: Value, scalar: str) -> Value:
    return builder.value("spv.AccessChain", [variable, index], spv_types.pointer(FUNCTION, scalar))


def _in_variable(builder: Builder, matrix: Value) -> Value:
    """Only there can a component be chosen at run time."""
    pointer_type = spv_types.pointer(FUNCTION, matrix.type)
    variable = builder.value("spv.Variable", [], pointer_type, spv_ops.literals(FUNCTION))
    builder.op("spv.Store", [variable, matrix])
    return variable


def _by_components(builder: Builder, name: str, operands: list[Value]) -> Value:
    type, variables = operands[0].type, [_in_variable(builder, each) for each in operands]
    scalar = parse_matrix(type).scalar
    reference = builder.value("spv.reference", [], ID_TYPE, spv_ops.reference_to_type(type))
    body, inside, (index,) = builder.region([INT])
    addresses = [_component(inside, each, index, scalar) for each in variables]
    result = inside.value(name, [inside.value("spv.Load", [each], scalar) for each in addresses])
    inside.op("spv.Store", [addresses[0], result])
    inside.op("scf.yield")
    bounds = [
        value_of(builder, 0),
        builder.value(MATRIX_LENGTH, [reference], INT),
        value_of(builder, 1),
    ]
    builder.op("scf.for", bounds, regions=[body])
    return builder.value("spv.Load", variables[:1], type)


def _elementwise(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    name, type = attributes.matrix_operation(op.signature), builder.result_types()[0]
    given, result = parse_matrix(operands[0].type), parse_matrix(type)
    is_resized = is_float(result.scalar) and width(result.scalar) > width(given.scalar)
    is_same = (given.rows, given.columns, given.use) == (result.rows, result.columns, result.use)
    count = 1 if name in ("negatef", "negates", "extf") else 2
    fits = (is_same and is_resized) if name == "extf" else given == result
    if not fits or len(operands) != count or name.endswith("f") != is_float(given.scalar):
        raise DeclinedError(f"'{name}' is not for these matrices")
    if name in _EXTREMES:
        return [_by_components(builder, _EXTREMES[name], operands)]
    if name not in _ARITHMETIC:
        raise DeclinedError(f"'{name}' is unknown")
    return [builder.value(_ARITHMETIC[name], operands, type)]


def _own_component(builder: Builder, matrix: Value, indices: list[Value], type: str) -> list[Value]:
    """A variable that holds `matrix`, and the address of a component of that `type` in it. Which
    elements a thread holds is the device's own affair."""
    if len(indices) != 1:
        raise DeclinedError("it needs one index")
    variable = _in_variable(builder, matrix)
    expect_types([type], [parse_matrix(matrix.type).scalar])
    return [variable, _component(builder, variable, indices[0], type)]


def _extract(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = builder.result_types()[0]
    _, address = _own_component(builder, operands[0], operands[1:], type)
    return [builder.value("spv.Load", [address], type)]


def _insert(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    value, matrix, *indices = operands
    variable, address = _own_component(builder, matrix, indices, value.type)
    builder.op("spv.Store", [address, value])
    return [builder.value("spv.Load", [variable], matrix.type)]


_COMPUTING: Final = [
    *(*_ARITHMETIC.values(), *_EXTREMES.values(), *_BY_COMPONENTS, MATRIX_LENGTH),
    *("spv.reference", "spv.Constant", "scf.for", "scf.yield"),
]

ROWS: Final = [
    Row(
        "gpu.subgroup_mma_load_matrix",
        OpType([MEMREF, Many(INDEX)], [MATRIX]),
        way_in_context(_load, [*POINTING, MATRIX_LOAD], "mma-load_matrix", if_sanitized=CHECKING),
        attributes=["leadDimension", "transpose"],
    ),
    Row(
        "gpu.subgroup_mma_store_matrix",
        OpType([MATRIX, MEMREF, Many(INDEX)], []),
        way_in_context(
            _store, [*POINTING, MATRIX_STORE], "mma-store_matrix", if_sanitized=CHECKING
        ),
        attributes=["leadDimension", "transpose"],
    ),
    Row(
        "gpu.subgroup_mma_compute",
        OpType([MATRIX, MATRIX, SAME_MATRIX], [SAME_MATRIX]),
        way(_compute, [MATRIX_PRODUCT], "mma-compute"),
        attributes=["a_transpose", "b_transpose"],  # They repeat what the loads say.
    ),
    Row(
        "gpu.subgroup_mma_constant_matrix",
        OpType([NUMBER], [MATRIX]),
        way(_constant, [CONSTRUCT], "mma-constant_matrix"),
    ),
    Row(
        "gpu.subgroup_mma_elementwise",
        OpType([SAME_MATRIX, Many(SAME_MATRIX)], [MATRIX]),
        way(_elementwise, _COMPUTING, "mma-elementwise"),
        attributes=["opType"],
    ),
    Row(
        "gpu.subgroup_mma_extract_thread_local",
        OpType([MATRIX, Many(INDEX)], [NUMBER]),
        way(_extract, _BY_COMPONENTS, "mma-extract_thread_local"),
    ),
    Row(
        "gpu.subgroup_mma_insert_thread_local",
        OpType([NUMBER, SAME_MATRIX, Many(INDEX)], [SAME_MATRIX]),
        way(_insert, _BY_COMPONENTS, "mma-insert_thread_local"),
    ),
]
