"""A program as a coloured graph, in which no operand's or input's position counts unless it has
a meaning."""

from samebytes.analysis.effects import hands_over
from samebytes.hints import Final, TypeAlias, final
from samebytes.ir import walk
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.region_flow import Successor
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.facts import CONTEXTUAL
from samebytes.ir.signature import DISTINCT, Signature, Signatures
from samebytes.passes.ordering.partition import Partition, edge
from samebytes.passes.ordering.positions import Positions

Thing: TypeAlias = Operation | Value | Block

# Labels. Those from `_FIRST` on count operands, or the edges of control flow.
_OWNER: Final = 0
_SYMBOL: Final = 1
_TIED: Final = 2
_FIRST: Final = 3


@final
class ValueGraph:
    """It holds what its nodes lead to, and no more. An op with one result is that result's node.

    By default edges lead from a value to what it is computed from, and steps are leaves. Two values
    that `partition` leaves in one cell are then equal wherever both can be seen, as Alpern, Wegman
    and Zadeck showed. If `positions` is `unlabelled`, edges also lead back, and to where each op
    is. Values in one cell then play the same part.

    `symbols` has, for the ops that define or use one whose name is to be ignored, its definition,
    or None if not even that is known yet. With `ignores_slots`, the operands and results of such a
    call are in no order.
    """

    def __init__(
        self,
        units: list[walk.Unit],
        carried: CarriedValues,
        signatures: Signatures,
        positions: Positions,
    ) -> None:
        self.symbols: dict[Operation, Operation | None] = {}
        self.ignores_slots = False
        self.positions = positions
        self._carried = carried
        self._signatures = signatures
        self._unlabelled = positions.unlabelled
        self._captures = {value: index for index, value in enumerate(units[0].captures)}
        self._inputs: dict[Value, tuple[Successor, int]] = {}
        for successor in carried.successors:
            for index, value in enumerate(successor.inputs):
                self._inputs[value] = successor, index
        self._definitions = _definitions(units[0].root) if positions.unlabelled else {}
        self._nodes: dict[Thing, int] = {}
        self._pending: list[Thing] = []
        self._edges_to: list[list[int]] = []
        self._colours: dict[tuple[str, int, int], list[int]] = {}
        self._texts: dict[Signature, str] = {}

    def node(self, thing: Thing) -> int:
        if isinstance(thing, Value) and (op := thing.definer) is not None:
            is_plain = len(op.results) == 1 and thing not in self._inputs
            thing = op if is_plain and thing not in self._captures else thing
        node = self._nodes.get(thing, -1)
        if node < 0:
            node = self._nodes[thing] = self._new_node()
            self._pending.append(thing)
        return node

    def partition(self) -> Partition:
        while self._pending:
            thing = self._pending.pop()
            if isinstance(thing, Operation):
                self._describe_op(thing, self._nodes[thing])
            elif isinstance(thing, Value):
                self._describe_value(thing, self._nodes[thing])
            else:
                self._colour(self._nodes[thing], "^", self.positions.indices[thing], 0)
                self._link(self._nodes[thing], _OWNER, self.positions.holders[thing])
        return Partition([self._colours[each] for each in sorted(self._colours)], self._edges_to)

    def _describe_op(self, op: Operation, node: int) -> None:
        positions, signature = self.positions, op.signature
        step, home = positions.steps.get(op, 0), positions.homes.get(op)
        if not self._unlabelled and (step or home is None):
            self._colour(node, "", step, 0)
            return
        text, is_mirrored, commutes = self._oriented_text(op)
        nesting = positions.heights.get(op, 0) if op.regions and not self._unlabelled else 0
        self._colour(
            node, text, step or -positions.states.get(op, 0), positions.guards.get(op, nesting)
        )
        is_unordered = self._is_unordered(op)
        for index, operand in enumerate(self._carried.own.get(op, op.operands)):
            if commutes and (index == commutes[0] or index == commutes[1]):
                other = commutes[0] + commutes[1] - index
                is_symmetric = self._signatures.mirror(signature) is signature
                index = commutes[0] if is_symmetric else other if is_mirrored else index
            elif is_unordered or signature.facts.operands.lists_interface:
                index = 0 if is_unordered else min(index, 1)
            self._link(node, _FIRST + index, operand)
        if self._unlabelled:
            self._place(op, node, home)
        elif op.regions:
            label = _FIRST + len(self._carried.own.get(op, op.operands))
            for index, end in enumerate([each for each in walk.ops_of(op) if hands_over(each)]):
                self._link(node, label + index, end)
        elif home is not None and signature.effects & CONTEXTUAL:
            self._link(node, _OWNER, positions.walls[home])

    def _place(self, op: Operation, node: int, home: Block | None) -> None:
        if home is not None and (not op.signature.floats or op.signature.facts.declares):
            self._link(node, _OWNER, home)
        if (symbol := self.symbols.get(op)) is not None and symbol is not op:
            self._link(node, _SYMBOL, symbol)
        if self._definitions and op.signature.facts.declares:
            label = _FIRST + len(op.operands)
            for index, name in enumerate(DISTINCT.findall(op.signature.sort_key())):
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
        self._colour(node, "," + DISTINCT.sub("", value.type), 0, 0)
        home = self.positions.homes.get(value)
        self._link(node, _OWNER, successor.region_op if home is None else home)
        if self._unlabelled and successor.tied[0] is not successor:
            self._link(node, _TIED, successor.tied[0].inputs[index])
        for position, each in enumerate(successor.edges):
            if not each.op.signature.facts.symbols.calls:
                self._link(node, _FIRST + position, each.values[index])
            else:
                self._colour(argument := self._new_node(), ")", 0, 0)  # Calls are in no order.
                self._link(argument, _OWNER, each.op)
                self._link(argument, _TIED, value)
                self._link(argument, _FIRST, each.values[index])

    def _is_unordered(self, op: Operation) -> bool:
        return self.ignores_slots and self.symbols.get(op, op) is None

    def _result_index(self, value: Value, op: Operation) -> int:
        if value not in self.positions.indices:
            self.positions.indices.update({each: index for index, each in enumerate(op.results)})
        return self.positions.indices[value]

    def _oriented_text(self, op: Operation) -> tuple[str, bool, list[int]]:
        """The lesser of its text and its mirror's, whether that is the latter, and what
        commutes."""
        signature = op.signature
        if op in self._carried.own or op in self.symbols:
            hidden = ["function_type"] if op in self._carried.functions else []
            if op in self.symbols:
                hidden += ["sym_name", signature.facts.symbols.refers or "sym_name"]
            if op in self._carried.own or self.symbols.get(op, op) is None:
                signature = self._signatures.with_types(signature, (), ())
            return self._text(self._signatures.without(signature, hidden)), False, []
        text = self._text(signature)
        if signature.facts.operands.commutes and (mirror := self._signatures.mirror(signature)):
            other = self._text(mirror)
            return min(text, other), other < text, signature.facts.operands.commutes
        return text, False, []

    def _text(self, signature: Signature) -> str:
        """The numbers of `distinct` attributes are names, which only a proof of equality needs."""
        if signature not in self._texts:
            text = signature.sort_key()
            if "distinct[" in text:
                numbers = "" if self._unlabelled else text
                structures = self._signatures.structures_in(text)
                text = f"{DISTINCT.sub('distinct', text)}\n{structures}\n{numbers}"
            self._texts[signature] = text
        return self._texts[signature]

    def _new_node(self) -> int:
        self._edges_to.append([])
        return len(self._edges_to) - 1

    def _colour(self, node: int, text: str, first: int, second: int) -> None:
        self._colours.setdefault((text, first, second), []).append(node)

    def _link(self, source: int, label: int, thing: Thing) -> None:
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
