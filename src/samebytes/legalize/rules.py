"""What a rule declares."""

from collections.abc import Callable, Iterable, Sequence
from typing import Final, TypeAlias, final

from samebytes.ir.core import Operation, Value
from samebytes.legalize.builder import Builder

ANY_OP: Final = "*"  # As a root.
SAME_OP: Final = "="  # Among what a rule emits: an op with the name of the one that it is given.

Rewrite: TypeAlias = Callable[[Builder, Operation, list[Value]], Sequence[Value]]


class RuleError(Exception):
    """A rule, or a set of them, breaks its contract. The input is not at fault."""


@final
class Rule:
    """`rewrite` gets a builder, an op named `root`, and its operands in their converted types.

    It builds ops named in `emits`, and returns a value for each result. If it does not apply, it
    raises `DeclinedError`. It changes nothing that it is given.
    """

    def __init__(
        self, name: str, root: str, emits: Iterable[str], rewrite: Rewrite, benefit: int = 0
    ) -> None:
        self.name = name
        self.root = root
        self.emits = sorted(set([emits] if isinstance(emits, str) else emits))
        self.rewrite = rewrite
        self.benefit = benefit

    def emits_for(self, op_name: str) -> list[str]:
        return [op_name if each == SAME_OP else each for each in self.emits]
