"""Memrefs that control flow chooses. Vulkan cannot choose a pointer, so each array gets a number,
and an access branches on that to each array that can come there."""

from collections.abc import Callable
from typing import Final, TypeAlias, final

from samebytes.analysis.control_flow import ControlFlow
from samebytes.errors import InputError
from samebytes.ir import walk
from samebytes.ir.building import holding, new_op
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.lowering.emit.buffers import identity, storage_of_array
from samebytes.lowering.emit.compounds import BUNDLE, cancel_bundles
from samebytes.lowering.survey.growth import MOST_ADDED
from samebytes.lowering.target.value_types import BOOL, INT
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.spv_ops import NO_CONTROL
from samebytes.spirv.spv_types import OF_ONE_THREAD

_Error: TypeAlias = Callable[[Operation, str], InputError]
_OPS_PER_BRANCH: Final = 6


def resolve_chosen_arrays(function: Operation, signatures: Signatures, error: _Error) -> None:
    """Afterwards nothing that stays uses a compound, and each access chain has its buffer."""
    questions = cancel_bundles(function)
    if not questions and not any(_is_undecided(op) for op in walk.all_ops(function)):
        return
    resolver = _Resolver(function, signatures, questions, error)
    for block in walk.all_blocks(function):
        block.operations = [new for op in block.operations for new in resolver.in_place_of(op)]


def _is_undecided(op: Operation | None) -> bool:
    if op is None or op.signature.name != "spv.AccessChain":
        return False
    array = op.operands[0].definer
    return array is not None and array.signature.name == BUNDLE


def _buffer(array: Value) -> Operation:
    assert array.definer is not None and array.definer.operands[0].definer is not None
    return array.definer.operands[0].definer


@final
class _Resolver:
    def __init__(
        self, function: Operation, signatures: Signatures, questions: list[Operation], error: _Error
    ) -> None:
        self._signatures = signatures
        self._error = error
        self._added = 0
        self._arrays: list[Value] = []
        self._numbers: dict[Value, int] = {}
        self._candidates: dict[Value, list[int]] = {}
        known: dict[object, int] = {}
        for op in questions:
            array = op.operands[0]
            number = known.setdefault((identity(_buffer(array)), array.type), len(known))
            if number == len(self._arrays):
                self._arrays.append(array)
            self._numbers[op.results[0]] = number
            op.signature, op.operands = self._constant(number).signature, []
        self._sources: dict[Value, list[Value]] = {}
        for (op, index), targets in ControlFlow(walk.Unit(function)).targets.items():
            for target in targets:
                self._sources.setdefault(target, []).append(op.operands[index])
        self._in_loops: set[Operation] = set()
        for op in walk.all_ops(function):
            if op.signature.name == "spv.loop" or op in self._in_loops:
                self._in_loops.update(walk.ops_of(op))

    def in_place_of(self, op: Operation) -> list[Operation]:
        chain = op.operands[0].definer if op.operands else None
        if _is_undecided(op):
            return []
        if chain is None or not _is_undecided(chain):
            return [op]
        assert chain.operands[0].definer is not None
        tag = chain.operands[0].definer.operands[0]
        if tag not in self._candidates:
            self._candidates[tag] = self._arrays_for(tag, op)
        if not self._candidates[tag]:
            raise self._error(op, "its memref is always poison")
        *others, last = self._candidates[tag]
        self._added += _OPS_PER_BRANCH * len(others)
        if self._added > MOST_ADDED:
            message = f"branching to each buffer would add over {MOST_ADDED:,} ops, the limit"
            raise self._error(op, message)
        ops = self._access(op, chain, self._arrays[last])
        for number in reversed(others):
            ops = self._branch(tag, number, self._access(op, chain, self._arrays[number]), ops)
        ops[-1].results = op.results
        for result in op.results:
            result.definer = ops[-1]
        return ops

    def _arrays_for(self, tag: Value, user: Operation) -> list[int]:
        values, seen = [tag], {tag}
        for value in values:  # Grows as it is read.
            definer = value.definer
            is_selected = definer is not None and definer.signature.name == "spv.Select"
            sources = (
                definer.operands[1:] if definer and is_selected else self._sources.get(value, [])
            )
            values += [each for each in dict.fromkeys(sources) if each not in seen]
            seen.update(sources)
        numbers = sorted({self._numbers[each] for each in values if each in self._numbers})
        buffers = [_buffer(self._arrays[each]) for each in numbers]
        is_renewed = any(each in self._in_loops and identity(each) is each for each in buffers)
        if is_renewed and any(each.definer is None for each in values):
            raise self._error(user, "a loop cannot carry a memref that a loop allocates")
        return numbers

    def _access(self, access: Operation, chain: Operation, array: Value) -> list[Operation]:
        storage, name = storage_of_array(array), access.signature.name
        if storage in OF_ONE_THREAD and name not in ("spv.Load", "spv.Store"):
            raise self._error(access, "it needs a buffer or shared memory")
        type = spv_types.pointer(storage, spv_types.pointee(chain.results[0].type))
        address = self._op("spv.AccessChain", "", [array, chain.operands[1]], [type])
        operands, types = address.results + access.operands[1:], [v.type for v in access.results]
        copy = self._op(name, access.signature.properties, operands, types)
        address.position = copy.position = access.position
        return [address, copy]

    def _branch(
        self, tag: Value, number: int, then: list[Operation], otherwise: list[Operation]
    ) -> list[Operation]:
        constant = self._constant(number)
        test = self._op("spv.IEqual", "", [tag, *constant.results], [BOOL])
        types = [each.type for each in then[-1].results]
        selection = self._op("spv.selection", NO_CONTROL, list(test.results), types)
        arms = [
            [*ops, self._op("spv.yield", "", list(ops[-1].results), [])]
            for ops in (then, otherwise)
        ]
        selection.regions = tuple([holding(selection, each).regions[0] for each in arms])
        return [constant, test, selection]

    def _constant(self, number: int) -> Operation:
        return self._op("spv.Constant", spv_ops.constant(number), [], [INT])

    def _op(self, name: str, properties: str, operands: list[Value], types: list[str]) -> Operation:
        return new_op(self._signatures, name, properties, operands, types)
