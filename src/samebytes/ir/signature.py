"""Everything about an op except which values, blocks and regions it is connected to.

A file has far fewer signatures than ops. Each is interned, so whatever can be worked out from
an op's name, attributes and types is worked out once.
"""

from samebytes.hints import Final, TypeAlias, final, i64
from samebytes.ir import syntax
from samebytes.ir.facts import (
    CONTEXTUAL,
    EFFECTS,
    LOCAL,
    ORDERED,
    READS,
    RIGID,
    TRAPS,
    USES_TENSORS,
    VIEWS_MEMORY,
    FactBook,
    Facts,
)
from samebytes.ir.large_constants import LargeConstants
from samebytes.patterns import lazy_pattern

Types: TypeAlias = tuple[str, ...]

NOT_INFERRED: Final = -1

DISTINCT: Final = lazy_pattern(r"distinct\[\d+\]")

_WORD: Final = lazy_pattern(r"\w+")
_RISKY_DIVISION: Final = lazy_pattern(r"(?:floordiv|ceildiv|mod) (?![1-9])")
_DYNAMIC_TENSOR: Final = lazy_pattern(r"tensor<[0-9x]*[?*]")


@final
class Signature:
    """`properties` and `attributes` are the text of a dictionary, or "" where there is none. During
    a pass, an op may have effects that were `inferred`, as a call's are from its callee, in place
    of those of its facts."""

    def __init__(
        self,
        name: str,
        properties: str,
        attributes: str,
        operand_types: Types,
        result_types: Types,
        facts: Facts,
        number: i64,
        large_constants: LargeConstants,
    ) -> None:
        self.name = name
        self.properties = properties
        self.attributes = attributes
        self.operand_types = operand_types
        self.result_types = result_types
        self.facts = facts
        self.number = number  # Dense, for side tables. It says nothing about order.
        self.slot: i64 = 0  # Scratch space, like the `number` of an op.
        self.effects: i64 = 0
        self.inferred = NOT_INFERRED
        self.floats = False
        self._entries: dict[str, str] | None = None
        self._sort_key = ""
        self._blind_key = ""
        self._distincts: list[str] | None = None
        self._large_constants = large_constants
        self.is_unit = facts.control.isolated and facts.effects.effect == "unknown"

    def attribute(self, key: str) -> str | None:
        """A property or, as older MLIR spells it, an attribute."""
        if self._entries is None and not self._may_have(key):
            return None
        text = self.entries().get(key)
        return text and self._large_constants.in_full(text)

    def _may_have(self, key: str) -> bool:
        """Without parsing."""
        if not self.properties and not self.attributes:
            return False
        return key in self.properties or key in self.attributes

    def entries(self) -> dict[str, str]:
        """Its properties and attributes together, with large constants abbreviated. Nobody may
        change the result."""
        if self._entries is None:
            own = syntax.entries(self.properties)
            self._entries = syntax.entries(self.attributes) | own if self.attributes else own
        return self._entries

    def is_neutral(self) -> bool:
        """Whether no attribute may speak of a position, or make the op more than its facts say."""
        if self.effects & RIGID:
            return False
        return all(key in self.facts.neutral for key in self.entries())

    def forbids_inlining(self) -> bool:
        return any(self.attribute(key) not in (None, "false") for key in self.facts.symbols.kept_by)

    def sort_key(self) -> str:
        if not self._sort_key:
            types = ",".join(self.operand_types), ",".join(self.result_types)
            self._sort_key = "\n".join([self.name, self.properties, self.attributes, *types])
        return self._sort_key

    def blind_key(self) -> str:
        """As `sort_key`, without the numbers of `distinct` attributes, which are mere names."""
        if not self._blind_key:
            key = self.sort_key()
            self._blind_key = DISTINCT.sub("distinct", key) if "distinct[" in key else key
        return self._blind_key

    def distincts(self) -> list[str]:
        """Each `distinct[n]` in its `sort_key`. Nobody may change the result."""
        if self._distincts is None:
            key = self.sort_key()
            self._distincts = DISTINCT.findall(key) if "distinct[" in key else []
        return self._distincts


