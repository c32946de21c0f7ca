"""Memory that is viewed as several types, which Vulkan has not: it becomes an array of words.

So does a buffer of elements that are too narrow for the device to load. An element keeps its place
in bytes, so a value stored as one type can be loaded as another.
"""

from typing import Final, final

from samebytes.ir.building import new_op
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.ir.types import element, element_count, element_size
from samebytes.lowering.emit.buffers import ARRAY, buffer_of, element_of, identity, storage_of
from samebytes.lowering.target.value_types import BFLOAT, BOOL, INT, SINGLE, array_type, width
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.dialect import (
    DEVICE_SCOPE,
    WORKGROUP_SCOPE,
    storage_class,
)
from samebytes.spirv.spv_ops import ATOMIC
from samebytes.spirv.spv_types import NATIVE_BFLOAT, STORAGE_BUFFER, WORKGROUP

_RELAXED: Final = 0
_HALVES: Final = "vector<2xf16>"
_PAIR: Final = "vector<2xi32>"


def _laid_out_as(chain: Operation) -> str:
    """An index takes 8 bytes of an arena, but 4 of a buffer."""
    stated = element_of(chain)
    is_buffer = storage_class(chain.results[0].type) == STORAGE_BUFFER
    return stated.replace("index", INT) if is_buffer else stated


def chains_into_words(ops: list[Operation]) -> dict[Operation, Operation]:
    """Each with its buffer."""
    by_buffer: dict[object, dict[Operation, Operation]] = {}
    for op in ops:
        if op.signature.name == "spv.AccessChain" and (buffer := buffer_of(op)):
            by_buffer.setdefault(identity(buffer), {})[op] = buffer
    found: dict[Operation, Operation] = {}
    for chains in by_buffer.values():
        signatures = {each.signature: each for each in chains}
        uses = {
            (_laid_out_as(op), spv_types.pointee(op.results[0].type)) for op in signatures.values()
        }
        if len(uses) > 1 or (BOOL, INT) in uses or (BFLOAT, INT) in uses:
            found |= chains
    return found


