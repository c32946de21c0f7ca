"""What the decoder, the encoder and the passes agree on about `spv` ops."""

from functools import lru_cache
from zlib import crc32

from samebytes.hints import Final
from samebytes.ir import syntax
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.shapes import split_vector
from samebytes.ir.signature import DISTINCT, Signature, Signatures
from samebytes.patterns import lazy_pattern

MAGIC: Final = 0x07230203

# The type of a result that has none in SPIR-V: a string, or a reference to a type or function.
ID_TYPE: Final = "!spv.id"

CALL: Final = "spv.FunctionCall"
PARAMETER: Final = "spv.FunctionParameter"
ACCESS_CHAINS: Final = ("spv.AccessChain", "spv.InBoundsAccessChain")

WHOLE: Final = -1  # In place of a member's index.

DEVICE_SCOPE: Final = 1
WORKGROUP_SCOPE: Final = 2
SUBGROUP_SCOPE: Final = 3
ACQUIRE_RELEASE: Final = 0x148  # Of buffers and of workgroup memory.

# A name, a line, or a name at a line.
LOCATION: Final = lazy_pattern(r'loc\(("[^"]*"(?!:))?\(?(?:("[^"]*"):(\d+):(\d+))?\)?\)')

_POINTER_TO_STRUCT: Final = lazy_pattern(r"Pointer<\w+, !spv\.Struct<distinct")
_HANDLES: Final = ("!spv.Image<", "!spv.Sampler", "!spv.SampledImage<")
_SETTABLE: Final = ("spv.SpecConstant", "spv.SpecConstantTrue", "spv.SpecConstantFalse")


def is_binary(data: bytes, name: str = "") -> bool:
    first_words = int.from_bytes(data[:4], "little"), int.from_bytes(data[:4], "big")
    return MAGIC in first_words or name.lower().endswith(".spv")


def shader_of(module: Module) -> Operation | None:
    """The `spv.module`, if that is all that `module` holds. Up to version 15, MLIR had an op of
    that name too, which states an addressing model."""
    regions = module.root.regions
    ops = regions[0].blocks[0].operations if regions and regions[0].blocks else []
    if len(ops) != 1 or ops[0].signature.name != "spv.module":
        return None
    return ops[0] if ops[0].signature.attribute("addressing_model") is None else None


def storage_class(type: str) -> str:
    """Of a pointer, and "" for any other type."""
    return (
        type[len("!spv.Pointer<") :].partition(",")[0] if type.startswith("!spv.Pointer<") else ""
    )


def is_handle(type: str) -> bool:
    """Whether it is an image or a sampler, which only the block that loads it may consume."""
    return type.startswith("!") and type.startswith(_HANDLES)


def is_interned(signature: Signature) -> bool:
    """Whether two such ops with the same operands are one constant."""
    return signature.facts.constant and signature.name not in _SETTABLE


def name_in(location: str) -> str:
    """In quotes, or ""."""
    match = LOCATION.fullmatch(location) if location else None
    return match[1] or "" if match else ""


def give_name(value: Value, name: str) -> None:
    """Unless it has one, or is a constant. A carried value bears its own, and any other its
    op's."""
    op = value.definer
    if not name or (op is not None and op.signature.facts.declares):
        return
    if op is None or op.regions:
        value.location = value.location or f"loc({name})"
    elif not name_in(op.location):
        op.location = f"loc({name}{op.location.removeprefix('loc')})"


def with_literals(literals: list[str]) -> str:
    """The properties of an instruction whose operands that are not ids are `literals`."""
    return f"{{literals = {listed(literals)}}}" if literals else ""


def listed(items: list[str]) -> str:
    return f"[{', '.join(items)}]"


def items_of(signature: Signature, key: str = "literals") -> list[str]:
    text = signature.attribute(key)
    return syntax.split_list(text) if text else []


@lru_cache(4096)
def type_parts(type: str) -> list[str]:
    """`["Array", "f32", "4 : i32", "{ArrayStride = 4}"]` for such an array. Nobody may change
    it."""
    if type.startswith("!spv."):
        name, bracket, rest = type.removeprefix("!spv.").partition("<")
        return [name, *syntax.split_list(bracket + rest)]
    if (vector := split_vector(type)) is not None:
        shape, element = vector
        return ["Vector", element, *map(str, shape)]
    if type.startswith(("i", "si")) and type != "i1":
        return ["Int", type.lstrip("si"), "1" if type[0] == "s" else "0"]
    if type.startswith("f"):
        return ["Float", type[1:]]
    return [{"i1": "Bool", "none": "Void"}.get(type, type)]


def type_text(parts: list[str]) -> str:
    """The inverse of `type_parts`. A type that MLIR has gets MLIR's spelling."""
    name, count = parts[0], len(parts)
    if count == 1:
        return {"Bool": "i1", "Void": "none"}.get(name, f"!spv.{name}")
    if name == "Int" and count == 3 and parts[1] != "1" and parts[2] in ("0", "1"):
        return ("si" if parts[2] == "1" else "i") + parts[1]
    if name == "Float" and count == 2 and parts[1] in ("16", "32", "64"):
        return f"f{parts[1]}"
    if name == "Vector" and count == 3 and parts[1].isalnum():
        return f"vector<{parts[2]}x{parts[1]}>"
    return f"!spv.{name}<{', '.join(parts[1:])}>"


def describe(definition: dict[str, str], signatures: Signatures) -> None:
    """Enter the properties of a `spv.define` among the `structures`. What a pointer leads to does
    not count, since that may be declared earlier or later."""
    text = definition["type"] + definition.get("members", "")
    inner = signatures.structures_of(DISTINCT.findall(_POINTER_TO_STRUCT.sub("", text)))
    digest = crc32((DISTINCT.sub("", text) + inner).encode())
    signatures.structures[DISTINCT.findall(definition["id"])[0]] = str(digest)


def is_spirv(signature: Signature) -> bool:
    return signature.name.startswith("spv.")
