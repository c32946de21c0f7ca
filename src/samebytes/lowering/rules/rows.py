"""A row: all that `compile` knows of one op. docs/architecture.md shows how to add one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias, final

from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signature
from samebytes.legalize import Builder, DeclinedError
from samebytes.legalize.rules import Rewrite
from samebytes.lowering.checks.known_attributes import all_spellings, check_attributes
from samebytes.lowering.checks.op_types import OpType
from samebytes.lowering.emit.formulas import Formula
from samebytes.lowering.survey.context import Context

RewriteInContext: TypeAlias = Callable[[Context, Builder, Operation, list[Value]], Sequence[Value]]


@final
class Way:
    """One way to lower an op, which becomes a `Rule` once it has a row and a context.

    `name` is what --explain calls it, with the row's `{dialect}` and `{op}` filled in. Under `run`
    it may also emit what is in `if_sanitized`.
    """

    def __init__(
        self,
        bind: Callable[[Context], Rewrite],
        emits: Sequence[str],
        name: str,
        benefit: int,
        if_sanitized: Sequence[str],
    ) -> None:
        self.bind = bind
        self.emits = emits
        self.name = name
        self.benefit = benefit
        self.if_sanitized = if_sanitized


def way(rewrite: Rewrite, emits: Sequence[str], name: str = "{op}", benefit: int = 0) -> Way:
    return Way(lambda _: rewrite, emits, name, benefit, ())


def way_in_context(
    rewrite: RewriteInContext,
    emits: Sequence[str],
    name: str = "{op}",
    benefit: int = 0,
    if_sanitized: Sequence[str] = (),
) -> Way:
    """One whose `rewrite` takes the context first."""
    return Way(lambda context: partial(rewrite, context), emits, name, benefit, if_sanitized)


@final
class Row:
    """An op, the types that it may have, and the ways to lower it, whose order says nothing.

    `attributes` are those that its ways act on, and `regions` is None if it may have any number.
    `size` is about how many instructions it becomes for each lane, for the limit on unrolling.
    `fits_if` says when it gives on 32-bit indices what it would on 64, unless it always does.
    """

    def __init__(
        self,
        name: str,
        type: OpType,
        way: Way,
        *other_ways: Way,
        attributes: Sequence[str] = (),
        regions: int | None = 0,
        size: int = 1,
        fits_if: Formula | None = None,
    ) -> None:
        self.name = name
        self.type = type
        self.ways = [way, *other_ways]
        self.attributes = all_spellings(attributes)
        self.regions = regions
        self.size = size
        self.fits_if = fits_if

    def check_regions(self, op: Operation) -> None:
        if op.successors or (self.regions is not None and self.regions != len(op.regions)):
            raise DeclinedError("it has the wrong number of regions or successors")

    def check_signature(self, signature: Signature, is_input: bool = True) -> None:
        """The types of an op that a rule has built are converted, and are that rule's affair."""
        check_attributes(signature, self.attributes)
        if is_input and not self.type.admits(signature):
            given, results = ", ".join(signature.operand_types), ", ".join(signature.result_types)
            raise DeclinedError(f"its type cannot be ({given}) -> ({results})")
