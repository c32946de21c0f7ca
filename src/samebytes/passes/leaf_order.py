"""A canonical order for the leaves whose place in the input means nothing.

Leaves are ranked by position, and ranks order commutative operands. So declarations and carried
values must first be put in an order that no commutative operand has a say in.
"""

from typing import Final, final
from zlib import crc32

from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Value
from samebytes.ir.exits import Port, Ports, has_constructs, simplify_ports
from samebytes.ir.facts import PINNED, READS, WRITES
from samebytes.ir.signature import Signature, Signatures
from samebytes.passes.effects import hands_over
from samebytes.passes.terms.operand_order import DISTINCT

_DIGEST_MASK: Final = (1 << 36) - 1
_MULTIPLIER: Final = 30_402_457  # Products stay within a machine word.
_NEVER_USED: Final = 1 << 40


def settle_ports(unit: walk.Unit, signatures: Signatures) -> bool:
    """Simplify and sort what constructs carry. Return whether anything changed."""
    if not has_constructs(unit):
        return False
    return simplify_ports(unit.root, signatures) | _sort_ports(unit.root, signatures)


def _sort_ports(root: Operation, signatures: Signatures) -> bool:
    """Sort the values of each port by what they carry. Return whether any moved."""
    ports = Ports(root)
    if not any(len(port.values) > 1 for port in ports.all):
        return False
    sorter = _PortSorter(ports, signatures)
    sorter.run(root, sorts=False)  # To learn what the back edges carry.
    sorter.run(root, sorts=True)
    if sorter.has_moved:
        ports.commit(signatures)
    return sorter.has_moved


def order_declarations(root: Operation, signatures: Signatures) -> bool:
    """Sort declarations by first use, not counting those that only a commutative op or a carried
    value leads to. The rest follow, by what they declare. Return whether any moved."""
    first_uses: dict[Value, int] = {}
    walk.run(_note_uses(root, first_uses, is_code=False))
    digests, has_moved = _Digests(signatures), False
    for block in walk.all_blocks(root):
        declarations = [op for op in block.operations if op.signature.facts.declares]
        if declarations:
            has_moved |= _sort_declarations(block, declarations, first_uses, digests)
    return has_moved


def _note_uses(holder: Operation, first_uses: dict[Value, int], is_code: bool) -> walk.Task:
    for block in walk.blocks_of(holder):
        for op in block.operations:
            if is_code and _is_pinned(op) and not op.signature.facts.declares:
                pending = _ordered_operands(op)
                while pending:
                    value = pending.pop()
                    if value not in first_uses:
                        first_uses[value] = len(first_uses)
                        if value.definer is not None:
                            pending += _ordered_operands(value.definer)
            if op.regions:
                yield _note_uses(op, first_uses, is_code=True)


def _ordered_operands(op: Operation) -> list[Value]:
    facts = op.signature.facts
    return [] if facts.commutes or facts.exits or facts.construct else op.operands[::-1]


def _sort_declarations(
    block: Block, declarations: list[Operation], first_uses: dict[Value, int], digests: "_Digests"
) -> bool:
    heights: dict[Operation | None, int] = dict.fromkeys(block.operations, -1)
    for op in declarations:
        below = [heights.get(operand.definer, 0) for operand in op.operands]
        if -1 in below:
            return False  # It needs an op that keeps its place.
        heights[op] = 1 + max(below, default=0)
        digests.declare(op)
    keys = {
        op: (
            heights[op],
            first_uses.get(op.results[0], _NEVER_USED) if op.results else 0,
            digests.with_definitions(op),
        )
        for op in declarations
        if op.results
    }
    pinned = [op for op in keys if _is_pinned(op)]
    if sorted(pinned, key=keys.__getitem__) == pinned:
        return False
    start = block.operations.index(declarations[0])
    rest = [op for op in block.operations[start:] if op not in keys]
    block.operations[start:] = sorted(keys, key=keys.__getitem__) + rest
    return True


def _is_pinned(op: Operation) -> bool:
    return bool(op.signature.effects & PINNED) or hands_over(op)


@final
class _Digests:
    """Hashes of what values compute, alike on every machine. A collision only spoils an order."""

    def __init__(self, signatures: Signatures) -> None:
        self.of: dict[Value, int] = {}
        self._signatures = signatures
        self._texts: dict[Signature, int] = {}
        self._numbered: dict[str, int] = {}

    def computation(self, op: Operation) -> int:
        inputs = [self.of.get(operand, 0) for operand in op.operands]
        digest = _mixed(self._text(op.signature), inputs)
        mirror = self._signatures.mirror(op.signature) if op.signature.facts.commutes else None
        if mirror is not None:
            first, second = op.signature.facts.commutes[0], op.signature.facts.commutes[1]
            inputs[first], inputs[second] = inputs[second], inputs[first]
            digest = min(digest, _mixed(self._text(mirror), inputs))
        return digest

    def declare(self, op: Operation) -> None:
        """A declaration without results defines the first `distinct` number in it."""
        if op.results:
            self.of[op.results[0]] = self.computation(op)
        elif number := DISTINCT.search(op.signature.properties):
            self._numbered[number[0]] = self.computation(op)

    def with_definitions(self, op: Operation) -> int:
        numbers = DISTINCT.findall(op.results[0].type)
        return _mixed(self.of[op.results[0]], [self._numbered.get(each, 0) for each in numbers])

    def _text(self, signature: Signature) -> int:
        if signature not in self._texts:
            self._texts[signature] = crc32(DISTINCT.sub("", signature.sort_key()).encode())
        return self._texts[signature]


def _mixed(digest: int, others: list[int]) -> int:
    for other in others:
        digest = (digest * _MULTIPLIER + other) & _DIGEST_MASK
        digest ^= digest >> 17
    return digest * _MULTIPLIER & _DIGEST_MASK


@final
class _PortSorter:
    def __init__(self, ports: Ports, signatures: Signatures) -> None:
        self.ports = ports
        self.digests = _Digests(signatures)
        self.has_moved = False
        self.steps = 0
        self.state = 0

    def run(self, root: Operation, sorts: bool) -> None:
        self.steps = self.state = 0
        walk.run(self.visit(root, sorts))

    def visit(self, holder: Operation, sorts: bool) -> walk.Task:
        ports, digests = self.ports.of.get(holder, []), self.digests
        for index, region in enumerate(holder.regions):
            self.state += 1
            if ports:
                self.settle(ports[index], sorts)
            for block in region.blocks:
                for op in block.operations:
                    if op.regions:
                        yield self.visit(op, sorts)
                    elif _is_pinned(op):
                        self.steps += len(op.results)
                        self.state += bool(op.signature.effects & WRITES)
                        digests.of.update(dict.fromkeys(op.results, _mixed(self.steps, [])))
                    elif op.results:
                        state = self.state if op.signature.effects & READS else 0
                        digests.of[op.results[0]] = _mixed(digests.computation(op), [state])
        if ports:
            self.settle(ports[-1], sorts)

    def settle(self, port: Port, sorts: bool) -> None:
        self.steps += 1
        known, positions = self.digests.of, list(range(len(port.values)))
        keys = [
            _mixed(self.steps, [known.get(edge.values[index], 0) for edge in port.edges])
            for index in positions
        ]
        if sorts:
            order = sorted(positions, key=keys.__getitem__)
            self.has_moved |= order != positions
            port.keep(order)
            keys = [_mixed(self.steps, [index]) for index in positions]
        known.update(zip(port.values, keys, strict=True))
