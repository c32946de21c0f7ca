"""What is known about each op. docs/facts.md is the reference for every key."""

from importlib import import_module

from samebytes.hints import Any, Final, TypeAlias, final
from samebytes.ir.tables import DIALECTS

_TABLES: Final = "samebytes.ir.tables"

# Effects, as bits. The effects of an op with regions include those of everything inside.
READS: Final = 1
WRITES: Final = 2  # Starts a new memory state.
ORDERED: Final = 4  # Keeps its place among the pinned ops.
GUARDS: Final = 8  # May never hand control to the next op.
CONTEXTUAL: Final = 16  # Its result depends on the op that holds it.
USES_TENSORS: Final = 32
VIEWS_MEMORY: Final = 64  # Ties a tensor to a buffer.
TRAPS: Final = 128  # May be undefined for some operands, so it stays on its side of a guard.
RIGID: Final = 256  # Keeps its operands, its carried values and its callee as they are written.
LOCAL: Final = 512  # Merges only with a copy in its own block.

ESSENTIAL: Final = WRITES | GUARDS
PINNED: Final = ESSENTIAL | ORDERED

EFFECTS: Final = {
    "none": 0,
    "read": READS,
    "ordered": ORDERED,
    "endless": GUARDS,
    "write": READS | WRITES,
    "unknown": READS | WRITES | GUARDS,
}


Record: TypeAlias = dict[str, Any]  # One op's entry in a table, with the keys of all the groups.

# What `regions` implies together with `returned_by`: the flow of `scf.if`, and that of `scf.for`.
_REPEAT: Final = ["each", "results"]
_USUAL_FLOW: Final[dict[str, Record]] = {
    "branch": {"enters": ["each"], "leads_to": [["results"]]},
    "loop": {"enters": _REPEAT, "leads_to": [_REPEAT], "induction_variables": 1},
}


@final
class EffectFacts:
    """What `Signature.effects` and `Signature.floats` are worked out from. Passes ask those."""

    def __init__(self, record: Record) -> None:
        self.effect: str = record.get("effect", "unknown")
        self.pure_on_tensors: bool = record.get("pure_on_tensors", False)
        self.plain: dict[str, list[str]] = record.get("plain", {})
        self.pinned_by: list[str] = record.get("pinned_by", [])
        self.pure_by: list[str] = record.get("pure_by", [])
        self.total: bool = record.get("total", False)
        self.floats: bool = record.get("floats", False)
        self.anchored_by: list[str] = record.get("anchored_by", [])
        self.contextual: bool = record.get("contextual", False)
        self.pure_if_used: bool = record.get("pure_if_used", False)
        self.views_memory: bool = record.get("views_memory", False)
        self.takes_buffer: bool = record.get("takes_buffer", False)
        self.assumes: bool = record.get("assumes", False)
        self.merges_in_block: bool = record.get("merges_in_block", False)


@final
class OperandFacts:
    def __init__(self, record: Record) -> None:
        self.commutes: list[int] = record.get("commutes", [])
        self.predicate: str = record.get("predicate", "")
        self.mirrors: list[list[str]] = record.get("mirrors", [])
        self.offsets: bool = record.get("offsets", False)
        self.spreads: bool = record.get("spreads", False)
        self.affine: bool = record.get("affine", False)
        self.keeps_symbols: bool = record.get("keeps_symbols", False)
        self.inline_maps: list[str] = record.get("inline_maps", [])
        self.lists_interface: bool = record.get("lists_interface", False)


