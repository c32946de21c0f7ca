"""Putting a copy of a function in place of a call."""

from samebytes.analysis.symbol_uses import Symbol, SymbolUses, fits, is_cycle, types_of
from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.building import replace_uses
from samebytes.ir.cloning import clone
from samebytes.ir.core import Operation, Value
from samebytes.spirv.dialect import is_spirv

# A helper is inlined if it has no more ops. That does not depend on its callers, so writing one
# call out by hand cannot change what becomes of another.
SMALL: Final = 64

_LONGEST_CONSTANT: Final = 4_000  # In characters. XLA stores each copy of a table.
_LONGEST_LOCATION: Final = 2_000  # Of a chain of call sites.


@final
class Splice:
    """A function's body, as it is now. It `is_possible` if that means the same, and is valid, in
    the middle of another."""

    def __init__(self, function: Operation) -> None:
        ops, blocks = walk.all_ops(function), function.regions[0].blocks
        self._block = blocks[0]
        self._types = types_of(function)
        self._needs_top_level = any(_needs_symbols(op, blocks[0].arguments) for op in ops)
        self._may_stop = any(_stops(op) for op in ops)
        self.is_possible = (
            _allows_inlining(function)
            and self._types is not None
            and len(blocks) == 1
            and bool(blocks[0].operations)
            and blocks[0].operations[-1].signature.facts.symbols.returns
            and all(_may_be_copied(op) for op in ops if op is not blocks[0].operations[-1])
        )

    def suits(self, call: Operation, holders: list[Operation]) -> bool:
        if not (self.is_possible and _allows_inlining(call) and fits(call, self._types)):
            return False
        if not holders or (
            self._needs_top_level and not holders[0].signature.facts.control.affine_scope
        ):
            return False
        if self._may_stop and any(_is_loop_construct(each) for each in holders):
            return False  # A continue construct must reach its back edge.
        return all(each.signature.facts.known for each in holders)

    def copy_for(self, call: Operation) -> tuple[list[Operation], list[Value]]:
        """The ops that replace `call`, and the values that replace its results."""
        arguments = dict(zip(self._block.arguments, call.operands, strict=True))
        ops = clone(self._block.operations, arguments)
        for op in (
            [each for top in ops for each in [top, *walk.all_ops(top)]] if call.location else []
        ):
            op.location = _called_at(op.location, call)
        return ops[:-1], ops[-1].operands


def is_helper(component: list[Symbol]) -> bool:
    return component[0].is_function and component[0].is_anonymous and not is_cycle(component)


def splices_for(helper: Symbol, uses: SymbolUses, size: int) -> dict[Operation, Splice]:
    """For each of its calls that can be inlined, if it has no more than `size` ops."""
    calls = helper.calls()
    if not calls or _has_more_ops(helper.op, size):
        return {}
    splice = Splice(helper.op)
    return {op: splice for op in calls if splice.suits(op, _holders(op, uses))}


def inline_calls(function: Operation, splices: dict[Operation, Splice]) -> None:
    """Replace the calls in it that `splices` has."""
    results, declarations = dict[Value, Value](), list[Operation]()
    for block in walk.all_blocks(function):
        ops, block.operations = block.operations, []
        for op in ops:
            if op not in splices:
                block.operations.append(op)
                continue
            body, values = splices[op].copy_for(op)
            declarations += [each for each in body if each.signature.facts.declares]
            block.operations += [each for each in body if not each.signature.facts.declares]
            results.update(zip(op.results, values, strict=True))
    if declarations:
        function.regions[0].blocks[0].operations[:0] = declarations
    replace_uses(walk.all_ops(function) if results else [], results)


def _has_more_ops(function: Operation, size: int) -> bool:
    blocks, count = walk.blocks_of(function), 0
    for block in blocks:  # Grows as it is read.
        count += len(block.operations)
        if count > size:
            return True
        for op in block.operations:
            for region in op.regions:
                blocks += region.blocks
    return count > size


def _holders(call: Operation, uses: SymbolUses) -> list[Operation]:
    """The ops around it, up to its function. Empty if it is in none."""
    found, parents = [uses.table.parents[call]], uses.table.parents
    while found[-1].signature.facts.symbols.defines != "function":
        if found[-1].signature.is_unit:
            return []
        found.append(parents[found[-1]])
    return found if found[-1] in uses.symbols else []


def _allows_inlining(op: Operation) -> bool:
    return op.signature.is_neutral() and not op.signature.forbids_inlining()


def _may_be_copied(op: Operation) -> bool:
    """Copies of a `distinct` attribute would not be distinct. Each call initializes a variable."""
    signature, facts = op.signature, op.signature.facts
    if not facts.known or facts.symbols.in_frame or facts.symbols.returns:
        return False
    if facts.declares and op.operands:
        return False
    text = signature.properties + signature.attributes
    if facts.constant and (len(text) > _LONGEST_CONSTANT or "dense_resource<" in text):
        return False
    return "distinct[" not in text


def _is_loop_construct(op: Operation) -> bool:
    return op.signature.facts.control.construct and op.signature.facts.control.iterates


def _stops(op: Operation) -> bool:
    facts = op.signature.facts
    return facts.control.terminator and not (facts.control.exits or facts.symbols.returns)


def _needs_symbols(op: Operation, parameters: list[Value]) -> bool:
    """An index that is valid in an affine op only because it is at the top of a function."""
    for operand in op.operands if op.signature.facts.operands.affine else []:
        if operand.type == "index":
            definer = operand.definer
            if definer is None:
                if operand in parameters:
                    return True
            elif not (
                definer.signature.facts.constant or definer.signature.facts.operands.keeps_symbols
            ):
                return True
    return False


def _called_at(location: str, call: Operation) -> str:
    if not location or len(location) > _LONGEST_LOCATION or is_spirv(call.signature):
        return location
    return f"loc(callsite({location[4:-1]} at {call.location[4:-1]}))"
