"""Giving one legalized kernel its variables, in place of the requests for them."""

from dataclasses import replace
from typing import Final, final

from samebytes.ir import walk
from samebytes.ir.building import replace_uses, retype
from samebytes.ir.core import Operation, Value
from samebytes.ir.syntax import quoted
from samebytes.lowering.assemble.assembly import Assembly, float_widths
from samebytes.lowering.assemble.buffer_decorations import LOADS, STORES
from samebytes.lowering.assemble.chosen_arrays import resolve_chosen_arrays
from samebytes.lowering.assemble.matrix_needs import matrices_in
from samebytes.lowering.assemble.variables import Variables
from samebytes.lowering.assemble.word_access import WordAccess, chains_into_words
from samebytes.lowering.emit import requests
from samebytes.lowering.emit.buffers import buffer_of, storage_of
from samebytes.lowering.emit.indices import known
from samebytes.lowering.emit.requests import (
    BARRIER,
    BUILT_IN,
    MESSAGE,
    NEEDS_SUBGROUPS,
    PUSHED,
    ROUNDS_TO_EVEN,
    SHARED_BARRIER,
    STOP,
)
from samebytes.lowering.target.features import PRESERVING, ROUNDING, SUBGROUP_SIZE_CONTROL
from samebytes.lowering.target.interface import Interface, Message
from samebytes.lowering.target.value_types import INT
from samebytes.lowering.target.vulkan import RELAXED_FLOATS, SUBGROUP_SIZE
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.dialect import (
    ACQUIRE_RELEASE,
    DEVICE_SCOPE,
    WORKGROUP_SCOPE,
    storage_class,
)
from samebytes.spirv.spv_ops import MATRIX_LOAD, MATRIX_STORE, SUBGROUP_BUILT_INS
from samebytes.spirv.spv_types import INPUT, PUSH_CONSTANT, STORAGE_BUFFER, WORKGROUP

_BARRIERS: Final = {BARRIER: ACQUIRE_RELEASE, SHARED_BARRIER: 0x108}
_DECLARED: Final = ("spv.String", "spv.reference")

# What Vulkan's own memory model needs said, and GLSL's implies.
_AVAILABLE_AND_VISIBLE: Final = 0x6000
_QUEUE_FAMILY_SCOPE: Final = 5


