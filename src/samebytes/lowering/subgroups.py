"""Ops in which the threads of a subgroup trade values.

A kernel says how many threads trade, but a device may have smaller subgroups. So each op has three
rules. The first uses subgroups that are known to be large enough. The second goes through shared
memory, on any device. The last uses subgroups, and says in the interface how large they must be.
"""

from collections.abc import Callable
from typing import Final, TypeAlias, final

from samebytes.ir import attributes
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element, like
from samebytes.legalize import Builder, DeclinedError, Rule, UnsuitedError
from samebytes.lowering import views
from samebytes.lowering.accesses import READING, WRITING, read, write
from samebytes.lowering.compounds import BUNDLING, gather, spread
from samebytes.lowering.constants import CONSTANTS, scalar_constant
from samebytes.lowering.context import Context
from samebytes.lowering.formulas import Formula, emitted_by, evaluate, operands
from samebytes.lowering.gpu import BUILT_IN, SHARED_BARRIER, built_in
from samebytes.lowering.indices import Index, known, value_of
from samebytes.lowering.instructions import COMBINING, GLSL, combining_kind, pairs
from samebytes.lowering.types import BFLOAT, BOOL, INT, MATRIX, SINGLE, is_view
from samebytes.lowering.vulkan import ROTATE
from samebytes.spirv.dialect import SUBGROUP_SCOPE, with_literals

NEEDS_SUBGROUPS: Final = "lowering.needs_subgroups"  # Of at least `size` threads.

_GROUP: Final = "spv.GroupNonUniform"
_INSTRUCTIONS: Final = dict(
    pairs("""addi IAdd  addf FAdd  muli IMul  mulf FMul  minsi SMin  minui UMin  maxsi SMax
        maxui UMax  minnumf FMin  maxnumf FMax  andi BitwiseAnd  ori BitwiseOr  xori BitwiseXor""")
)
_WARP: Final = 32


def _largest(bits: int) -> int:
    return (1 << bits - 1) - 1


def _least(bits: int) -> int:
    return -(1 << bits - 1)


def _flipped(bits: Formula) -> Formula:
    """Between a float's bits and an integer that is ordered as the float is, with -0 below 0."""
    return bits.compare("slt", 0).choose(bits ^ _largest, bits)


def _rank(of_nan: Callable[[int], int]) -> Formula:
    """The two extreme integers are themselves the ranks of NaNs."""
    bits = operands(is_real=True)[0].bits()
    is_nan = (bits & _largest).compare("sgt", lambda width: _INFINITIES[width])
    return is_nan.choose(of_nan, _flipped(bits))


_INFINITIES: Final = {32: 0xFF << 23, 64: 0x7FF << 52}
_RANKS: Final = {"minimumf": _rank(_least), "maximumf": _rank(_largest)}
_OF_RANK: Final = _flipped(operands(is_real=False)[0]).real()

REDUCING: Final = [
    *(*BUNDLING, "spv.Constant", "arith.extf", "arith.truncf"),
    *[_GROUP + each for each in _INSTRUCTIONS.values()],
]
_EMITS: Final = [
    *(*REDUCING, *COMBINING, *READING, *WRITING, *views.ALLOCATING, *CONSTANTS),
    *(BUILT_IN, SHARED_BARRIER, NEEDS_SUBGROUPS, "cf.assert", f"{GLSL}UMin"),
    *[_GROUP + each for each in ("Shuffle", "ShuffleXor", "RotateKHR")],
    *[f"spv.{each}" for each in "ISub UMod ULessThan ULessThanEqual BitwiseXor LogicalAnd".split()],
]


@final
class _Team:
    """The threads that trade: a subgroup or, if it has a number of `threads`, a workgroup."""

    def __init__(self, builder: Builder, context: Context, threads: int) -> None:
        self.builder = builder
        self.context = context
        self.threads = threads

    def compute(self, name: str, a: Index, b: Index, type: str = INT) -> Value:
        return self.builder.value(name, [value_of(self.builder, n) for n in (a, b)], type)

    def member(self) -> Value:
        name = "LocalInvocationIndex" if self.threads else "SubgroupLocalInvocationId"
        return built_in(self.builder, name)

    def is_among_the_first(self, width: Index) -> Value:
        """MLIR lets only so many lanes take part. Its own lowering for subgroups of 64 lets the
        second half do so too, and kernels rely on that."""
        context = self.context
        stated = context.interface().subgroup_size
        if isinstance(width, int) and width >= (stated or _WARP):
            return scalar_constant(self.builder, "true", BOOL)
        is_simulated = stated or context.vulkan.spirv == "1.0"
        lane = (
            self.member() if is_simulated else built_in(self.builder, "SubgroupLocalInvocationId")
        )
        return self.compute(
            "spv.ULessThan", self.compute("spv.UMod", lane, stated or _WARP), width, BOOL
        )

    def value_at(self, value: Value, member: Value) -> Value:
        builder = self.builder
        if not self.threads:
            return self.instruction("Shuffle", value, [member])
        parts, own = list[Value](), self.member()
        other = self.compute(f"{GLSL}UMin", member, self.threads - 1)
        for part in spread(builder, [value]):
            array = scratch(builder, self.threads, part.type)
            write(builder, array, own, part, part.type)
            builder.op(SHARED_BARRIER)
            parts.append(read(builder, array, other, part.type))
            builder.op(SHARED_BARRIER)
        return gather(builder, parts, [value.type])[0]

    def value_across(self, value: Value, mask: Index) -> Value:
        if self.threads:
            return self.value_at(value, self.compute("spv.BitwiseXor", self.member(), mask))
        return self.instruction("ShuffleXor", value, [value_of(self.builder, mask)])

    def instruction(self, name: str, value: Value, others: list[Value]) -> Value:
        builder = self.builder
        scope = value_of(builder, SUBGROUP_SCOPE)
        parts = [
            builder.value(_GROUP + name, [scope, each, *others], each.type)
            for each in spread(builder, [value])
        ]
        return gather(builder, parts, [value.type])[0]