@final
class ControlFacts:
    def __init__(self, record: Record) -> None:
        self.regions: str = record.get("regions", "sealed")
        self.has_walls = self.regions not in ("branch", "cases", "loop")  # No term may cross them.
        self.isolated: bool = record.get("isolated", False)
        self.graph: bool = record.get("graph", not record)
        self.free_layout: bool = record.get("free_layout", False)
        self.terminator: bool = record.get("terminator", False)
        self.yields: bool = record.get("yields", False)
        self.leads_block: bool = record.get("leads_block", False)
        self.affine_scope: bool = record.get("affine_scope", False)
        self.names_block: bool = record.get("names_block", False)
        self.forwards: list[int] = record.get("forwards", [])
        self.construct: bool = record.get("construct", False)
        self.exits: list[list[str]] = record.get("exits", [])
        self.returned_by: str = record.get("returned_by", "")
        if self.returned_by:
            record = _USUAL_FLOW.get(self.regions, {}) | record
        self.enters: list[str] = record.get("enters", [])
        self.leads_to: list[list[str]] = record.get("leads_to", [])
        self.induction_variables: int = record.get("induction_variables", 0)
        self.keeps_arguments: bool = record.get("keeps_arguments", False)
        self.conditional: bool = record.get("conditional", False)
        self.iterates: bool = record.get("iterates", self.regions == "loop")
        self.carries: bool = record.get("carries", False)
        self.optional_else: bool = record.get("optional_else", False)
        self.cases: str = record.get("cases", "")


@final
class SymbolFacts:
    """Of functions and globals, and of the ops that name them."""

    def __init__(self, record: Record) -> None:
        self.table: bool = record.get("symbol_table", False)
        self.defines: str = record.get("defines", "")
        self.private: dict[str, list[str]] = record.get("private", {})
        self.exported_by: list[str] = record.get("exported_by", [])
        self.defined_by: str = record.get("defined_by", "")
        self.refers: str = record.get("refers", "")
        self.calls: bool = record.get("calls", False)
        self.returns: bool = record.get("returns", False)
        self.kept_by: list[str] = record.get("kept_by", [])
        self.specialized: bool = record.get("specialized", False)
        self.in_frame: bool = record.get("in_frame", False)


@final
class MemoryFacts:
    """What the analyses of shared memory need."""

    def __init__(self, record: Record) -> None:
        self.accesses: bool = record.get("accesses", False)
        self.stores_to: list[int] = record.get("stores_to", [])
        self.barrier: bool = record.get("barrier", False)
        self.uniform: bool = record.get("uniform", False)


@final
class FormFacts:
    """What the verifier checks."""

    def __init__(self, record: Record) -> None:
        self.operands: list[int] = record.get("operands", [])
        self.results: list[int] = record.get("results", [])
        self.same_types: str = record.get("same_types", "")


@final
class Facts:
    """An empty record describes an op that nothing is known about."""

    def __init__(self, record: Record) -> None:
        self.known = bool(record)
        self.constant: bool = record.get("constant", False)
        self.declares: bool = record.get("declares", False)
        self.defaults: dict[str, str] = record.get("defaults", {})
        self.neutral: list[str] = record.get("neutral", [])
        self.debug: bool = record.get("debug", False)
        self.debug_attributes: list[str] = record.get("debug_attributes", [])
        self.effects = EffectFacts(record)
        self.operands = OperandFacts(record)
        self.control = ControlFacts(record)
        self.symbols = SymbolFacts(record)
        self.memory = MemoryFacts(record)
        self.form = FormFacts(record)


@final
class FactBook:
    """The built-in tables, loaded per dialect on demand, under the user's own records."""

    def __init__(self, user_records: dict[str, Record] | None = None) -> None:
        self._user_records = user_records or {}
        self._tables: dict[str, dict[str, Record]] = {}
        self._facts: dict[str, Facts] = {}

    def about(self, name: str) -> Facts:
        facts = self._facts.get(name)
        if facts is None:
            built_in = self._table(name.partition(".")[0]).get(name, {})
            facts = self._facts[name] = Facts(built_in | self._user_records.get(name, {}))
        return facts

    def knows(self, dialect: str) -> bool:
        return bool(self._table(dialect))

    def without(self, dialect: str) -> "FactBook":
        """A book with no built-in facts about `dialect`."""
        book = FactBook(self._user_records)
        book._tables[dialect] = {}
        return book

    def _table(self, dialect: str) -> dict[str, Record]:
        if dialect not in self._tables:
            is_known = dialect in DIALECTS
            self._tables[dialect] = import_module(f"{_TABLES}.{dialect}").OPS if is_known else {}
        return self._tables[dialect]
