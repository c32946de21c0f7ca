"""What the next compiler can tell apart, though it computes the same.

Each distinction is made for a whole module and by types, so it holds through calls and carried
values with no need to follow them.
"""

from samebytes.analysis.symbol_uses import is_private
from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.attributes import number_in
from samebytes.ir.core import Module, Operation
from samebytes.ir.facts import GUARDS, ORDERED, RIGID
from samebytes.ir.signature import Signature

_SHARDINGS: Final = ("#sdy.", "mhlo.sharding", "!shard.sharding", "!mesh.sharding")
_PARTITIONS: Final = "mhlo.num_partitions"


@final
class Distinctions:
    """Of one module.

    Where shardings are inferred, they spread along every operand, result, call and carried value,
    and the first to arrive wins. So all that may have a dimension stays as it is written.

    A tensor that is freed, or is given out as a buffer, has an identity. So has each one that it
    may be computed in, which is any of the `owned_types`. Two of them get two buffers only if the
    first is read after the second is made, so every use counts, even a dead one.

    Triton takes an assumption to hold wherever its comparison runs, and merges equal comparisons.
    So where one has a guard, no op with a result of the `assumed_types` may be made more like
    another.
    """

    def __init__(self, infers_shardings: bool, owned: list[str], assumed: list[str]) -> None:
        self.infers_shardings = infers_shardings
        self.owned_types = frozenset(owned)
        self.assumed_types = frozenset(assumed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Distinctions) and self._parts() == other._parts()

    def _parts(self) -> object:
        return self.infers_shardings, self.owned_types, self.assumed_types

    def effects_of(self, signature: Signature) -> int:
        """Those that an op needs beyond its own, to stay apart from the others."""
        if self.infers_shardings and _may_be_sharded(signature):
            return ORDERED | RIGID
        if signature.facts.constant:
            return 0
        if not self.owned_types.isdisjoint(signature.operand_types):
            return ORDERED | RIGID | (0 if signature.facts.effects.takes_buffer else GUARDS)
        if not self.owned_types.isdisjoint(signature.result_types):
            return ORDERED | RIGID
        if signature.facts.symbols.calls:
            return 0  # It gets its effects from its callee.
        return 0 if self.assumed_types.isdisjoint(signature.result_types) else ORDERED | RIGID


NO_DISTINCTIONS: Final = Distinctions(False, [], [])


def distinctions_of(module: Module) -> Distinctions:
    """O(signatures) for most modules, which have none."""
    if not any(may_distinguish(each) for each in module.signatures.all):
        return NO_DISTINCTIONS
    ops = [module.root, *walk.all_ops(module.root)]
    signatures = list(dict.fromkeys([op.signature for op in ops]))
    owned = [
        t for each in signatures if each.facts.effects.takes_buffer for t in each.operand_types
    ]
    assumed = [t for op in _guarded_assumptions(ops) for t in op.signature.operand_types]
    return Distinctions(
        _infers_shardings(signatures),
        _sources(owned, signatures, "tensor<"),
        _sources(assumed, signatures, ""),
    )


def may_distinguish(signature: Signature) -> bool:
    effects = signature.facts.effects
    if effects.takes_buffer or effects.assumes:
        return True
    return signature.attribute(_PARTITIONS) is not None or _mentions_sharding(signature)


def _mentions_sharding(signature: Signature) -> bool:
    texts = [signature.properties, signature.attributes, *signature.result_types]
    return any(word in text for text in texts for word in _SHARDINGS)


def _infers_shardings(signatures: list[Signature]) -> bool:
    counts = [text for each in signatures if (text := each.attribute(_PARTITIONS)) is not None]
    if counts:
        return any(number_in(each.partition(" ")[0]) != 1 for each in counts)
    return any(_mentions_sharding(each) for each in signatures)


def _may_be_sharded(signature: Signature) -> bool:
    facts = signature.facts
    if facts.symbols.calls or facts.symbols.defines == "function" or facts.control.carries:
        return True
    if facts.control.terminator:
        return False
    return any(not _is_scalar(each) for each in signature.operand_types + signature.result_types)


def _is_scalar(type: str) -> bool:
    if type.startswith("tensor<"):
        return type[len("tensor<")].isalpha()
    return "<" not in type


def _guarded_assumptions(ops: list[Operation]) -> list[Operation]:
    """All but those in the first block of a function that is entered only from outside."""
    assumptions = [op for op in ops if op.signature.facts.effects.assumes]
    unguarded: set[Operation] = set()
    for op in ops if assumptions else []:
        if op.signature.facts.symbols.defines and not is_private(op.signature):
            for entry in walk.blocks_of(op)[:1]:
                unguarded.update(entry.operations)
    return [op for op in assumptions if op not in unguarded]


def _sources(types: list[str], signatures: list[Signature], prefix: str) -> list[str]:
    """`types`, and those that any op computes them from, as far as they start with `prefix`."""
    inputs: dict[str, list[str]] = {}
    for signature in signatures if types else []:
        for type in dict.fromkeys(signature.result_types):
            inputs.setdefault(type, []).extend(signature.operand_types)
    found, pending = dict[str, None](), list(types)
    while pending:
        type = pending.pop()
        if type not in found and type.startswith(prefix):
            found[type] = None
            pending += inputs.get(type, [])
    return list(found)
