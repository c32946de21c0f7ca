"""Typed views of attributes, in the spelling of any MLIR from 15 on.

What differs between versions is known here, in `atomics`, `launch` and `types`, and nowhere else.
Nothing is guessed: any other spelling raises `SpellingError`.
"""

import re
from contextlib import suppress

from samebytes.hints import Final
from samebytes.ir import syntax
from samebytes.ir.affine import AffineMap, parse_map
from samebytes.ir.core import Operation, Value
from samebytes.ir.signature import Signature, Signatures
from samebytes.patterns import lazy_pattern

INTEGER_PREDICATES: Final = "eq ne slt sle sgt sge ult ule ugt uge".split()
FLOAT_PREDICATES: Final = (
    "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split()
)
_ROUNDING_MODES: Final = "to_nearest_even downward upward toward_zero to_nearest_away".split()

# Ops that have only changed their names, to the names that they had.
FORMER_OP_NAMES: Final = {
    "arith.maximumf": "arith.maxf",
    "arith.minimumf": "arith.minf",
    "math.absf": "math.abs",
}

_FORMER_KEYS: Final = {
    "operandSegmentSizes": "operand_segment_sizes",
    "static_position": "position",
    "permutation": "transp",
    "opType": "operation",
    "lowerBoundMap": "lower_bound",
    "upperBoundMap": "upper_bound",
    "known_block_size": "gpu.known_block_size",
    "known_grid_size": "gpu.known_grid_size",
    "spirv.entry_point_abi": "spv.entry_point_abi",
    "spirv.interface_var_abi": "spv.interface_var_abi",
    "spirv.target_env": "spv.target_env",
}

_SEGMENTS: Final = "operandSegmentSizes"
_DYNAMIC: Final = -(1 << 63)
_INTEGER: Final = lazy_pattern(r"(-?\d{1,20})(?: : (?:i\d+|index))?")
_ARRAY: Final = lazy_pattern(r"array<i\d+(?:: (.*))?>")
_DENSE: Final = lazy_pattern(r"dense<(.*)> : (?:vector|tensor)<(\d{1,6})xi(\d{1,3})>")


class SpellingError(ValueError):
    """An attribute or a layout is missing, or is not spelled as any MLIR that we know spells it."""


def spellings(key: str) -> list[str]:
    """`key`, and what it used to be called."""
    return [key, _FORMER_KEYS[key]] if key in _FORMER_KEYS else [key]


def attribute(signature: Signature, key: str) -> str | None:
    """Under its present name, or a former one."""
    text = signature.attribute(key)
    return signature.attribute(_FORMER_KEYS[key]) if text is None and key in _FORMER_KEYS else text


def has_properties(signature: Signature) -> bool:
    """MLIR has had them since 17."""
    return bool(signature.properties)


def misspelled(key: str, text: str | None) -> SpellingError:
    if text is None:
        return SpellingError(f"it has no {key}")
    return SpellingError(f"its {key} is spelled in no way that samebytes knows: {text[:200]}")


def number_in(text: str | None) -> int | None:
    """The number in `4 : i64`."""
    match = _INTEGER.fullmatch(text or "")
    return int(match[1]) if match else None


def constant_of(value: Value) -> int | None:
    """Of an integer constant."""
    definer = value.definer
    is_constant = definer is not None and definer.signature.facts.constant
    return number_in(definer.signature.attribute("value")) if definer and is_constant else None


def alignment_in(text: str | None) -> int | None:
    """1 where none is stated, and None for what is no alignment."""
    number = 1 if text is None else number_in(text)
    return None if number is None or number < 0 or number & (number - 1) else max(1, number)


def parse_integer(key: str, text: str | None) -> int:
    if (number := number_in(text)) is None:
        raise misspelled(key, text)
    return number


def parse_integers(key: str, text: str | None) -> list[int]:
    """From `array<i32: 1, 2>`, `[1, 2]` or `dense<[1, 2]> : vector<2xi32>`."""
    if array := _ARRAY.fullmatch(text or ""):
        items = syntax.split_list(f"[{array[1] or ''}]")
    elif dense := _DENSE.fullmatch(text or ""):
        elements, count, width = (
            dense[1].replace("true", "1").replace("false", "0"),
            int(dense[2]),
            int(dense[3]),
        )
        if (
            re.fullmatch(r'"0x(?:[0-9A-F]{2})+"', elements)
            and 4 * (len(elements) - 4) == count * width
        ):
            data, size = bytes.fromhex(elements[3:-1]), width // 8
            if size and width % 8 == 0:
                return [
                    int.from_bytes(data[n : n + size], "little", signed=True)
                    for n in range(0, len(data), size)
                ]
        items = syntax.split_list(elements) if elements.startswith("[") else [elements] * count
    elif text and text.startswith("["):
        items = syntax.split_list(text)
    else:
        raise misspelled(key, text)
    return [parse_integer(key, each) for each in items]


def integer(signature: Signature, key: str) -> int:
    return parse_integer(key, attribute(signature, key))


def integers(signature: Signature, key: str) -> list[int]:
    return parse_integers(key, attribute(signature, key))


