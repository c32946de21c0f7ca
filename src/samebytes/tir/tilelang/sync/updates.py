"""Making room for a barrier within a statement such as `total[0] += x`.

Outside `T.Parallel` every thread runs it, so one may read what another has already written.
"""

from typing import Any

from samebytes.tir.tilelang.read.nodes import parts_of, with_parts
from samebytes.tir.tilelang.read.statements import Statement, nested
from samebytes.tir.tilelang.read.versions import bound, tir
from samebytes.tir.tilelang.solve.contexts import Contexts
from samebytes.tir.tilelang.sync.sites import Site, Visit, clash, is_flat


def with_updates_split(function: Any, contexts: Contexts, indices: dict[int, Any]) -> Any | None:
    """Each such store gets its value from a statement before it. None if there is none."""
    statements = [
        s for s in nested(contexts.kernel.body) if _races_with_itself(s, contexts, indices)
    ]
    body = function.body
    for path in sorted((each.path for each in statements), reverse=True):
        body = _split_at(body, path)
    return function.with_body(body) if statements else None


def _races_with_itself(statement: Statement, contexts: Contexts, indices: dict[int, Any]) -> bool:
    if len(statement.accesses) < 2 or not isinstance(statement.node, tir.BufferStore):
        return False
    pairs = [
        (read, write)
        for read in statement.accesses
        for write in statement.accesses
        if write.is_write and not read.is_write and read.buffer is write.buffer
    ]
    if not pairs or any(is_flat(each, contexts) for each in statement.ancestry()[:-1]):
        return False
    sites = {each: Site(each, statement, contexts, indices) for each in statement.accesses}
    if not all(each.is_computed for each in sites.values()):  # As in a histogram of each thread's.
        return False
    return any(clash(Visit(sites[read]), sites[write], contexts) for read, write in pairs)


def _split_at(node: Any, path: tuple[int, ...]) -> Any:
    if not path:
        value = tir.Var("updated", node.value.dtype)
        store = tir.BufferStore(node.buffer, value, node.indices, node.predicate)
        return bound(value, node.value, store)
    parts = parts_of(node)
    parts[path[0]] = _split_at(parts[path[0]], path[1:])
    return with_parts(node, parts)
