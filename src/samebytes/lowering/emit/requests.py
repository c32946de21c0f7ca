"""What a rule asks for where it needs something outside its op. `assemble` answers each.

A request is an op of the dialect `lowering`. Those for memory are in `buffers`.
"""

from typing import Final

from samebytes.ir import attributes, syntax
from samebytes.ir.core import Value
from samebytes.ir.signature import Signature
from samebytes.legalize import Builder
from samebytes.lowering.target.interface import Message
from samebytes.lowering.target.value_types import INT
from samebytes.spirv.dialect import items_of, listed

BUILT_IN: Final = "lowering.built_in"
PUSHED: Final = "lowering.pushed"
MESSAGE: Final = "lowering.message"
ROUNDS_TO_EVEN: Final = "lowering.rounds_to_even"
NEEDS_SUBGROUPS: Final = "lowering.needs_subgroups"

# These have no properties.
BARRIER: Final = "lowering.barrier"
SHARED_BARRIER: Final = "lowering.shared_barrier"  # One of ours, which orders no buffer.
STOP: Final = "lowering.stop"  # The thread should go no further.


def is_request(name: str) -> bool:
    return name.startswith("lowering.")


def built_in(builder: Builder, name: str, axis: int | None = None) -> Value:
    entries = f'name = "{name}"' if axis is None else f'axis = {axis}, name = "{name}"'
    return builder.value(BUILT_IN, [], INT, f"{{{entries}}}")


def built_in_name(signature: Signature) -> str:
    """Empty unless it asks for one."""
    return (signature.attribute("name") or "").strip('"') if signature.name == BUILT_IN else ""


def built_in_axis(signature: Signature) -> int | None:
    return attributes.number_in(signature.attribute("axis"))


def pushed(builder: Builder, member: int, type: str) -> Value:
    """One of the interface's push constants."""
    return builder.value(PUSHED, [], type, f"{{member = {member}}}")


def pushed_member(signature: Signature) -> int:
    return attributes.integer(signature, "member")


def message_number(builder: Builder, quoted_text: str, types: list[str]) -> Value:
    """Its place among the interface's messages, from 1."""
    return builder.value(MESSAGE, [], INT, f"{{text = {quoted_text}, types = {listed(types)}}}")


def message_of(signature: Signature) -> Message:
    text = syntax.unquoted_bytes(signature.attribute("text") or "").decode(errors="replace")
    return Message(text, items_of(signature, "types"))


def round_to_even(builder: Builder, bits: int, is_stated: bool) -> None:
    """That mode, for all floats of that width. Unless it `is_stated`, it is only MLIR's default."""
    entries = f"stated, width = {bits}" if is_stated else f"width = {bits}"
    builder.op(ROUNDS_TO_EVEN, properties=f"{{{entries}}}")


def rounded_width(signature: Signature) -> int:
    return attributes.integer(signature, "width")


def is_rounding_stated(signature: Signature) -> bool:
    return signature.attribute("stated") is not None


def need_subgroups(builder: Builder, least_size: int) -> None:
    builder.op(NEEDS_SUBGROUPS, properties=f"{{size = {least_size}}}")


def needed_subgroup_size(signature: Signature) -> int:
    return attributes.integer(signature, "size")
