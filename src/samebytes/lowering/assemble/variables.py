"""The variable of each buffer that a kernel uses, and the bindings that its host must add."""

from dataclasses import replace
from typing import final

from samebytes.ir import attributes, syntax
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element_size
from samebytes.lowering.assemble.assembly import Assembly
from samebytes.lowering.assemble.buffer_decorations import BufferUse
from samebytes.lowering.emit.strided_views import element_of, identity, storage_of
from samebytes.lowering.rules.gpu.printing import LOG
from samebytes.lowering.target.interface import Global, Interface
from samebytes.lowering.target.value_types import NATIVE_BFLOAT
from samebytes.spirv.dialect import type_parts, with_literals


@final
class Variables:
    """`own` are the ops of those that belong to the function."""

    def __init__(self, function: Operation, interface: Interface, assembly: Assembly) -> None:
        self.all: dict[object, Value] = {}
        self.own: list[Operation] = []
        self.use = BufferUse(function, {b.argument for b in interface.buffers if b.no_alias})
        self._interface = interface
        self._assembly = assembly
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
        key, element = identity(buffer), type_parts(chain.results[0].type)[2]
        if key not in self.all:
            is_storage = storage_of(buffer.results[0]) == "StorageBuffer"
            self.all[key] = (
                self._bound(buffer, element) if is_storage else self._sized(buffer, chain, element)
            )
        return self.all[key]

    def _sized(self, buffer: Operation, chain: Operation, element: str) -> Value:
        storage, size = storage_of(buffer.results[0]), element_size(element_of(chain)) or 1
        count = -(-attributes.integer(buffer.signature, "bytes") // size)
        type = f"!spv.Array<{element}, {count} : i32>"
        if any(each.type != type for each in buffer.operands):
            raise self._assembly.context.error(chain, "a table of constants has only one type")
        if storage != "Function":
            return self._assembly.variable(storage, type, {}, buffer.operands)
        literals, pointer = with_literals(['"Function"']), f"!spv.Pointer<Function, {type}>"
        self.own.append(self._assembly.make("spv.Variable", literals, [], pointer))
        return self.own[-1].results[0]

    def _bound(self, buffer: Operation, element: str) -> Value:
        signature, assembly = buffer.signature, self._assembly
        decorations = dict.fromkeys(self.use.decorations(buffer), "")
        if assembly.has_vulkan_model:  # There each access says so itself.
            decorations.pop("Coherent", None)
        if (argument := attributes.number_in(signature.attribute("argument"))) is None:
            decorations |= {"Binding": str(self._add_binding(buffer)), "DescriptorSet": "0"}
        else:
            binding, group = [signature.attribute(key) or "" for key in ("binding", "set")]
            decorations |= {"Binding": binding, "DescriptorSet": group}
            self._written.update([argument] * self.use.is_written(buffer))
        stride = 2 if element == NATIVE_BFLOAT else element_size(element)
        array = f"!spv.RuntimeArray<{element}, {{ArrayStride = {stride}}}>"
        block = assembly.block_type([(array, 0)], "StorageBuffer")
        return assembly.variable("StorageBuffer", block, decorations)

    def _add_binding(self, buffer: Operation) -> int:
        stated, binding = buffer.signature.entries(), self._free
        self._free += 1
        if LOG in buffer.signature.properties:
            self._log = binding
        else:
            name = syntax.unquoted_bytes(stated["name"]).decode(errors="replace")
            self._globals.append(
                Global(binding, name, stated["type"], stated["initial"].strip('"'))
            )
        return binding
