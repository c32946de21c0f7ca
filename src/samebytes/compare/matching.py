"""Pairing the ops of two programs. A poor pairing makes a diff longer, never wrong."""

from collections import deque
from collections.abc import Callable

from samebytes.analysis.effects import hands_over
from samebytes.compare.outline import Interner, Outline, unordered
from samebytes.hints import TypeAlias, final
from samebytes.ir import walk
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.facts import PINNED

_Key: TypeAlias = Callable[[Outline, Operation], object]


@final
class Matching:
    """`ops` and `values` lead from the new program to the old one."""

    def __init__(self, old: Module, new: Module) -> None:
        self.ops: dict[Operation, Operation] = {}
        self.values: dict[Value, Value] = {}
        self._taken: set[Operation] = set()
        self._intern = Interner()
        self._scopes: list[tuple[Operation, Operation]] = []
        self._pair(old.root, new.root)
        for old_region_op, new_region_op in self._scopes:  # Grows as functions are paired.
            self._match(
                Outline(old, old_region_op, self._intern), Outline(new, new_region_op, self._intern)
            )

    def _match(self, old: Outline, new: Outline) -> None:
        """From the surest evidence to the weakest."""
        self._pair_by(old, new, _both_fingerprints, only_unique=True)
        self._follow_uses(old, new)
        self._pair_by(old, new, _outputs, only_unique=True)
        self._pair_by(old, new, _symbol, only_unique=True)
        for key in (_kind_of_region_op, _kind_of_step, _name_of_step):
            if all(op in self.ops for op in new.ops) or all(op in self._taken for op in old.ops):
                return
            self._pair_by(old, new, key, only_unique=False)
            self._follow_uses(old, new)
            self._follow_operands(old, new)
        self._follow_uses(old, new)

    def _pair_by(self, old: Outline, new: Outline, key: _Key, only_unique: bool) -> None:
        olds = _grouped([op for op in old.ops if op not in self._taken], old, key)
        for value, news in _grouped([op for op in new.ops if op not in self.ops], new, key).items():
            partners = olds.get(value, [])
            if not only_unique or len(news) == len(partners) == 1:
                for old_op, new_op in zip(partners, news, strict=False):
                    self._pair(old_op, new_op)

    def _follow_uses(self, old: Outline, new: Outline) -> None:
        """Pair ops that do the same to values that are already paired."""
        waiting: dict[object, list[Operation]] = {}  # The last first.
        for op in reversed(old.ops):
            if op not in self._taken:
                waiting.setdefault(self._use(old, op, op.operands), []).append(op)
        for op in new.ops:
            if op not in self.ops:
                operands = [self.values.get(each, each) for each in op.operands]
                if partners := waiting.get(self._use(new, op, operands)):
                    self._pair(partners.pop(), op)

    def _use(self, outline: Outline, op: Operation, operands: list[Value]) -> object:
        return outline.kind(op), unordered(op, [self._intern(each) for each in operands])

    def _follow_operands(self, old: Outline, new: Outline) -> None:
        """Pair ops of one name that feed ops that are already paired."""
        in_old, in_new = set(old.ops), set(new.ops)
        for op in reversed(new.ops):
            partner = self.ops.get(op)
            if partner is None or all(each.definer in self.ops for each in op.operands):
                continue
            candidates: dict[str, deque[Operation]] = {}
            for definer in dict.fromkeys([each.definer for each in partner.operands]):
                if definer is not None and definer in in_old and definer not in self._taken:
                    candidates.setdefault(definer.signature.name, deque()).append(definer)
            for definer in [each.definer for each in op.operands]:
                is_free = definer is not None and definer in in_new and definer not in self.ops
                if definer is not None and is_free and candidates.get(definer.signature.name):
                    self._pair(candidates[definer.signature.name].popleft(), definer)

    def _pair(self, old: Operation, new: Operation) -> None:
        self.ops[new] = old
        self._taken.add(old)
        if len(old.results) == len(new.results):
            self.values.update(zip(new.results, old.results, strict=True))
        for old_block, new_block in zip(walk.blocks_of(old), walk.blocks_of(new), strict=False):
            self.values.update(zip(new_block.arguments, old_block.arguments, strict=False))
        if old.signature.facts.control.isolated and new.signature.facts.control.isolated:
            self._scopes.append((old, new))


def _grouped(ops: list[Operation], outline: Outline, key: _Key) -> dict[object, list[Operation]]:
    groups: dict[object, list[Operation]] = {}
    for op in ops:
        if (value := key(outline, op)) is not None:
            groups.setdefault(value, []).append(op)
    return groups


def _both_fingerprints(outline: Outline, op: Operation) -> object:
    return outline.inputs[op], outline.outputs[op]


def _outputs(outline: Outline, op: Operation) -> object:
    return outline.outputs[op]


def _symbol(_: Outline, op: Operation) -> object:
    return op.signature.attribute("sym_name") if op.regions else None


def _kind_of_region_op(outline: Outline, op: Operation) -> object:
    return outline.kind(op) if op.regions else None


def _kind_of_step(outline: Outline, op: Operation) -> object:
    return outline.kind(op) if _is_step(op) else None


def _name_of_step(_: Outline, op: Operation) -> object:
    return op.signature.name if _is_step(op) else None


def _is_step(op: Operation) -> bool:
    return bool(op.signature.effects & PINNED or op.regions) or hands_over(op)