@final
class Signatures:
    """The interning table of one module. `structures` has, for some `distinct[n]`, a digest of
    what it stands for, which is a better last resort among ties than its number."""

    def __init__(self, facts: FactBook) -> None:
        self.facts = facts
        self.all: list[Signature] = []
        self.structures: dict[str, str] = {}
        self.large_constants = LargeConstants()
        self._by_parts: dict[object, Signature] = {}
        self._mirrors: dict[Signature, Signature | None] = {}

    def get(
        self,
        name: str,
        properties: str,
        attributes: str,
        operand_types: Types,
        result_types: Types,
        inferred: int = NOT_INFERRED,
    ) -> Signature:
        parts: object = (name, properties, attributes, operand_types, result_types, inferred)
        signature = self._by_parts.get(parts)
        if signature is None:
            facts = self.facts.about(name)
            signature = Signature(
                name,
                properties,
                attributes,
                operand_types,
                result_types,
                facts,
                len(self.all),
                self.large_constants,
            )
            if inferred != NOT_INFERRED:
                signature.inferred, signature.effects = inferred, inferred | _by_types(signature)
            elif _has_any(signature, facts.effects.pure_by):
                signature.floats = True
            else:
                signature.effects = _effects(signature)
                signature.floats = facts.effects.floats and not signature.effects & (
                    TRAPS | ORDERED
                )
            self._by_parts[parts] = signature
            self.all.append(signature)
        return signature

    def structures_of(self, distincts: list[str]) -> str:
        return " ".join([self.structures.get(each, "") for each in distincts])

    def with_types(self, old: Signature, operands: Types, results: Types) -> Signature:
        return self.get(old.name, old.properties, old.attributes, operands, results, old.inferred)

    def with_operand_types(self, old: Signature, operand_types: Types) -> Signature:
        return self.with_types(old, operand_types, old.result_types)

    def with_dictionaries(self, old: Signature, properties: str, attributes: str) -> Signature:
        operands, results = old.operand_types, old.result_types
        return self.get(old.name, properties, attributes, operands, results, old.inferred)

    def with_inferred(self, old: Signature, effects: int) -> Signature:
        operands, results = old.operand_types, old.result_types
        return self.get(old.name, old.properties, old.attributes, operands, results, effects)

    def without(self, old: Signature, keys: list[str]) -> Signature:
        return self.with_dictionaries(
            old, _without(old.properties, keys), _without(old.attributes, keys)
        )

    def with_attribute(self, old: Signature, key: str, value: str) -> Signature:
        """Set `key` among the attributes if it is there, and else among the properties."""
        properties, attributes = old.properties, old.attributes
        if key in syntax.entries(attributes):
            attributes = _updated(attributes, key, value)
        else:
            properties = _updated(properties, key, value)
        return self.with_dictionaries(old, properties, attributes)

    def mirror(self, old: Signature) -> Signature | None:
        """The signature that computes the same once the commuting operands have changed places."""
        if old not in self._mirrors:
            self._mirrors[old] = self._make_mirror(old)
        return self._mirrors[old]

    def _make_mirror(self, old: Signature) -> Signature | None:
        facts = old.facts
        if not facts.operands.commutes or max(facts.operands.commutes) >= len(old.operand_types):
            return None
        if old.effects & RIGID:
            return None
        first, second = facts.operands.commutes
        types = list(old.operand_types)
        types[first], types[second] = types[second], types[first]
        new = self.with_operand_types(old, tuple(types))
        if not facts.operands.mirrors:
            return new
        opposites = {
            a: b
            for left, right in facts.operands.mirrors
            for a, b in ((left, right), (right, left))
        }
        if facts.operands.predicate:
            predicate = old.attribute(facts.operands.predicate) or ""
            for word in _WORD.finditer(predicate):
                if word[0] in opposites:
                    text = predicate[: word.start()] + opposites[word[0]] + predicate[word.end() :]
                    return self.with_attribute(new, facts.operands.predicate, text)
            return None
        for part, opposite in opposites.items():
            if part in old.name:
                name = old.name.replace(part, opposite)
                operands, results = new.operand_types, new.result_types
                return self.get(
                    name, new.properties, new.attributes, operands, results, new.inferred
                )
        return None


def _updated(dictionary: str, key: str, value: str) -> str:
    return syntax.dictionary(syntax.entries(dictionary) | {key: value})


def _without(dictionary: str, keys: list[str]) -> str:
    if not any(key in dictionary for key in keys):
        return dictionary
    kept = {key: text for key, text in syntax.entries(dictionary).items() if key not in keys}
    return syntax.dictionary(kept) if kept else ""


def _effects(signature: Signature) -> int:
    facts = signature.facts
    effects = EFFECTS[facts.effects.effect]
    types = signature.operand_types
    if facts.effects.pure_on_tensors and not any(
        each.startswith(("memref<", "!")) for each in types
    ):
        effects = 0
    for key, plain_values in facts.effects.plain.items():
        value = signature.attribute(key)
        if value is not None and value not in plain_values:
            effects = EFFECTS["unknown"]
    if _has_any(signature, facts.effects.pinned_by):
        effects = EFFECTS["unknown"]
    if effects & READS or not _is_total(signature):
        effects |= TRAPS
    if facts.control.graph or _has_sparse_tensors(signature):
        effects |= ORDERED
    if facts.effects.contextual:
        effects |= CONTEXTUAL
    if facts.effects.views_memory:
        effects |= VIEWS_MEMORY
    if facts.effects.merges_in_block:
        effects |= LOCAL
    return effects | _by_types(signature)


def _has_sparse_tensors(signature: Signature) -> bool:
    """Each has an identity, since it is filled in place."""
    types = signature.operand_types + signature.result_types
    return not signature.facts.control.terminator and any("#sparse_tensor" in t for t in types)


def _by_types(signature: Signature) -> int:
    return USES_TENSORS if any(t.startswith("tensor<") for t in signature.operand_types) else 0


def _has_any(signature: Signature, words: list[str]) -> bool:
    text = signature.sort_key()[len(signature.name) :] if words else ""
    return any(word in text for word in words)


def _is_total(signature: Signature) -> bool:
    """Rule out the cases in which an op that is usually defined for all operands needs a guard."""
    facts = signature.facts
    if facts.control.terminator or facts.control.yields:
        return True
    if not (facts.effects.floats or facts.effects.total or facts.constant) or _has_any(
        signature, facts.effects.anchored_by
    ):
        return False
    if facts.operands.affine and _RISKY_DIVISION.search(
        signature.properties + signature.attributes
    ):
        return False
    # Operands whose run-time shapes differ are undefined behaviour, and a guard may compare them.
    types = signature.operand_types + (() if facts.effects.floats else signature.result_types)
    return not any(each.startswith("tensor<") and _DYNAMIC_TENSOR.match(each) for each in types)
