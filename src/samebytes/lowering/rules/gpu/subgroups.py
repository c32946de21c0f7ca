"""Ops in which the threads of a subgroup trade values.

A kernel says how many threads trade, but a device may have smaller subgroups. So each op has three
ways. The first uses subgroups that are known to be large enough. The second goes through shared
memory, on any device. The last uses subgroups, and says in the interface how large they must be.
"""

from collections.abc import Callable
from typing import Final, TypeAlias, final

from samebytes.ir import attributes, properties
from samebytes.ir.core import Operation, Value
from samebytes.legalize import Builder, DeclinedError, UnsuitedError
from samebytes.lowering.checks.constraints import I1, I32, SAME_TYPE
from samebytes.lowering.checks.op_types import Many, OpType
from samebytes.lowering.emit import requests
from samebytes.lowering.emit.buffers import new_buffer, of_global
from samebytes.lowering.emit.combining import COMBINING
from samebytes.lowering.emit.compounds import gather, spread
from samebytes.lowering.emit.constant_values import CONSTANTS, scalar_constant
from samebytes.lowering.emit.element_access import READING, WRITING, read, write
from samebytes.lowering.emit.indices import Index, known, value_of
from samebytes.lowering.emit.requests import (
    BUILT_IN,
    NEEDS_SUBGROUPS,
    SHARED_BARRIER,
    built_in,
    built_in_name,
)
from samebytes.lowering.emit.strided_views import ALLOCATING
from samebytes.lowering.rules.gpu.group_reductions import (
    REDUCING,
    Reduction,
    reduced,
    reduced_in_turns,
)
from samebytes.lowering.rules.rows import Row, Way, way_in_context
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.value_types import BOOL, INT, is_view
from samebytes.lowering.target.vulkan import ROTATE
from samebytes.spirv import spv_types
from samebytes.spirv.dialect import SUBGROUP_SCOPE
from samebytes.spirv.spv_ops import GLSL, GROUP
from samebytes.spirv.spv_types import WORKGROUP

_WARP: Final = 32

_EMITS: Final = [
    *(*REDUCING, *COMBINING, *READING, *WRITING, *ALLOCATING, *CONSTANTS),
    *(BUILT_IN, SHARED_BARRIER, NEEDS_SUBGROUPS, "cf.assert", f"{GLSL}UMin"),
    *[GROUP + each for each in ("Shuffle", "ShuffleXor", "RotateKHR")],
    *[f"spv.{each}" for each in "ISub ULessThan ULessThanEqual BitwiseAnd BitwiseXor".split()],
    "spv.LogicalAnd",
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
            builder.value(GROUP + name, [scope, each, *others], each.type)
            for each in spread(builder, [value])
        ]
        return gather(builder, parts, [value.type])[0]


def scratch(builder: Builder, count: int, type: str) -> Value:
    """An array in shared memory, which all ops of a kernel may use between their barriers."""
    return new_buffer(builder, f"memref<{count}x{type}>", WORKGROUP, of_global(type))


def check_tradable(type: str) -> None:
    if is_view(type) or spv_types.is_matrix(type):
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
    builder, context = team.builder, team.context
    how = Reduction(context, op, total.type)
    if team.threads and team.threads % (size * stride):
        return [_reduce_with_a_partial_cluster(team, how.kind, total, size, stride)]
    if not team.threads and stride == 1:
        return [reduced(builder, how, total, size)]
    if not team.threads and not _has_every_lane(context, op, size * stride):
        return [reduced_in_turns(builder, how, total, size, stride)]
    for step in range(size.bit_length() - 1):
        total = builder.value(
            f"arith.{how.kind}", [total, team.value_across(total, stride << step)]
        )
    return [total]


def _has_every_lane(context: Context, op: Operation, span: int) -> bool:
    """A shuffle from a lane that is not there gives anything."""
    if context.interface().workgroup_size[0] % span:
        return False
    return op.signature.attribute("uniform") is not None or context.is_convergent(op)