@final
class WordAccess:
    """A load, a store or an atomic through `chain`, as accesses to the words of `buffer`. If that
    `is_contended`, other threads may write the rest of a word."""

    def __init__(
        self, signatures: Signatures, chain: Operation, buffer: Value, is_contended: bool
    ) -> None:
        stated = _laid_out_as(chain)
        self._is_contended = is_contended
        self._signatures = signatures
        self._index = chain.operands[1]
        self._stride = element_size(stated) or 1
        self._lane_stride = element_size(element(stated)) or 1
        self._storage = storage_of(buffer)
        self._ops: list[Operation] = []
        self._array = self._emit(ARRAY, [buffer], array_type(INT))

    def in_place_of(self, access: Operation) -> list[Operation]:
        if access.signature.name == "spv.Store":
            value = access.operands[1]
            is_scalar = element_count(value.type) == 1
            for lane in range(element_count(value.type)):
                self._store(lane, value if is_scalar else self._part(value, lane))
        elif access.signature.name == "spv.Load":
            result = access.results[0]
            parts = [
                self._load(lane, element(result.type)) for lane in range(element_count(result.type))
            ]
            if len(parts) > 1:
                self._emit("spv.CompositeConstruct", parts, result.type)
            self._ops[-1].results, result.definer = [result], self._ops[-1]
        else:
            access.operands[0] = self._word(0, 0)
            self._ops.append(access)
        return self._ops

    def _load(self, lane: int, type: str) -> Value:
        """The value is the result of the last op."""
        if self._lane_stride >= 4:
            words = [
                self._emit("spv.Load", [self._word(lane, n)]) for n in range(width(type) // 32)
            ]
            bits = (
                words[0] if len(words) == 1 else self._emit("spv.CompositeConstruct", words, _PAIR)
            )
            return bits if type == INT else self._emit("spv.Bitcast", [bits], type)
        address, shift = self._field(lane)
        if self._is_contended:
            word = self._atomic("Load", address, [])
        else:
            word = self._emit("spv.Load", [address])
        bits = self._emit("spv.BitFieldUExtract", [word, shift, self._field_width()])
        if type == BOOL:
            return self._emit("spv.INotEqual", [bits, self._number(0)], BOOL)
        if type == "f16":
            return self._part(self._emit("spv.Bitcast", [bits], _HALVES), 0)
        if type in (SINGLE, NATIVE_BFLOAT):
            high = self._emit("spv.ShiftLeftLogical", [bits, self._number(16)])
            single = self._emit("spv.Bitcast", [high], SINGLE)
            return single if type == SINGLE else self._emit("spv.FConvert", [single], type)
        return bits if type == INT else self._emit("spv.UConvert", [bits], type)

    def _store(self, lane: int, value: Value) -> None:
        if self._lane_stride >= 4:
            for number, word in enumerate(self._words_of(value)):
                self._write(self._word(lane, number), word)
            return
        address, shift = self._field(lane)
        field = [self._low_bits_of(value), shift, self._field_width()]
        if not self._is_contended:
            old = self._emit("spv.Load", [address])
            self._write(address, self._emit("spv.BitFieldInsert", [old, *field]))
            return
        # Other threads own the rest of the word. Clear the zeros, and then set the ones.
        for name, others in (("And", 0xFFFFFFFF), ("Or", 0)):
            bits = self._emit("spv.BitFieldInsert", [self._number(others), *field])
            self._atomic(name, address, [bits])

    def _words_of(self, value: Value) -> list[Value]:
        if width(value.type) == 32:
            return [value if value.type == INT else self._emit("spv.Bitcast", [value])]
        pair = self._emit("spv.Bitcast", [value], _PAIR)
        return [self._part(pair, 0), self._part(pair, 1)]

    def _low_bits_of(self, value: Value) -> Value:
        if value.type == BOOL:
            return self._emit("spv.Select", [value, self._number(1), self._number(0)])
        if value.type == "f16":  # An i16 would need a feature of its own.
            halves = self._emit("spv.CompositeConstruct", [value, value], _HALVES)
            return self._emit("spv.Bitcast", [halves])
        if value.type in (SINGLE, NATIVE_BFLOAT):
            single = value if value.type == SINGLE else self._emit("spv.FConvert", [value], SINGLE)
            bits = self._emit("spv.Bitcast", [single])
            return self._emit("spv.ShiftRightLogical", [bits, self._number(16)])
        return value if value.type == INT else self._emit("spv.UConvert", [value])

    def _word(self, lane: int, number: int) -> Value:
        """The address of one word of a lane that fills whole words."""
        return self._address(self._place(self._stride // 4, lane * self._lane_stride // 4 + number))

    def _field(self, lane: int) -> tuple[Value, Value]:
        """The address of the word that holds a narrow lane, and the bit at which that begins."""
        byte = self._place(self._stride, lane * self._lane_stride)
        word = self._emit("spv.ShiftRightLogical", [byte, self._number(2)])
        within = self._emit("spv.BitwiseAnd", [byte, self._number(3)])
        return self._address(word), self._emit("spv.IMul", [within, self._number(8)])

    def _field_width(self) -> Value:
        return self._number(8 * self._lane_stride)

    def _place(self, scale: int, offset: int) -> Value:
        place = self._index
        if scale != 1:
            place = self._emit("spv.IMul", [place, self._number(scale)])
        return self._emit("spv.IAdd", [place, self._number(offset)]) if offset else place

    def _address(self, word: Value) -> Value:
        pointer = spv_types.pointer(self._storage, INT)
        return self._emit("spv.AccessChain", [self._array, word], pointer)

    def _atomic(self, name: str, address: Value, values: list[Value]) -> Value:
        scope = WORKGROUP_SCOPE if self._storage == WORKGROUP else DEVICE_SCOPE
        settings = [self._number(scope), self._number(_RELAXED)]
        return self._emit(f"{ATOMIC}{name}", [address, *settings, *values])

    def _part(self, vector: Value, lane: int) -> Value:
        literals = spv_ops.literals(lane)
        return self._emit("spv.CompositeExtract", [vector], element(vector.type), literals)

    def _number(self, number: int) -> Value:
        return self._emit("spv.Constant", [], INT, spv_ops.constant(number))

    def _write(self, address: Value, word: Value) -> None:
        self._ops.append(new_op(self._signatures, "spv.Store", "", [address, word]))

    def _emit(
        self, name: str, operands: list[Value], type: str = INT, properties: str = ""
    ) -> Value:
        self._ops.append(new_op(self._signatures, name, properties, operands, [type]))
        return self._ops[-1].results[0]
