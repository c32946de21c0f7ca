"""What an op or an input says of itself, once all that is a matter of spelling is left out."""

from samebytes.hints import final
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import DISTINCT, Signature, Signatures


@final
class OpText:
    """`text` is the lesser of an op's and its mirror's."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.commutes: list[int] = []
        self.is_mirrored = False
        self.is_symmetric = False

    def position(self, index: int) -> int:
        """Of an operand, in the op as `text` describes it."""
        commutes = self.commutes
        if not commutes or (index != commutes[0] and index != commutes[1]):
            return index
        if self.is_symmetric:
            return commutes[0]
        return commutes[0] + commutes[1] - index if self.is_mirrored else index


@final
class Texts:
    """`symbols` has, for the ops that define or use one whose name is to be ignored, its
    definition, or None if not even that is known yet. The numbers of `distinct` attributes are
    names too. They count only in a proof of equality, and so not if the program is `unlabelled`."""

    def __init__(
        self,
        carried: CarriedValues,
        signatures: Signatures,
        symbols: dict[Operation, Operation | None],
        unlabelled: bool,
    ) -> None:
        self.symbols = symbols
        self._carried = carried
        self._signatures = signatures
        self._unlabelled = unlabelled
        self._plain: dict[Signature, OpText] = {}
        self._untyped: dict[Signature, OpText] = {}

    def of_op(self, op: Operation) -> OpText:
        if op in self.symbols:
            return OpText(self._text(self._without_names(op)))
        forwards = op in self._carried.own
        known = self._untyped if forwards else self._plain
        text = known.get(op.signature)
        if text is None:
            if forwards:
                text = OpText(self._text(self._signatures.with_types(op.signature, (), ())))
            else:
                text = self._oriented(op.signature)
            known[op.signature] = text
        return text

    def of_input(self, value: Value) -> str:
        return "," + kind_of(value.type)

    def _without_names(self, op: Operation) -> Signature:
        signature = op.signature
        hidden = ["sym_name", signature.facts.symbols.refers or "sym_name"]
        if op in self._carried.functions:
            hidden.append("function_type")
        if op in self._carried.own or self.symbols[op] is None:
            signature = self._signatures.with_types(signature, (), ())
        return self._signatures.without(signature, hidden)

    def _oriented(self, signature: Signature) -> OpText:
        text = OpText(self._text(signature))
        if signature.facts.operands.commutes and (mirror := self._signatures.mirror(signature)):
            other = self._text(mirror)
            text.commutes = signature.facts.operands.commutes
            text.is_symmetric, text.is_mirrored = mirror is signature, other < text.text
            text.text = min(text.text, other)
        return text

    def _text(self, signature: Signature) -> str:
        text = signature.sort_key()
        if "distinct[" not in text:
            return text
        numbers = "" if self._unlabelled else text
        structures = self._signatures.structures_of(signature.distincts())
        return f"{signature.blind_key()}\n{structures}\n{numbers}"


def kind_of(type: str) -> str:
    """Without its `distinct` attributes."""
    return DISTINCT.sub("", type) if "[" in type else type
