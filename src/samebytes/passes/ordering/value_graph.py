"""A program as a coloured graph, in which no operand's or input's position counts unless it has
a meaning."""

from samebytes.analysis.effects import hands_over
from samebytes.hints import Final, TypeAlias, final, i64
from samebytes.ir import walk
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.region_flow import Successor
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.facts import CONTEXTUAL
from samebytes.ir.signature import DISTINCT
from samebytes.passes.ordering.partition import Partition, edge
from samebytes.passes.ordering.positions import Positions
from samebytes.passes.ordering.texts import Texts

Thing: TypeAlias = Operation | Value | Block

# Labels. Those from `_FIRST` on count operands, or the edges of control flow.
_OWNER: Final = 0
_SYMBOL: Final = 1
_TIED: Final = 2
_FIRST: Final = 3

_MANY: Final = 1 << 30  # More than any count of steps.


@final
class ValueGraph:
    """It holds what its nodes lead to, and no more. An op with one result is that result's node.

    By default edges lead from a value to what it is computed from, and steps are leaves. Two values
    that `partition` leaves in one cell are then equal wherever both can be seen, as Alpern, Wegman
    and Zadeck showed. If `positions` is `unlabelled`, edges also lead back, and to where each op
    is. Values in one cell then play the same part.

    With `ignores_slots`, the operands and results of a call whose callee is not known yet are in no
    order.
    """

    def __init__(
        self,
        units: list[walk.Unit],
        carried: CarriedValues,
        texts: Texts,
        positions: Positions,
    ) -> None:
        self.ignores_slots = False
        self.positions = positions
        self._carried = carried
        self._texts = texts
        self._symbols = texts.symbols
        self._unlabelled = positions.unlabelled
        self._captures = {value: index for index, value in enumerate(units[0].captures)}
        self._inputs: dict[Value, tuple[Successor, int]] = {}
        for successor in carried.successors:
            for index, value in enumerate(successor.inputs):
                self._inputs[value] = successor, index
        self._definitions = _definitions(units[0].root) if positions.unlabelled else {}
        self._nodes: dict[Thing, int] = {}  # But for ops, which have theirs in their `number`.
        self._things: list[Thing | None] = []
        self._pending: list[int] = []
        self._edges_to: list[list[int]] = []
        self._colours: dict[str, dict[int, list[int]]] = {}

    def node(self, thing: Thing) -> i64:
        if isinstance(thing, Operation):
            return self._node_of_op(thing)
        if isinstance(thing, Value) and (op := thing.definer) and self._is_plain(thing, op):
            return self._node_of_op(op)
        node = self._nodes.get(thing, -1)
        if node < 0:
            node = self._nodes[thing] = self._new_node(thing)
        return node

    def partition(self, rivals: list[list[int]] | None = None) -> Partition:
        while self._pending:
            node = self._pending.pop()
            thing = self._things[node]
            if isinstance(thing, Operation):
                self._describe_op(thing, node)
            elif isinstance(thing, Value):
                self._describe_value(thing, node)
            elif thing is not None:
                self._colour(node, "^", self.positions.indices[thing], 0)
                self._link(node, _OWNER, self.positions.holders[thing])
        shades = [self._colours[text] for text in sorted(self._colours)]
        groups = [each[numbers] for each in shades for numbers in sorted(each)]
        return Partition(groups, self._edges_to, rivals)

    def _describe_op(self, op: Operation, node: int) -> None:
        position, signature = self.positions.of(op), op.signature
        home = position.home
        if not self._unlabelled and (position.step or home is None):
            self._colour(node, "", position.step, 0)
            return
        text = self._texts.of_op(op)
        second = position.guard if self._unlabelled else position.height
        self._colour(node, text.text, position.step or -position.state, second)
        is_unordered = self._is_unordered(op)
        operands = self._carried.own.get(op, op.operands)
        for index, operand in enumerate(operands):
            if is_unordered:
                index = 0
            elif signature.facts.operands.lists_interface:
                index = min(index, 1)
            self._link(node, _FIRST + text.position(index), operand)
        if self._unlabelled:
            self._place(op, node, home)
        elif op.regions:
            label = _FIRST + len(operands)
            for index, end in enumerate([each for each in walk.ops_of(op) if hands_over(each)]):
                self._link(node, label + index, end)
        elif home is not None and signature.effects & CONTEXTUAL:
            self._link(node, _OWNER, self.positions.walls[home])

    def _place(self, op: Operation, node: int, home: Block | None) -> None:
        if home is not None and (not op.signature.floats or op.signature.facts.declares):
            self._link(node, _OWNER, home)
        if (symbol := self._symbols.get(op)) is not None and symbol is not op:
            self._link(node, _SYMBOL, symbol)
        if self._definitions and op.signature.facts.declares:
            label = _FIRST + len(op.operands)
            for index, name in enumerate(op.signature.distincts()):
                if self._definitions.get(name, op) is not op:
                    self._link(node, label + index, self._definitions[name])

    def _describe_value(self, value: Value, node: int) -> None:
        op = value.definer
        if value in self._captures:
            self._colour(node, "%", self._captures[value], 0)
        elif value in self._inputs:
            self._describe_input(value, node)
        elif op is not None:
            self._colour(
                node, "#", 0 if self._is_unordered(op) else self._result_index(value, op), 0
            )
            self._link(node, _OWNER, op)
        else:
            self._colour(node, "(" + value.type, self.positions.indices[value], 0)
            self._link(node, _OWNER, self.positions.homes[value])

    def _describe_input(self, value: Value, node: int) -> None:
        successor, index = self._inputs[value]
        self._colour(node, self._texts.of_input(value), 0, 0)
        home = self.positions.homes.get(value)
        self._link(node, _OWNER, successor.region_op if home is None else home)
        if self._unlabelled and successor.tied[0] is not successor:
            self._link(node, _TIED, successor.tied[0].inputs[index])
        for position, each in enumerate(successor.edges):
            if not each.op.signature.facts.symbols.calls:
                self._link(node, _FIRST + position, each.values[index])
            else:
                self._colour(argument := self._new_node(None), ")", 0, 0)  # Calls are in no order.
                self._link(argument, _OWNER, each.op)
                self._link(argument, _TIED, value)
                self._link(argument, _FIRST, each.values[index])

    def _is_unordered(self, op: Operation) -> bool:
        return self.ignores_slots and self._symbols.get(op, op) is None

    def _result_index(self, value: Value, op: Operation) -> int:
        if value not in self.positions.indices:
            self.positions.indices.update({each: index for index, each in enumerate(op.results)})
        return self.positions.indices[value]

    def _is_plain(self, result: Value, op: Operation) -> bool:
        """Whether its op's node stands for it."""
        if len(op.results) != 1 or (self._captures and result in self._captures):
            return False
        return not (op.regions or op.signature.facts.symbols.calls) or result not in self._inputs

    def _node_of_op(self, op: Operation) -> i64:
        if not (0 <= op.number < len(self._things) and self._things[op.number] is op):
            op.number = self._new_node(op)
        return op.number

    def _new_node(self, thing: Thing | None) -> i64:
        self._pending.append(node := len(self._things))
        self._things.append(thing)
        self._edges_to.append([])
        return node

    def _colour(self, node: int, text: str, first: i64, second: i64) -> None:
        """Colours go by their text, and then by the two numbers."""
        self._colours.setdefault(text, {}).setdefault(first * _MANY + second, []).append(node)

    def _link(self, source: i64, label: i64, thing: Thing) -> None:
        target = self.node(thing)
        self._edges_to[target].append(edge(2 * label, source))
        if self._unlabelled:
            self._edges_to[source].append(edge(2 * label + 1, target))


def _definitions(root: Operation) -> dict[str, Operation]:
    """In a shader, the op that says what each `distinct[n]` stands for."""
    found: dict[str, Operation] = {}
    for op in walk.ops_of(root) if root.signature.facts.declares else []:
        if op.signature.facts.declares and not op.results:
            found.update(dict.fromkeys(DISTINCT.findall(op.signature.attribute("id") or ""), op))
    return found
