"""The IR: SSA with regions, shaped like MLIR's.

Nothing points at its parent or its users, so a pass edits a list and is done. Values, operations
and blocks have a scratch `number` that belongs to whichever walk is running: a walk sets it
before it reads it, and uses it to index its side tables.
"""

from samebytes.hints import final, i64
from samebytes.ir.signature import Signature, Signatures
from samebytes.ir.source import Source


@final
class Value:
    """A result of `definer`, or a block argument if that is None."""

    __slots__ = ("definer", "location", "number", "type")

    def __init__(self, type: str, definer: "Operation | None" = None) -> None:
        self.type = type
        self.definer = definer
        self.location = ""
        self.number: i64 = 0


@final
class Operation:
    """One op. `position` is its offset in the source, and `location` its `loc(...)`, if any."""

    __slots__ = (
        "location",
        "number",
        "operands",
        "position",
        "regions",
        "results",
        "signature",
        "successors",
    )

    def __init__(self, signature: Signature, operands: list[Value], position: i64 = 0) -> None:
        self.signature = signature
        self.operands = operands
        self.successors: tuple[Block, ...] = ()
        self.regions: tuple[Region, ...] = ()
        self.position = position
        self.location = ""
        self.number: i64 = 0
        types = signature.result_types
        # A list that is written out is made twice as fast.
        self.results = [Value(types[0])] if len(types) == 1 else [Value(each) for each in types]
        for result in self.results:
            result.definer = self


@final
class Block:
    __slots__ = ("arguments", "number", "operations")

    def __init__(self) -> None:
        self.arguments: list[Value] = []
        self.operations: list[Operation] = []
        self.number: i64 = 0

    def successors(self) -> "tuple[Block, ...]":
        return self.operations[-1].successors if self.operations else ()


@final
class Region:
    __slots__ = ("blocks",)

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks


@final
class Module:
    """A whole file.

    `resources` holds the `{-# ... #-}` section, keyed by (section, group, name).
    `aliases` holds the definitions of debug information, which alone is not inlined, each after
    those it needs. `debug_attributes` are those that attributes, and not just locations, use.
    Once it `is_stripped`, the normal form keeps no names of private symbols.
    `written` has the text of each function that was finished as it was read, and has lost its body.
    """

    def __init__(self, root: Operation, signatures: Signatures, source: Source) -> None:
        self.root = root
        self.signatures = signatures
        self.source = source
        self.resources: dict[tuple[str, str, str], str] = {}
        self.aliases: dict[str, str] = {}
        self.debug_attributes: list[str] = []
        self.is_stripped = False
        self.written: dict[Operation, list[bytes]] = {}
