"""A barrier wherever bytes pass from one buffer to another.

TileLang's `ThreadSync` would place most of them, but it takes a barrier in a branch as sure, does
not follow a `while` round, and ends an asynchronous read where it begins.
"""

from math import prod
from typing import Any

from tilelang import tvm

from samebytes.memory.flow import members, or_all
from samebytes.tir.tilelang.liveness import Liveness, roles_of
from samebytes.tir.tilelang.statements import Kernel, Statement, parts_of

tirx = tvm.tirx


def barriers_needed(liveness: Liveness, overlaps: list[int]) -> list[Statement]:
    """The statements that need one before them. `overlaps[b]` share bytes with buffer `b`."""
    flow, steps = liveness.flow, liveness.steps
    touched = {node: step.touches | step.busy for node, step in steps.items()}
    barriers = {node: -1 for node, step in steps.items() if _is_barrier(step)}
    unsettled = flow.spread(touched, barriers, forwards=True)
    needed = []
    for node, statement in liveness.entries.items():
        own = statement.touches | statement.busy
        # Rivals within a statement are for its own steps.
        if unsettled[node] & _rivals(statement, overlaps) & ~own and not _brings_its_own(
            statement, liveness.kernel
        ):
            needed.append(statement)
            barriers[node] = -1
            unsettled = flow.spread(touched, barriers, forwards=True)
    for step in steps.values():
        if step.is_specialised:
            needed += _needed_in_role(roles_of(step)[1], overlaps)
    return needed


def _needed_in_role(role: list[Statement], overlaps: list[int]) -> list[Statement]:
    """`ThreadSync` will narrow these to the threads of the role."""
    needed, unsettled = [], 0
    for step in role:
        if unsettled & _rivals(step, overlaps):
            needed.append(step)
            unsettled = 0
        unsettled = (0 if _is_barrier(step) else unsettled) | step.touches | step.busy
    return needed


def _rivals(statement: Statement, overlaps: list[int]) -> int:
    return or_all([overlaps[number] for number in members(statement.touches)])


def _is_barrier(step: Statement) -> bool:
    return any(
        name == "tvm_storage_sync"
        and len(call.args) == 1
        and call.args[0].value.startswith("shared")
        for name, call, _ in step.calls
    )


def _brings_its_own(statement: Statement, kernel: Kernel) -> bool:
    """A reduction over the whole block begins with a barrier."""
    if statement.bodies:
        inner = [each for body in statement.bodies for each in body if each.touches]
        is_plain = not statement.diverges and not statement.opaque
        return is_plain and all(_brings_its_own(each, kernel) for each in inner)
    extents = [getattr(extent, "value", 0) for _, extent in kernel.threads]
    users = [(name, buffers) for name, _, buffers in statement.calls if buffers]
    return (
        len(users) == 1
        and users[0][1] == statement.touches
        and users[0][0].startswith("tl::AllReduce")
        and f"NamedBarrier<{prod(extents)}>" in users[0][0]
    )


def with_barriers(node: Any, paths: list[tuple[int, ...]]) -> Any:
    """`node`, with a barrier before the statement at each path."""
    if any(paths):
        parts = [
            with_barriers(part, [path[1:] for path in paths if path[:1] == (index,)])
            for index, part in enumerate(parts_of(node))
        ]
        node = _rebuilt(node, parts)
    if () not in paths:
        return node
    barrier = tirx.call_intrin("int32", "tirx.tvm_storage_sync", "shared.dyn")
    return tirx.SeqStmt([tirx.Evaluate(barrier), node])


def _rebuilt(node: Any, parts: list[Any]) -> Any:
    if isinstance(node, tirx.SeqStmt):
        return tirx.stmt_seq(*parts)
    if isinstance(node, tirx.IfThenElse):
        return tirx.IfThenElse(node.condition, *[*parts, None][:2])
    if isinstance(node, tirx.While):
        return tirx.While(node.condition, parts[0])
    if isinstance(node, tirx.AttrStmt):
        return tirx.AttrStmt(node.node, node.attr_key, node.value, parts[0])
    header = node.loop_var, node.min, node.extent, node.kind
    return tirx.For(*header, parts[0], node.thread_binding, node.annotations, node.step)
