"""What decides a value: whether threads may disagree on it, or wait for each other through it."""

from functools import cached_property
from typing import Any

from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.nodes import key_of, name_of, nodes_in, parts_of
from samebytes.tir.tilelang.read.versions import Bind, tir

# In place of the key of a variable.
_ANOTHER_THREAD = 0
_JUMPS = 1

_Sources = dict[
    int, list[Any]
]  # For each variable, the expressions and keys that decide its value.


class Divergence:
    """Memory may change if `body` stores to it or takes its address."""

    def __init__(self, body: Any) -> None:
        self._body = body
        self._inputs: dict[int, tuple[Any, list[int]]] = {}  # The node keeps its key in use.

    def is_constant(self, buffer: Any) -> bool:
        return buffer.scope() == "global" and key_of(buffer.data) not in self._changing

    def is_own(self, buffer: Any) -> bool:
        """Whether only plain stores of this thread change it."""
        return buffer.scope().startswith("local") and key_of(buffer.data) not in self._lent

    def differs_by_thread(self, expression: Any, indices: list[int]) -> bool:
        """`indices` are the keys of those of the threads."""
        wanted = [_ANOTHER_THREAD, *indices]
        if any(key in wanted for key in self._inputs_of(expression)):
            return True
        return self._reaches([expression], self._sources, wanted)

    def is_polled_by(self, loop: Any) -> bool:
        """Whether what another thread does during `loop` may decide when that ends."""
        sources = _sources_in(loop.body, intrinsics.EXITS)
        steering = [loop.condition] if isinstance(loop, tir.While) else []
        return self._reaches([*steering, _JUMPS], sources, [_ANOTHER_THREAD])

    @cached_property
    def _lent(self) -> set[int]:
        return {key for call in nodes_in(self._body, "Call") for key in _lent_by(call)}

    @cached_property
    def _changing(self) -> set[int]:
        return {
            key_of(each.buffer.data) for each in nodes_in(self._body, "BufferStore")
        } | self._lent

    @cached_property
    def _sources(self) -> _Sources:
        return _sources_in(self._body, intrinsics.JUMPS)

    def _reaches(self, pending: list[Any], sources: _Sources, wanted: list[int]) -> bool:
        seen = set()
        for each in pending:  # Grows as it is read.
            for key in [each] if isinstance(each, int) else self._inputs_of(each):
                if key in wanted:
                    return True
                if key not in seen:
                    seen.add(key)
                    pending.extend(sources.get(key, []))
        return False

    def _inputs_of(self, expression: Any) -> list[int]:
        if key_of(expression) not in self._inputs:
            keys = [key_of(each) for each in tir.analysis.undefined_vars(expression)]
            for each in nodes_in(tir.Evaluate(expression), "BufferLoad", "Call"):
                if isinstance(each, tir.Call):
                    if not name_of(each).startswith(intrinsics.ARITHMETIC):
                        keys.append(_ANOTHER_THREAD)
                else:
                    is_followed = self.is_own(each.buffer) or self.is_constant(each.buffer)
                    keys.append(key_of(each.buffer.data) if is_followed else _ANOTHER_THREAD)
            self._inputs[key_of(expression)] = expression, keys
        return self._inputs[key_of(expression)][1]


def _sources_in(body: Any, jumps: tuple[str, ...]) -> _Sources:
    """Any of `jumps` may pass any store by."""
    sources: _Sources = {_JUMPS: []}
    pending: list[tuple[Any, list[Any]]] = [(body, [])]
    for node, conditions in pending:  # Grows as it is read.
        if isinstance(node, Bind):
            sources[key_of(node.var)] = [node.value]
        elif isinstance(node, tir.BufferStore):
            deciding = [node.value, *node.indices, *conditions, _JUMPS]
            sources.setdefault(key_of(node.buffer.data), []).extend(deciding)
        elif isinstance(node, tir.Evaluate) and name_of(node.value) in jumps:
            sources[_JUMPS] += conditions
        elif isinstance(node, (tir.IfThenElse, tir.While)):
            conditions = [*conditions, node.condition]
        elif isinstance(node, tir.For):
            header = [each for each in (node.min, node.extent, node.step) if each is not None]
            sources[key_of(node.loop_var)], conditions = header, [*conditions, *header]
        pending.extend((part, conditions) for part in parts_of(node))
    return sources


def _lent_by(call: Any) -> list[int]:
    if name_of(call) == "address_of":
        return [key_of(each.buffer.data) for each in call.args if hasattr(each, "buffer")]
    return [
        key_of(each) for each in call.args if isinstance(each, tir.Var) and each.dtype == "handle"
    ]