@final
class EntryPointBuilder:
    """Built-ins and push constants are loaded once, in `prologue`. Constants move to the module."""

    def __init__(
        self, function: Operation, interface: Interface, exact_widths: list[int], assembly: Assembly
    ) -> None:
        """NaNs, infinities and -0 are kept in floats of `exact_widths`."""
        resolve_chosen_arrays(function, assembly.signatures, assembly.context.error)
        self.function = function
        self.interface = interface
        self.assembly = assembly
        self.prologue: list[Operation] = []
        self.variables = Variables(function, interface, assembly)
        self.loaded: dict[object, Value] = {}
        self.same: dict[Value, Value] = {}
        self.exact_widths = exact_widths
        self.controls: set[tuple[str, int]] = set()
        self.messages: list[Message] = []
        self.least_subgroup_size = 1
        self.shared_pointers: set[Value] = set()  # To what other threads may rely on.

    def assemble(self) -> Interface:
        """Gives the whole interface, but for the size of shared memory."""
        ops = walk.all_ops(self.function)
        sees_subgroups = any(_sees_subgroups(op) for op in ops)
        if self.interface.subgroup_size and sees_subgroups:
            self.fix_subgroup_size()
        self.controls.update([(PRESERVING, n) for n in float_widths(ops) if n in self.exact_widths])
        may_stop = not sees_subgroups and not any(op.signature.name in _BARRIERS for op in ops)
        blocks, in_words = walk.all_blocks(self.function), chains_into_words(ops)
        for block in blocks:
            own = self.in_words(block.operations, in_words) if in_words else block.operations
            if may_stop and len(own) > 1 and own[-2].signature.name == STOP:
                own[-2:] = [self.assembly.make("spv.Return", "", [])]
            block.operations = [op for op in own if not self.is_hoisted(op)]
        replace_uses([op for block in blocks for op in block.operations], self.same)
        for block in blocks:
            block.operations = [op for op in block.operations if self.stays(op)]
        self.function.regions[0].blocks[0].operations[:0] = self.variables.own + self.prologue
        self.function.location = ""
        variables = list(self.variables.all.values())
        self.assembly.add_entry_point(self.function, self.interface, variables, self.controls)
        return replace(
            self.variables.described(),
            messages=self.messages,
            least_subgroup_size=self.least_subgroup_size,
            matrices=matrices_in(ops),
        )

    def fix_subgroup_size(self) -> None:
        """No instruction of a shader can do that. It is the host that must."""
        if SUBGROUP_SIZE not in self.assembly.vulkan.features:
            message = (
                f"it needs subgroups of {self.interface.subgroup_size}, which only the host can "
                f"ask for; set requiredSubgroupSize there, and pass --enable {SUBGROUP_SIZE}"
            )
            raise self.assembly.context.error(self.function, message)
        self.assembly.features.append(SUBGROUP_SIZE_CONTROL)

    def in_words(self, ops: list[Operation], chains: dict[Operation, Operation]) -> list[Operation]:
        rewritten: list[Operation] = []
        for op in ops:
            chain = op.operands[0].definer if op.operands else None
            if chain is not None and chain in chains:
                buffer, storage = chains[chain], storage_of(chains[chain].results[0])
                if op.signature.name in (MATRIX_LOAD, MATRIX_STORE):
                    raise self.assembly.context.error(op, "its memory must have only one type")
                is_written = storage == STORAGE_BUFFER and self.variables.use.is_written(buffer)
                is_contended = is_written or storage == WORKGROUP
                access = WordAccess(
                    self.assembly.signatures, chain, buffer.results[0], is_contended
                )
                rewritten += access.in_place_of(op)
            elif op not in chains:
                rewritten.append(op)
        return rewritten

    def is_hoisted(self, op: Operation) -> bool:
        assembly, signature, name = self.assembly, op.signature, op.signature.name
        op.location = ""
        if signature.facts.constant or name in _DECLARED:
            assembly.note(signature)
            operands = [self.same.get(each, each) for each in op.operands]
            self.same[op.results[0]] = assembly.declare(signature, operands)
        elif name in (BUILT_IN, PUSHED):
            assembly.note(signature)
            if signature not in self.loaded:
                self.loaded[signature] = self.built_in(op) if name == BUILT_IN else self.pushed(op)
            self.same[op.results[0]] = self.loaded[signature]
        elif name == MESSAGE:
            if signature not in self.loaded:
                self.messages.append(requests.message_of(signature))
                self.loaded[signature] = assembly.integer(len(self.messages))
            self.same[op.results[0]] = self.loaded[signature]
        elif name == "spv.Variable":
            self.variables.own.append(op)
        else:
            return False
        return True

    def stays(self, op: Operation) -> bool:
        assembly, name = self.assembly, op.signature.name
        if name == "spv.AccessChain" and (buffer := buffer_of(op)):
            self.point_into(buffer, op)
        elif name == ROUNDS_TO_EVEN:
            is_stated = requests.is_rounding_stated(op.signature)
            if is_stated or RELAXED_FLOATS not in assembly.vulkan.features:
                self.controls.add((ROUNDING, requests.rounded_width(op.signature)))
        elif name == NEEDS_SUBGROUPS:
            size = requests.needed_subgroup_size(op.signature)
            self.least_subgroup_size = max(size, self.least_subgroup_size)
        elif name in _BARRIERS:
            settings = (WORKGROUP_SCOPE, WORKGROUP_SCOPE, _BARRIERS[name])
            op.operands = [assembly.integer(each) for each in settings]
            op.signature = assembly.signatures.get("spv.ControlBarrier", "", "", (INT,) * 3, ())
        if assembly.has_vulkan_model:
            self.order_explicitly(op)
        assembly.note(op.signature)
        return not requests.is_request(op.signature.name)

    def point_into(self, buffer: Operation, chain: Operation) -> None:
        variable = self.variables.of(buffer, chain)
        storage = storage_class(variable.type)
        member = [self.assembly.integer(0)] if storage == STORAGE_BUFFER else []
        chain.operands[:1] = [variable, *member]
        retype(chain, self.assembly.signatures)
        if self.assembly.has_vulkan_model and (
            storage == WORKGROUP
            or (member and "Coherent" in self.variables.use.decorations(buffer))
        ):
            self.shared_pointers.add(chain.results[0])

    def order_explicitly(self, op: Operation) -> None:
        assembly, name = self.assembly, op.signature.name
        if (name in LOADS or name in STORES) and op.operands[0] in self.shared_pointers:
            literals = spv_ops.literals("NonPrivatePointer")
            op.signature = assembly.signatures.with_dictionaries(op.signature, literals, "")
        elif name == "spv.ControlBarrier" or spv_ops.is_atomic(name):
            if known(op.operands[1]) == DEVICE_SCOPE:
                op.operands[1] = assembly.integer(_QUEUE_FAMILY_SCOPE)
            if isinstance(semantics := known(op.operands[2]), int) and semantics:
                op.operands[2] = assembly.integer(semantics | _AVAILABLE_AND_VISIBLE)

    def built_in(self, op: Operation) -> Value:
        name, axis = requests.built_in_name(op.signature), requests.built_in_axis(op.signature)
        if name == "WorkgroupSize":
            return self.assembly.integer(self.interface.workgroup_size[axis or 0])
        if name not in self.variables.all:
            type = INT if axis is None else "vector<3xi32>"
            self.variables.all[name] = self.assembly.variable(
                INPUT, type, {"BuiltIn": quoted(name)}
            )
        return self.load(self.variables.all[name], axis, INPUT, INT)

    def pushed(self, op: Operation) -> Value:
        if PUSHED not in self.variables.all:
            members = [(each.type, each.offset) for each in self.interface.push_constants]
            block = self.assembly.block_type(members, PUSH_CONSTANT)
            self.variables.all[PUSHED] = self.assembly.variable(PUSH_CONSTANT, block, {})
        member = requests.pushed_member(op.signature)
        return self.load(self.variables.all[PUSHED], member, PUSH_CONSTANT, op.results[0].type)

    def load(self, address: Value, index: int | None, storage: str, type: str) -> Value:
        if index is not None:
            operands = [address, self.assembly.integer(index)]
            address = self.emit("spv.AccessChain", "", operands, spv_types.pointer(storage, type))
        return self.emit("spv.Load", "", [address], type)

    def emit(self, name: str, properties: str, operands: list[Value], type: str) -> Value:
        self.prologue.append(self.assembly.make(name, properties, operands, type))
        return self.prologue[-1].results[0]


def _sees_subgroups(op: Operation) -> bool:
    name = op.signature.name
    if name == BUILT_IN:
        return requests.built_in_name(op.signature) in SUBGROUP_BUILT_INS
    return spv_ops.is_group_op(name) or spv_ops.is_matrix_op(name)
