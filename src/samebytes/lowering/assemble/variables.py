"""The variable of each buffer that a kernel uses, and the bindings that its host must add."""

from dataclasses import replace
from typing import final

from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element_size
from samebytes.lowering.assemble.assembly import Assembly
from samebytes.lowering.assemble.buffer_decorations import BufferUse
from samebytes.lowering.emit.buffers import (
    argument_of,
    bound_global,
    bytes_of,
    element_of,
    identity,
    is_the_log,
    storage_of,
)
from samebytes.lowering.target.interface import Global, Interface
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.spv_types import FUNCTION, NATIVE_BFLOAT, STORAGE_BUFFER


@final
class Variables:
    """`own` are the ops of those that belong to the function."""

    def __init__(self, function: Operation, interface: Interface, assembly: Assembly) -> None:
        self.all: dict[object, Value] = {}
        self.own: list[Operation] = []
        self.use = BufferUse(function, {b.argument for b in interface.buffers if b.no_alias})
        self._interface = interface
        self._assembly = assembly
        self._bindings = {each.argument: each for each in interface.buffers}
        self._written: set[int] = set()
        self._globals: list[Global] = []
        self._log: int | None = None
        self._free = max(
            [each.binding + 1 for each in interface.buffers if not each.set], default=0
        )

    def described(self) -> Interface:
        buffers = [
            replace(b, is_written=b.argument in self._written) for b in self._interface.buffers
        ]
        return replace(
            self._interface, buffers=buffers, globals=self._globals, log_binding=self._log
        )

    def of(self, buffer: Operation, chain: Operation) -> Value:
        """A buffer becomes an array of whatever is accessed in it, which is one type by now."""
        key, element = identity(buffer), spv_types.pointee(chain.results[0].type)
        if key not in self.all:
            is_storage = storage_of(buffer.results[0]) == STORAGE_BUFFER
            self.all[key] = (
                self._bound(buffer, element) if is_storage else self._sized(buffer, chain, element)
            )
        return self.all[key]

    def _sized(self, buffer: Operation, chain: Operation, element: str) -> Value:
        storage, size = storage_of(buffer.results[0]), element_size(element_of(chain)) or 1
        count = -(-bytes_of(buffer) // size)
        type = spv_types.array(element, count)
        if any(each.type != type for each in buffer.operands):
            raise self._assembly.context.error(chain, "a table of constants has only one type")
        if storage != FUNCTION:
            return self._assembly.variable(storage, type, {}, buffer.operands)
        literals, pointer = spv_ops.literals(FUNCTION), spv_types.pointer(FUNCTION, type)
        self.own.append(self._assembly.make("spv.Variable", literals, [], pointer))
        return self.own[-1].results[0]

    def _bound(self, buffer: Operation, element: str) -> Value:
        assembly, argument = self._assembly, argument_of(buffer)
        decorations = dict.fromkeys(self.use.decorations(buffer), "")
        if assembly.has_vulkan_model:  # There each access says so itself.
            decorations.pop("Coherent", None)
        if argument is None:
            binding, group = self._add_binding(buffer), 0
        else:
            binding, group = self._bindings[argument].binding, self._bindings[argument].set
            if self.use.is_written(buffer):
                self._written.add(argument)
        decorations |= {"Binding": str(binding), "DescriptorSet": str(group)}
        stride = 2 if element == NATIVE_BFLOAT else element_size(element) or 1
        array = spv_types.runtime_array(element, stride)
        block = assembly.block_type([(array, 0)], STORAGE_BUFFER)
        return assembly.variable(STORAGE_BUFFER, block, decorations)

    def _add_binding(self, buffer: Operation) -> int:
        binding = self._free
        self._free += 1
        if is_the_log(buffer):
            self._log = binding
        else:
            self._globals.append(bound_global(buffer, binding))
        return binding