def scratch(builder: Builder, count: int, type: str) -> Value:
    """An array in shared memory, which all ops of a kernel may use between their barriers."""
    return views.new_buffer(builder, f"memref<{count}x{type}>", "Workgroup", f"global = {type}")


def has_instruction(kind: str, type: str) -> bool:
    return kind in _INSTRUCTIONS and element(type) != BOOL


def reduced(builder: Builder, kind: str, value: Value, cluster: int = 0) -> Value:
    """Over the subgroup, or over each cluster of it."""
    if element(value.type) == BFLOAT:
        wide = builder.value("arith.extf", [value], like(value.type, SINGLE))
        return builder.value("arith.truncf", [reduced(builder, kind, wide, cluster)], value.type)
    scope, size = value_of(builder, SUBGROUP_SCOPE), [value_of(builder, cluster)] * bool(cluster)
    how = with_literals(['"ClusteredReduce"' if cluster else '"Reduce"'])
    parts = [
        builder.value(_GROUP + _INSTRUCTIONS[kind], [scope, each, *size], each.type, how)
        for each in spread(builder, [value])
    ]
    return gather(builder, parts, [value.type])[0]


def check_tradable(type: str) -> None:
    if is_view(type) or type.startswith(MATRIX):
        raise DeclinedError("it needs a number or a vector")


def _shuffle(team: _Team, op: Operation, operands: list[Value]) -> list[Value]:
    value, offset, width = operands[0], known(operands[1]), known(operands[2])
    mode, member = attributes.shuffle_mode(op.signature), team.member()
    lane = team.compute("spv.UMod", member, width)
    steps = {"xor": "spv.BitwiseXor", "up": "spv.ISub", "down": "spv.IAdd"}
    source = team.compute(steps[mode], lane, offset) if mode in steps else offset
    if mode == "xor" and isinstance(width, int) and not width & width - 1:
        result = team.value_across(value, offset)
    else:
        first = team.compute("spv.ISub", member, lane)
        result = team.value_at(value, team.compute("spv.IAdd", first, source))
    is_valid = team.compute("spv.ULessThan", source, width, BOOL)
    return [
        result,
        team.builder.value("spv.LogicalAnd", [is_valid, team.is_among_the_first(width)]),
    ]


def _rotation(op: Operation, operands: list[Value]) -> list[Index]:
    """The offset and the width. MLIR 21 had them as operands."""
    if len(operands) == 3:
        return [known(each) for each in operands[1:]]
    return [attributes.integer(op.signature, key) for key in ("offset", "width")]


def _rotate(team: _Team, op: Operation, operands: list[Value]) -> list[Value]:
    offset, width = _rotation(op, operands)
    if not isinstance(width, int) or width & width - 1:
        raise DeclinedError("its width must be a constant power of two")
    if not team.threads and ROTATE in team.context.vulkan.features:
        numbers = [value_of(team.builder, each) for each in (offset, width)]
        return [team.instruction("RotateKHR", operands[0], numbers), team.is_among_the_first(width)]
    member = team.member()
    first = team.compute("spv.ISub", member, team.compute("spv.UMod", member, width))
    lane = team.compute("spv.UMod", team.compute("spv.IAdd", member, offset), width)
    result = team.value_at(operands[0], team.compute("spv.IAdd", first, lane))
    return [result, team.is_among_the_first(width)]


def _cluster(op: Operation) -> tuple[int, int]:
    """Its size, which is 0 for the whole subgroup, and its stride."""
    signature = op.signature
    size, stride = [
        attributes.integer(signature, key) if signature.attribute(key) else default
        for key, default in (("cluster_size", 0), ("cluster_stride", 1))
    ]
    if (
        size < 0
        or size & size - 1
        or stride < 1
        or stride & stride - 1
        or (stride > 1 and not size)
    ):
        raise DeclinedError("a cluster's size and stride must be powers of two")
    return size, stride


