"""`gpu.subgroup_mma_*`, as cooperative matrices."""

from functools import partial
from typing import Final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, element_count
from samebytes.legalize import Builder, DeclinedError, Rule
from samebytes.legalize.rules import Rewrite
from samebytes.lowering.emit import strided_views
from samebytes.lowering.emit.compounds import CONSTRUCT
from samebytes.lowering.emit.element_access import POINTING, pointer
from samebytes.lowering.emit.indices import known, value_of
from samebytes.lowering.emit.regions import expect_types
from samebytes.lowering.emit.sanitizer import Checks
from samebytes.lowering.rules.common_ways import pairs
from samebytes.lowering.target.interface import Matrix
from samebytes.lowering.target.value_types import INT, MATRIX, is_float, is_wide, width
from samebytes.spirv.dialect import ID_TYPE, type_parts, with_literals

LOAD: Final = "spv.CooperativeMatrixLoadKHR"
STORE: Final = "spv.CooperativeMatrixStoreKHR"
PRODUCT: Final = "spv.CooperativeMatrixMulAddKHR"
_LENGTH: Final = "spv.CooperativeMatrixLengthKHR"

_ARITHMETIC: Final = dict(
    pairs("""addf FAdd  subf FSub  mulf FMul  divf FDiv  negatef FNegate  extf FConvert
        addi IAdd  subi ISub  muli IMul  divs SDiv  divu UDiv  negates SNegate""")
)
_EXTREMES: Final = {"maxf": "arith.maximumf", "minf": "arith.minimumf"}
_BY_COMPONENTS: Final = ["spv.Variable", "spv.AccessChain", "spv.Load", "spv.Store"]


def matrix_of(type: str, is_signed: bool = False) -> Matrix:
    _, scalar, _, rows, columns, use = [each.partition(" ")[0] for each in type_parts(type)]
    return Matrix(int(rows), int(columns), "s" * is_signed + scalar, "ABC"[int(use)])


def used_in(ops: list[Operation]) -> list[list[Matrix]]:
    """The three of each product, and then each other one alone."""
    signatures = list(dict.fromkeys([op.signature for op in ops]))
    products = [each for each in signatures if each.name == PRODUCT]
    found = [
        [
            matrix_of(type, f"Matrix{use}Signed" in each.properties)
            for use, type in zip("ABC", each.operand_types, strict=True)
        ]
        for each in products
    ]
    covered = {type for each in products for type in each.operand_types}
    types = dict.fromkeys([type for each in signatures for type in each.result_types])
    return found + [[matrix_of(t)] for t in types if t.startswith(MATRIX) and t not in covered]