def operand_segments(op: Operation) -> list[int]:
    """The size of each group of operands. An op that states none that we can read has one."""
    if attribute(op.signature, _SEGMENTS) is not None:
        with suppress(SpellingError):
            return integers(op.signature, _SEGMENTS)
    return [len(op.operands)]


def set_operand_segments(op: Operation, sizes: list[int], signatures: Signatures) -> None:
    set_integers(op, _SEGMENTS, sizes, signatures)


def set_integers(op: Operation, key: str, numbers: list[int], signatures: Signatures) -> None:
    """As many as it has, in the spelling that it has."""
    listed = ", ".join([str(each) for each in numbers])
    for spelled in spellings(key) if numbers else []:
        if (stated := op.signature.attribute(spelled)) is not None:
            text = f"[{listed}]"
            if stated.startswith("array<"):
                text = f"{stated.partition(':')[0]}: {listed}>"
            elif stated.startswith("dense<"):
                elements = str(numbers[0]) if min(numbers) == max(numbers) else text
                text = f"dense<{elements}> : {stated.rpartition(' : ')[2]}"
            op.signature = signatures.with_attribute(op.signature, spelled, text)


def static_or_dynamic(signature: Signature, key: str) -> list[int | None]:
    """None stands for an operand. MLIR 15, whose lists are plain, marks a dynamic size with -1."""
    text = attribute(signature, key)
    dynamic = -1 if key == "static_sizes" and (text or "").startswith("[") else _DYNAMIC
    return [None if each == dynamic else each for each in parse_integers(key, text)]


def reassociation(signature: Signature) -> list[list[int]]:
    text = signature.attribute("reassociation")
    if not text or not text.startswith("["):
        raise misspelled("reassociation", text)
    return [parse_integers("reassociation", each) for each in syntax.split_list(text)]


def affine_map(signature: Signature, key: str) -> AffineMap:
    text = attribute(signature, key)
    try:
        return parse_map(text or "")
    except ValueError:
        raise misspelled(key, text) from None


def affine_maps(signature: Signature, key: str) -> list[AffineMap]:
    text = signature.attribute(key)
    try:
        return [parse_map(each) for each in syntax.split_list(text or "[]")]
    except ValueError:
        raise misspelled(key, text) from None


def _numbered(signature: Signature, key: str, names: list[str]) -> str:
    number = integer(signature, key)
    if not 0 <= number < len(names):
        raise misspelled(key, str(number))
    return names[number]


def _named(signature: Signature, key: str, dialect: str, mnemonic: str) -> str:
    """The `x` of `#gpu<dim x>` or `#gpu.dim<x>`."""
    text = attribute(signature, key)
    match = re.fullmatch(rf"#{dialect}(?:\.{mnemonic}<|<{mnemonic} )([\w, ]+)>", text or "")
    if match is None:
        raise misspelled(key, text)
    return match[1]


def predicate(signature: Signature) -> str:
    """Such as `slt`."""
    if signature.name != "index.cmp":
        is_real = signature.name == "arith.cmpf"
        return _numbered(
            signature, "predicate", FLOAT_PREDICATES if is_real else INTEGER_PREDICATES
        )
    name = _named(signature, "pred", "index", "cmp_predicate")
    if name not in INTEGER_PREDICATES:
        raise misspelled("pred", name)
    return name


def rounding_mode(signature: Signature) -> str:
    """Such as `to_nearest_even`, or "" if none is stated."""
    is_stated = signature.attribute("roundingmode") is not None
    return _numbered(signature, "roundingmode", _ROUNDING_MODES) if is_stated else ""


def allows(signature: Signature, *flags: str) -> bool:
    """Whether its `fastmath` has all of `flags`."""
    if signature.attribute("fastmath") is None:
        return False
    stated = _named(signature, "fastmath", "arith", "fastmath").replace(",", " ").split()
    return "fast" in stated or all(each in stated for each in flags)


def axis(signature: Signature) -> int:
    name = _named(signature, "dimension", "gpu", "dim")
    if name not in ("x", "y", "z"):
        raise misspelled("dimension", name)
    return "xyz".index(name)


def shuffle_mode(signature: Signature) -> str:
    mode = _named(signature, "mode", "gpu", "shuffle_mode")
    if mode not in ("xor", "up", "down", "idx"):
        raise misspelled("mode", mode)
    return mode


def matrix_operation(signature: Signature) -> str:
    """Such as `addf` or `negatef`."""
    return _named(signature, "opType", "gpu", "mma_element_wise")


def combining_kind(signature: Signature) -> str:
    """Such as `add` or `maxnumf`."""
    if signature.name.startswith("gpu."):
        kind = _named(signature, "op", "gpu", "all_reduce_op")
    else:
        kind = _named(signature, "kind", "vector", "kind")
    if kind in ("min", "max", "minf", "maxf"):  # Up to MLIR 17, whose lowerings disagreed on them.
        raise SpellingError(f"'{kind}' does not say how it orders signs and NaN; use a newer MLIR")
    return kind


def is_for_the_workgroup(barrier: Signature) -> bool:
    stated = barrier.attribute("scope")
    return stated is None or _named(barrier, "scope", "gpu", "(?:barrier_)?scope") == "workgroup"