def _span(op: Operation, operands: list[Value]) -> Index:
    size, stride = _cluster(op)
    if not size:
        raise UnsuitedError("it is for clusters")
    return size * stride


def _reduce_clusters(team: _Team, op: Operation, operands: list[Value]) -> list[Value]:
    (size, stride), total = _cluster(op), operands[0]
    kind = combining_kind(op, total.type)
    if not team.threads and stride == 1 and has_instruction(kind, total.type):
        return [reduced(team.builder, kind, total, size)]
    for step in range(size.bit_length() - 1):
        other = team.value_across(total, stride << step)
        total = team.builder.value(f"arith.{kind}", [total, other])
    return [total]


def _reduce(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
    check_tradable(operands[0].type)
    if _cluster(op)[0]:
        raise UnsuitedError("it is for a whole subgroup")
    kind, type = combining_kind(op, operands[0].type), operands[0].type
    if has_instruction(kind, type):
        return [reduced(builder, kind, operands[0])]
    if element(type) == BOOL:  # Extending its sign keeps both kinds of order.
        total = reduced(builder, kind, builder.value("arith.extsi", operands, like(type, INT)))
        return [builder.value("arith.trunci", [total], type)]
    return [_extreme(builder, kind, operands[0])]


def _extreme(builder: Builder, kind: str, value: Value) -> Value:
    """`minimumf` or `maximumf`, as that of integers in the same order."""
    if element(value.type) in ("f16", BFLOAT):
        single = builder.value("arith.extf", [value], like(value.type, SINGLE))
        return builder.value("arith.truncf", [_extreme(builder, kind, single)], value.type)
    (rank,) = evaluate(builder, [_RANKS[kind]], [value])
    best = reduced(builder, "maxsi" if kind == "maximumf" else "minsi", rank)
    return evaluate(builder, [_OF_RANK], [best])[0]


_Width: TypeAlias = Callable[[Operation, list[Value]], Index]
_Trade: TypeAlias = Callable[[_Team, Operation, list[Value]], list[Value]]


def _assert_within_a_subgroup(builder: Builder, width: Value) -> None:
    """No host could know beforehand."""
    if width.definer is None or '"SubgroupSize"' not in width.definer.signature.properties:
        fits = builder.value("spv.ULessThanEqual", [width, built_in(builder, "SubgroupSize")], BOOL)
        builder.op(
            "cf.assert", [fits], properties='{msg = "a shuffle is wider than the subgroups"}'
        )


def _three_ways(context: Context, name: str, width_of: _Width, trade: _Trade) -> list[Rule]:
    def width(op: Operation, operands: list[Value]) -> int:
        """0 if it is not a constant."""
        check_tradable(operands[0].type)
        found = width_of(op, operands)
        if isinstance(found, int) and not 0 < found <= 128:
            raise DeclinedError(f"no device has subgroups of {found}")
        return found if isinstance(found, int) else 0

    def asking(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        builder.op(NEEDS_SUBGROUPS, properties=f"{{size = {width(op, operands)}}}")
        if isinstance(found := width_of(op, operands), Value):
            _assert_within_a_subgroup(builder, found)
        return trade(_Team(builder, context, 0), op, operands)

    def knowing(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        if not 0 < width(op, operands) <= context.subgroup_size():
            raise UnsuitedError("subgroups are not known to be large enough; pass --subgroup-size")
        return asking(builder, op, operands)

    def sharing(builder: Builder, op: Operation, operands: list[Value]) -> list[Value]:
        width(op, operands)
        if not context.may_have_barrier(op):
            raise UnsuitedError("threads may part before it, or the kernel sees its subgroups")
        return trade(_Team(builder, context, context.threads()), op, operands)

    return [
        Rule(f"{name}-in-subgroups", f"gpu.{name}", _EMITS, knowing, benefit=2),
        Rule(f"{name}-in-shared-memory", f"gpu.{name}", _EMITS, sharing, benefit=1),
        Rule(f"{name}-asking-for-subgroups", f"gpu.{name}", _EMITS, asking),
    ]


def rules(context: Context) -> list[Rule]:
    emits = [*REDUCING, *emitted_by([*_RANKS.values(), _OF_RANK]), "arith.extsi", "arith.trunci"]
    return [
        Rule("subgroup_reduce", "gpu.subgroup_reduce", emits, _reduce, benefit=3),
        *_three_ways(context, "subgroup_reduce", _span, _reduce_clusters),
        *_three_ways(context, "shuffle", lambda _, operands: known(operands[2]), _shuffle),
        *_three_ways(context, "rotate", lambda op, operands: _rotation(op, operands)[1], _rotate),
    ]