def _reduce_with_a_partial_cluster(
    team: _Team, kind: str, total: Value, size: int, stride: int
) -> Value:
    """All threads of a half have its total, and its first is there if any is. So that is asked."""
    builder, member = team.builder, team.member()
    for step in range(size.bit_length() - 1):
        distance = stride << step
        across = team.compute("spv.BitwiseXor", member, distance)
        first = team.compute("spv.BitwiseAnd", across, ~(distance - stride))
        both = builder.value(f"arith.{kind}", [total, team.value_at(total, first)])
        is_there = team.compute("spv.ULessThan", first, team.threads, BOOL)
        total = builder.value("arith.select", [is_there, both, total], total.type)
    return total


def _reduce(
    context: Context, builder: Builder, op: Operation, operands: list[Value]
) -> list[Value]:
    check_tradable(operands[0].type)
    if _cluster(op)[0]:
        raise UnsuitedError("it is for a whole subgroup")
    return [reduced(builder, Reduction(context, op, operands[0].type), operands[0])]


_Width: TypeAlias = Callable[[Operation, list[Value]], Index]
_Trade: TypeAlias = Callable[[_Team, Operation, list[Value]], list[Value]]


def _assert_within_a_subgroup(builder: Builder, width: Value) -> None:
    """No host could know beforehand."""
    if width.definer is None or built_in_name(width.definer.signature) != "SubgroupSize":
        fits = builder.value("spv.ULessThanEqual", [width, built_in(builder, "SubgroupSize")], BOOL)
        builder.op(
            "cf.assert",
            [fits],
            properties=properties.assertion("a shuffle is wider than the subgroups"),
        )


def _three_ways(width_of: _Width, trade: _Trade) -> list[Way]:
    def width(op: Operation, operands: list[Value]) -> int:
        """0 if it is not a constant."""
        check_tradable(operands[0].type)
        found = width_of(op, operands)
        if isinstance(found, int) and not 0 < found <= 128:
            raise DeclinedError(f"no device has subgroups of {found}")
        return found if isinstance(found, int) else 0

    def asking(
        context: Context, builder: Builder, op: Operation, operands: list[Value]
    ) -> list[Value]:
        requests.need_subgroups(builder, width(op, operands))
        if isinstance(found := width_of(op, operands), Value):
            _assert_within_a_subgroup(builder, found)
        return trade(_Team(builder, context, 0), op, operands)

    def knowing(
        context: Context, builder: Builder, op: Operation, operands: list[Value]
    ) -> list[Value]:
        if not 0 < width(op, operands) <= context.subgroup_size():
            raise UnsuitedError("subgroups are not known to be large enough; pass --subgroup-size")
        return asking(context, builder, op, operands)

    def sharing(
        context: Context, builder: Builder, op: Operation, operands: list[Value]
    ) -> list[Value]:
        width(op, operands)
        if not context.may_have_barrier(op):
            raise UnsuitedError("threads may part before it, or the kernel sees its subgroups")
        return trade(_Team(builder, context, context.threads()), op, operands)

    return [
        way_in_context(knowing, _EMITS, "{op}-in-subgroups", benefit=2),
        way_in_context(sharing, _EMITS, "{op}-in-shared-memory", benefit=1),
        way_in_context(asking, _EMITS, "{op}-asking-for-subgroups"),
    ]


ROWS: Final = [
    Row(
        "gpu.subgroup_reduce",
        OpType([SAME_TYPE], [SAME_TYPE]),
        way_in_context(_reduce, REDUCING, benefit=3),
        *_three_ways(_span, _reduce_clusters),
        attributes=["op", "cluster_size", "cluster_stride"],
        size=15,
    ),
    Row(
        "gpu.shuffle",
        OpType([SAME_TYPE, I32, I32], [SAME_TYPE, I1]),
        *_three_ways(lambda _, operands: known(operands[2]), _shuffle),
        attributes=["mode"],
    ),
    Row(
        "gpu.rotate",
        OpType([SAME_TYPE, Many(I32)], [SAME_TYPE, I1]),
        *_three_ways(lambda op, operands: _rotation(op, operands)[1], _rotate),
        attributes=["offset", "width"],
    ),
]
