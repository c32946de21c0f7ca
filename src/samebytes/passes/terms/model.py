"""Terms, and the tree of scopes that they live in."""

from samebytes.hints import Final, final, i64
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.signature import Signature

NO_STATE: Final = -1

# Stands for the result of an op that has none, or several.
NO_VALUE: Final = Value("")


@final
class Scope:
    """A block. Its parent is its immediate dominator, or the block of the op that holds it.

    Scopes are numbered in preorder, so a scope dominates those from `number` to `last`.
    """

    def __init__(self, block: Block, parent: "Scope | None", number: i64, loop_depth: i64) -> None:
        self.block = block
        self.number = number
        self.last = number
        self.loop_depth = loop_depth
        self.steps: list[Term] = []  # The ops that keep their order.
        self.terms: list[Term] = []
        self.open_reads: list[Term] = []  # Those whose memory state has not ended yet.
        self.open_traps: list[Term] = []  # Those that may trap, and that no guard follows yet.
        self.reads_memory = False  # Whether a read that survives merging is at home here.
        self.may_trap = False  # Likewise.

        self.writes: i64 = 0  # How many of `steps` there are up to the last that writes, so far.
        self.guards: i64 = 0  # Likewise.

        self.owner: Term | None = None  # The op whose region it begins.
        self.parent: Scope = parent or self
        self.depth: i64 = parent.depth + 1 if parent else 0
        self.wall: Scope = parent.wall if parent else self  # No term moves in or out of this.
        self.seal: Scope = parent.seal if parent else self  # No outer value is reused in this.
        self.fences: i64 = parent.fences if parent else 0  # Regions that nothing sinks into.
        self.in_term: bool = parent.in_term if parent else False
        self.allows_floating: bool = parent.allows_floating if parent else True
        self.frozen = False  # There is no dominance here, so every op is a step.

        outside = parent
        while outside is not None and outside.loop_depth >= loop_depth:
            outside = outside.outside_loop
        self.outside_loop: Scope | None = outside
        is_in_loop = parent is not None and parent.outside_loop is outside
        self.loop: i64 = parent.loop if parent and is_in_loop else number  # Its first scope.

        # Skew-binary jump pointers (Myers, 1983) reach any ancestor in O(log n) steps.
        self.jump: Scope = self.parent
        if parent is not None:
            jump = parent.jump
            if parent.depth - jump.depth == jump.depth - jump.jump.depth:
                self.jump = jump.jump

    def release(self) -> None:
        """Break the cycles that go through terms."""
        self.steps.clear()
        self.terms.clear()
        self.open_reads.clear()
        self.open_traps.clear()
        self.owner = None

    def dominates(self, other: "Scope") -> bool:
        return self.number <= other.number <= self.last

    def common_ancestor(self, other: "Scope") -> "Scope":
        scope = self
        while not scope.dominates(other):
            scope = scope.parent if scope.jump.dominates(other) else scope.jump
        return scope

    def ancestor_at(self, depth: i64) -> "Scope":
        scope = self
        while scope.depth > depth:
            scope = scope.parent if scope.jump.depth < depth else scope.jump
        return scope

    def outside_fences(self, fences: i64) -> "Scope":
        """The deepest ancestor that is inside no more than `fences` fences."""
        scope = self
        while scope.fences > fences:
            scope = scope.parent if scope.jump.fences <= fences else scope.jump
        return scope


@final
class Body:
    """The regions of an op: the scopes from `first` to `last`, and their steps in order."""

    def __init__(self, first: i64, reads_itself: bool, traps_itself: bool) -> None:
        self.first = first
        self.last = first - 1
        self.entries: list[Scope] = []
        self.steps: list[Term] = []
        self.reads_itself = reads_itself  # Whether the op reads memory whatever its regions hold.
        self.traps_itself = traps_itself
        self.shape = ""  # What its steps do not say: the arguments and step counts of its blocks.

    def reads_memory(self) -> bool:
        """The reads inside an op may all have been merged with copies outside it."""
        return self.reads_itself or any(entry.reads_memory for entry in self.entries)

    def may_trap(self) -> bool:
        return self.traps_itself or any(entry.may_trap for entry in self.entries)


@final
class Term:
    """An op; or, if `op` is None, a leaf (no operands) or one of an op's several results.

    `home` is the outermost scope it may be in. `epoch` counts the guards that come before it.
    """

    def __init__(
        self, op: Operation | None, operands: "list[Term]", home: Scope, number: i64
    ) -> None:
        self.op = op
        self.operands = operands
        self.home = home
        self.number = number
        self.value = NO_VALUE
        self.body: Body | None = None
        self.is_step = False
        self.floats = False
        self.traps = False
        self.boundary: i64 = 0  # Only terms with the same boundary are merged.
        self.state: i64 = NO_STATE
        self.epoch: i64 = 0
        self.after_write: i64 = 0  # How many steps of its block must come first, if it reads.
        self.after_guard: i64 = 0  # Likewise, if it may trap.
        self.due_reads: list[Term] | None = None  # The reads whose state this step ends.
        self.due_traps: list[Term] | None = None  # What may trap and comes before this guard.
        self.height: i64 = 0

        # Set by numbering.
        self.label: i64 = 0  # Negative without an op: it then tells results or parameters apart.
        self.kind: i64 = 0
        self.group: i64 = 0
        self.rank: i64 = 0
        self.mirrored: Signature | None = None  # The signature, if operands changed places.
        self.same_as: Term | None = None
        self.shadowed: Term | None = None

        # Set by placement.
        self.place: Scope | None = None
        self.early = False

    def rewrite(self, op: Operation) -> None:
        """Give `op` this term's operands, in their order."""
        if self.mirrored is not None:
            op.signature = self.mirrored
        for index, operand in enumerate(self.operands):
            if op.operands[index] is not operand.value:
                op.operands[index] = operand.value

    def survivor(self) -> "Term":
        return self if self.same_as is None else self.same_as