def _addressing(
    checks: Checks, builder: Builder, op: Operation, operands: list[Value], type: str
) -> list[Value]:
    """The pointer, the layout and the stride. `operands` begin at the memref. In MLIR and in
    SPIR-V alike, the stride counts elements of the memref, which may be vectors."""
    view, held = (
        strided_views.unpack(operands[0]),
        builder.convert(strided_views.element_in(operands[0])),
    )
    if element(held) != matrix_of(type).type or is_wide(held):
        raise DeclinedError(f"it needs a memref of {matrix_of(type).type}")
    if element_count(held) == 3:
        raise DeclinedError("vectors of 3 leave gaps in its rows")
    if strided_views.storage_of_array(view.array) in ("Function", "Private"):
        raise DeclinedError("it needs a buffer or shared memory")
    lead = attributes.integer(op.signature, "leadDimension")
    if lead < 0:
        raise DeclinedError("its leadDimension cannot be negative")
    place = view.place(builder, [known(each) for each in operands[1:]])
    is_transposed = op.signature.attribute("transpose") is not None
    rows, columns = matrix_of(type).rows, matrix_of(type).columns
    lines, length = (columns, rows) if is_transposed else (rows, columns)
    reach = (lines - 1) * lead + -(-length // element_count(held))
    place = checks.run(builder, op, view, place, reach)
    numbers = [value_of(builder, n) for n in (int(is_transposed), lead)]
    return [pointer(builder, view.array, place, held), *numbers]


def _load(checks: Checks, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = builder.result_types()[0]
    return [builder.value(LOAD, _addressing(checks, builder, op, operands, type), type)]


def _store(checks: Checks, builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    address, *layout = _addressing(checks, builder, op, operands[1:], operands[0].type)
    return builder.op(STORE, [address, operands[0], *layout])


def _compute(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    a, b, c = [matrix_of(each.type) for each in operands]
    fits = (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns)
    if not fits or a.use + b.use + c.use != "ABC" or len({each.type[0] for each in (a, b, c)}) > 1:
        raise DeclinedError("it needs matrices A, B and C that fit each other")
    signed = [
        use for use, type in zip("AB", op.signature.operand_types, strict=False) if "xsi" in type
    ]
    flags = [f"Matrix{each}SignedComponentsKHR" for each in signed + ["C", "Result"] * bool(signed)]
    literals = with_literals([f'"{"|".join(flags)}"'] * bool(flags))
    return [builder.value(PRODUCT, operands, operands[2].type, literals)]


def _constant(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    type = builder.result_types()[0]
    expect_types([operands[0].type], [matrix_of(type).type])
    return [builder.value(CONSTRUCT, operands, type)]


def _component(builder: Builder, variable: Value, index: Value, scalar: str) -> Value:
    return builder.value("spv.AccessChain", [variable, index], f"!spv.Pointer<Function, {scalar}>")


def _in_variable(builder: Builder, matrix: Value) -> Value:
    """Only there can a component be chosen at run time."""
    pointer_type = f"!spv.Pointer<Function, {matrix.type}>"
    variable = builder.value("spv.Variable", [], pointer_type, with_literals(['"Function"']))
    builder.op("spv.Store", [variable, matrix])
    return variable


def _by_components(builder: Builder, name: str, operands: list[Value]) -> Value:
    type, variables = operands[0].type, [_in_variable(builder, each) for each in operands]
    scalar = matrix_of(type).type
    reference = builder.value("spv.reference", [], ID_TYPE, f"{{type = {type}}}")
    body, inside, (index,) = builder.region([INT])
    addresses = [_component(inside, each, index, scalar) for each in variables]
    result = inside.value(name, [inside.value("spv.Load", [each], scalar) for each in addresses])
    inside.op("spv.Store", [addresses[0], result])
    inside.op("scf.yield")
    bounds = [value_of(builder, 0), builder.value(_LENGTH, [reference], INT), value_of(builder, 1)]
    builder.op("scf.for", bounds, regions=[body])
    return builder.value("spv.Load", variables[:1], type)


def _elementwise(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    name, type = attributes.matrix_operation(op.signature), builder.result_types()[0]
    given, result = matrix_of(operands[0].type), matrix_of(type)
    is_resized = is_float(result.type) and width(result.type) > width(given.type)
    is_same = (given.rows, given.columns, given.use) == (result.rows, result.columns, result.use)
    is_unary = name in ("negatef", "negates", "extf")
    fits = (is_same and is_resized) if name == "extf" else given == result
    if not fits or len(operands) != 2 - is_unary or name.endswith("f") != is_float(given.type):
        raise DeclinedError(f"'{name}' is not for these matrices")
    if name in _EXTREMES:
        return [_by_components(builder, _EXTREMES[name], operands)]
    if name not in _ARITHMETIC:
        raise DeclinedError(f"'{name}' is unknown")
    return [builder.value(f"spv.{_ARITHMETIC[name]}", operands, type)]


def _own_component(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    """Which elements a thread holds is the device's own affair."""
    inserts = op.signature.name.endswith("insert_thread_local")
    if len(operands) != 2 + inserts:
        raise DeclinedError("it needs one index")
    matrix, index = operands[-2:]
    variable, scalar = _in_variable(builder, matrix), matrix_of(matrix.type).type
    expect_types([operands[0].type if inserts else builder.result_types()[0]], [scalar])
    address = _component(builder, variable, index, scalar)
    if not inserts:
        return [builder.value("spv.Load", [address], scalar)]
    builder.op("spv.Store", [address, operands[0]])
    return [builder.value("spv.Load", [variable], matrix.type)]


def rules(checks: Checks) -> list[Rule]:
    arithmetic = [f"spv.{each}" for each in _ARITHMETIC.values()] + list(_EXTREMES.values())
    looping = [*_BY_COMPONENTS, _LENGTH, "spv.reference", "spv.Constant", "scf.for", "scf.yield"]
    table: list[tuple[str, list[str], Rewrite]] = [
        ("load_matrix", [*POINTING, *checks.emits, LOAD], partial(_load, checks)),
        ("store_matrix", [*POINTING, *checks.emits, STORE], partial(_store, checks)),
        ("compute", [PRODUCT], _compute),
        ("constant_matrix", [CONSTRUCT], _constant),
        ("elementwise", arithmetic + looping, _elementwise),
        ("extract_thread_local", _BY_COMPONENTS, _own_component),
        ("insert_thread_local", _BY_COMPONENTS, _own_component),
    ]
    return [
        Rule(f"mma-{n}", f"gpu.subgroup_mma_{n}", emits, rewrite) for n, emits, rewrite in table
    ]
