"""Giving one legalized kernel its variables, in place of the `lowering` ops that asked for them."""

from typing import final

from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.ir.exits import retype
from samebytes.ir.types import element_size
from samebytes.lowering.assembly import Assembly
from samebytes.lowering.gpu import BARRIER, BUILT_IN, PUSHED
from samebytes.lowering.interface import Interface
from samebytes.lowering.types import INT
from samebytes.lowering.views import BUFFER, storage_of
from samebytes.spirv.dialect import ACQUIRE_RELEASE, WORKGROUP_SCOPE, type_parts, with_literals


@final
class EntryPoint:
    """Built-ins and push constants are loaded once, in `prologue`. Constants move to the module."""

    def __init__(self, function: Operation, interface: Interface, assembly: Assembly) -> None:
        self.function = function
        self.interface = interface
        self.assembly = assembly
        self.prologue: list[Operation] = []
        self.variables: dict[object, Value] = {}
        self.loaded: dict[object, Value] = {}
        self.elements: dict[object, str] = {}
        self.same: dict[Value, Value] = {}
        self.ops = [op for block in walk.all_blocks(function) for op in block.operations]
        self.has_barrier = any(op.signature.name == BARRIER for op in self.ops)
        self.written = {
            _buffer_of(op.operands[0].definer)
            for op in self.ops
            if op.signature.name == "spv.Store" or op.signature.name.startswith("spv.Atomic")
        }

    def assemble(self) -> None:
        for block in walk.all_blocks(self.function):
            block.operations = [op for op in block.operations if self.stays(op)]
        self.function.regions[0].blocks[0].operations[:0] = self.prologue
        self.function.location = ""
        self.assembly.add_entry_point(self.function, self.interface, list(self.variables.values()))

    def stays(self, op: Operation) -> bool:
        assembly, name, same = self.assembly, op.signature.name, self.same
        if name == "spv.AccessChain":
            op.operands[0] = self.variable_for(op)
            retype(op, assembly.signatures)
        op.location = ""
        for index, operand in enumerate(op.operands):
            op.operands[index] = same.get(operand, operand)
        if op.signature.facts.constant:
            same[op.results[0]] = assembly.declare(op.signature, op.operands)
        elif name in (BUILT_IN, PUSHED):
            if op.signature not in self.loaded:
                self.loaded[op.signature] = (
                    self.built_in(op) if name == BUILT_IN else self.pushed(op)
                )
            same[op.results[0]] = self.loaded[op.signature]
        elif name == BARRIER:
            settings = (WORKGROUP_SCOPE, WORKGROUP_SCOPE, ACQUIRE_RELEASE)
            op.operands = [assembly.integer(each) for each in settings]
            op.signature = assembly.signatures.get("spv.ControlBarrier", "", "", (INT,) * 3, ())
        assembly.note(op.signature)
        return not (op.signature.facts.constant or op.signature.name.startswith("lowering."))

    def built_in(self, op: Operation) -> Value:
        name, axis = op.signature.attribute("name"), op.signature.attribute("axis")
        if name == '"WorkgroupSize"':
            return self.assembly.integer(self.interface.workgroup_size[int(axis or 0)])
        if name not in self.variables:
            type = INT if axis is None else "vector<3xi32>"
            self.variables[name] = self.assembly.variable("Input", type, {"BuiltIn": name or ""})
        return self.load(self.variables[name], axis, "Input", INT)

    def pushed(self, op: Operation) -> Value:
        if PUSHED not in self.variables:
            members = [(each.type, each.offset) for each in self.interface.push_constants]
            block = self.assembly.block_type(members, "PushConstant")
            self.variables[PUSHED] = self.assembly.variable("PushConstant", block, {})
        member = op.signature.attribute("member")
        return self.load(self.variables[PUSHED], member, "PushConstant", op.results[0].type)

    def load(self, address: Value, index: str | None, storage: str, type: str) -> Value:
        if index is not None:
            operands = [address, self.assembly.integer(int(index))]
            address = self.emit("spv.AccessChain", "", operands, f"!spv.Pointer<{storage}, {type}>")
        return self.emit("spv.Load", "", [address], type)

    def emit(self, name: str, properties: str, operands: list[Value], type: str) -> Value:
        self.prologue.append(self.assembly.make(name, properties, "", operands, [type]))
        return self.prologue[-1].results[0]

    def variable_for(self, chain: Operation) -> Value:
        """A buffer becomes an array of whatever is accessed in it, which must be one type."""
        array, buffer = chain.operands[0].definer, _buffer_of(chain)
        if array is None or buffer is None:
            return chain.operands[0]
        element = type_parts(chain.results[0].type)[2]
        stated = array.signature.attribute("element") or ""
        key = buffer.signature if buffer.signature.attribute("global") else buffer
        if self.elements.setdefault(key, stated) != stated:
            message = f"Vulkan cannot use one buffer as both {self.elements[key]} and {stated}"
            raise self.assembly.error(chain, message)
        if key not in self.variables:
            self.variables[key] = self.new_variable(buffer, element, element_size(stated) or 1)
        return self.variables[key]

    def new_variable(self, buffer: Operation, element: str, stated_size: int) -> Value:
        assembly, signature, storage = (
            self.assembly,
            buffer.signature,
            storage_of(buffer.results[0]),
        )
        if storage != "StorageBuffer":
            count = max(1, int(signature.attribute("bytes") or 0) // stated_size)
            type = f"!spv.Array<{element}, {count} : i32>"
            if storage == "Function":
                pointer = f"!spv.Pointer<Function, {type}>"
                return self.emit("spv.Variable", with_literals(['"Function"']), [], pointer)
            return assembly.variable(storage, type, {}, buffer.operands)
        decorations = {"Binding": signature.attribute("binding") or "", "DescriptorSet": "0"}
        if len(self.interface.buffers) > 1:
            decorations["Aliased"] = ""  # A caller may pass one memref twice.
        if self.has_barrier and buffer in self.written:
            decorations["Coherent"] = ""  # Or else the barrier would not order it.
        array = f"!spv.RuntimeArray<{element}, {{ArrayStride = {element_size(element)}}}>"
        return assembly.variable(storage, assembly.block_type([(array, 0)], storage), decorations)


def _buffer_of(chain: Operation | None) -> Operation | None:
    array = chain.operands[0].definer if chain and chain.operands else None
    buffer = array.operands[0].definer if array and array.operands else None
    return buffer if buffer and buffer.signature.name == BUFFER else None
