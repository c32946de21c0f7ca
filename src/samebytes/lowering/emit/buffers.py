"""The requests for memory.

`lowering.buffer` is some memory, and `lowering.array` that memory as elements of one type. The
storage class and the element are in the types of their results. Where control flow chooses an
array, it has no buffer yet.
"""

from typing import Final, TypeAlias

from samebytes.ir import attributes, syntax
from samebytes.ir.core import Operation, Value
from samebytes.ir.types import element_size
from samebytes.legalize import Builder, DeclinedError
from samebytes.lowering.target.interface import Binding, Global
from samebytes.lowering.target.memref_types import least_bytes, ranked_memref
from samebytes.lowering.target.value_types import array_type, held_by
from samebytes.spirv import spv_types
from samebytes.spirv.spv_types import FUNCTION, STORAGE_BUFFER

BUFFER: Final = "lowering.buffer"
ARRAY: Final = "lowering.array"
UNDECIDED: Final = spv_types.GENERIC  # The storage class of an array that control flow chooses.

# What a buffer stands for, unless it is a new allocation: the entries of its properties.
Origin: TypeAlias = dict[str, str]

_LOG: Final = '"log"'
_MOST_PRIVATE_BYTES: Final = 1 << 24


def of_argument(binding: Binding) -> Origin:
    return {"argument": str(binding.argument)}


def of_global(key: str) -> Origin:
    """All buffers with the same `key`, which is any attribute, and the same size are one."""
    return {"global": key}


def of_bound_global(key: str, quoted_name: str, type: str, initial: str) -> Origin:
    """One that the host binds, and fills with the hexadecimal bytes `initial`."""
    return {"global": key, "name": quoted_name, "type": type, "initial": f'"{initial}"'}


def of_the_log() -> Origin:
    return of_global(_LOG)


def new_buffer(
    builder: Builder,
    type: str,
    storage: str,
    origin: Origin | None = None,
    contents: Value | None = None,
) -> Value:
    """The array of a buffer that holds a memref of that type."""
    size = ranked_memref(type).size() or 0
    if storage != STORAGE_BUFFER and not size:
        raise DeclinedError(f"it needs a static, row-major memref that is not empty, unlike {type}")
    if least_bytes(type) >> 32:
        raise DeclinedError(f"a 32-bit index cannot address {type}")
    if storage == FUNCTION and size > _MOST_PRIVATE_BYTES:
        raise DeclinedError(f"no device gives a thread {size:,} bytes of its own")
    entries = syntax.dictionary({"bytes": str(size), **(origin or {})})
    buffer = builder.value(BUFFER, [contents] if contents else [], f"!{BUFFER}<{storage}>", entries)
    return array_of(builder, buffer, type)


def array_of(builder: Builder, buffer: Value, type: str) -> Value:
    """As the elements of a memref of that type."""
    element = ranked_memref(type).element
    if element_size(element) is None:
        raise DeclinedError(f"Vulkan has no type for {element}")
    return builder.value(ARRAY, [buffer], array_type(element))


def identity(buffer: Operation) -> object:
    """Equal for those that are one."""
    return buffer if buffer.signature.attribute("global") is None else buffer.signature


def bytes_of(buffer: Operation) -> int:
    return attributes.integer(buffer.signature, "bytes")


def argument_of(buffer: Operation) -> int | None:
    return attributes.number_in(buffer.signature.attribute("argument"))


def is_the_log(buffer: Operation) -> bool:
    return buffer.signature.attribute("global") == _LOG


def bound_global(buffer: Operation, binding: int) -> Global:
    entries = buffer.signature.entries()
    name = syntax.unquoted_bytes(entries["name"]).decode(errors="replace")
    return Global(binding, name, entries["type"], entries["initial"].strip('"'))


def storage_of(buffer: Value) -> str:
    return held_by(buffer.type)


def storage_of_array(array: Value) -> str:
    if array.definer is None or array.definer.signature.name != ARRAY:
        return UNDECIDED
    return storage_of(array.definer.operands[0])


def buffer_of(chain: Operation | None) -> Operation | None:
    """The one that an access chain points into."""
    array = chain.operands[0].definer if chain and chain.operands else None
    buffer = array.operands[0].definer if array and array.operands else None
    return buffer if buffer and buffer.signature.name == BUFFER else None


def element_of(chain: Operation) -> str:
    """Of the array that an access chain points into, as the input states it: it may be `index`."""
    return held_by(chain.operands[0].type)
