"""Respelling builtin attributes. Types, and what stands in a dialect's brackets, stay as they are.

A number is read into its bits, and spelled again from those.
"""

import math
import re
import struct

from tests.support import generic_form

_TYPE = r"[su]?i[1-9]\d*|index|bf16|f16|f32|f64"
_SCALAR = re.compile(rf"(-?\d[\w.+-]*|true|false)(?: : ({_TYPE}))?")
_DENSE = re.compile(rf"dense<([^>]+)> : ((?:tensor|vector)<((?:[1-9]\d*x)*)({_TYPE})(?:, .*)?>)")
_ARRAY = re.compile(r"array<(i8|i16|i32|i64|f32|f64): (.*)>")
_AFFINE = re.compile(r"(affine_(?:map|set)<)(\([^)]*\)(?:\[[^]]*\])?)(.*)")
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")

_FLOAT_CODES = {"bf16": "<f", "f16": "<e", "f32": "<f", "f64": "<d"}
_MOST_ELEMENTS = 512


def respell_literals(module, generator):
    speller = _Speller(generator)
    for op in module.walk():
        for entries in (op.properties, op.attributes):
            for key, text in entries.items():
                if generator.random() < 0.5:
                    entries[key] = speller.attribute(text)


def _width(type):
    return 64 if type == "index" else int(re.search(r"\d+", type)[0])


def _bits(literal, type):
    if literal in ("true", "false"):
        return int(literal == "true")
    if "." not in literal:
        return int(literal, 16 if "x" in literal else 10) % (1 << _width(type))
    bits = int.from_bytes(struct.pack(_FLOAT_CODES[type], float(literal)), "little")
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 if type == "bf16" else bits


def _float(bits, type):
    data = bits.to_bytes(_width(type) // 8, "little")
    return struct.unpack(_FLOAT_CODES[type], b"\0\0" + data if type == "bf16" else data)[0]


def _nested(items, shape):
    if not shape:
        return items[0]
    step = len(items) // shape[0]
    rows = [_nested(items[n : n + step], shape[1:]) for n in range(0, len(items), step)]
    return f"[{', '.join(rows)}]"


class _Speller:
    def __init__(self, generator):
        self.random = generator

    def attribute(self, text):
        if text.startswith("["):
            return f"[{', '.join(map(self.attribute, generic_form.elements(text)))}]"
        if text.startswith("{"):
            entries = generic_form.entries(text)
            items = [f"{key} = {self.attribute(each)}" if each else key for key, each in entries]
            return "{" + ", ".join(self.random.sample(items, len(items))) + "}"
        kinds = {_SCALAR: self.scalar, _DENSE: self.dense, _ARRAY: self.array, _AFFINE: self.affine}
        for pattern, respell in kinds.items():
            if match := pattern.fullmatch(text):
                return respell(*match.groups())
        return text

    def number(self, bits, type):
        width = _width(type)
        if type == "i1":
            return self.random.choice([str(bits), ["false", "true"][bits]])
        if type in _FLOAT_CODES:
            value = _float(bits, type)
            digits = [16, 20] if type == "f64" else [8, 11, 16]
            decimal = f"{value:.{self.random.choice(digits)}{self.random.choice('eE')}}"
            decimals = [decimal, repr(value)] * math.isfinite(value)
            return self.random.choice([f"0x{bits:X}", *(each for each in decimals if "." in each)])
        signed = bits - (bits >> (width - 1) << width)
        if signed < 0 and type.startswith(("si", "index")):
            return str(signed)
        return self.random.choice([str(bits), hex(bits), str(bits if type[0] == "u" else signed)])

    def scalar(self, literal, type):
        type = type or ("i1" if literal.isalpha() else "f64" if "." in literal else "i64")
        text = self.number(_bits(literal, type), type)
        is_implied = type == "i64" or (type == "f64" and "." in text)
        is_bare = text.isalpha() or (is_implied and self.random.random() < 0.5)
        return text if is_bare else f"{text} : {type}"

    def array(self, type, literals):
        items = [self.number(_bits(each, type), type) for each in literals.split(", ")]
        return f"array<{type}: {', '.join(items)}>"

    def dense(self, literals, whole_type, dimensions, type):
        shape = [int(each) for each in dimensions.split("x")[:-1]]
        count, size = math.prod(shape), _width(type) // 8
        has_bytes = _width(type) in (8, 16, 32, 64)
        if not literals.startswith('"'):
            elements = [_bits(each, type) for each in re.findall(r"[\w.+-]+", literals)]
        elif has_bytes:
            data = bytes.fromhex(literals[3:-1])
            chunks = [data[n : n + size] for n in range(0, len(data), size)]
            elements = [int.from_bytes(each, "little") for each in chunks]
        else:
            return f"dense<{literals}> : {whole_type}"
        choices = [self.number(elements[0], type)] if len(set(elements)) == 1 else []
        if count <= _MOST_ELEMENTS or len(elements) == count:
            elements *= count // len(elements)
            choices.append(_nested([self.number(each, type) for each in elements], shape))
        if has_bytes:
            data = b"".join(each.to_bytes(size, "little") for each in elements)
            choices.append(f'"0x{data.hex().upper()}"')
        return f"dense<{self.random.choice(choices)}> : {whole_type}"

    def affine(self, opening, head, body):
        """The new names include the usual ones, in other places."""
        old = _IDENTIFIER.findall(head)
        pool = [f"{letter}{number}" for letter in ("d", "s", "i_") for number in range(len(old))]
        new = dict(zip(old, self.random.sample(pool, len(old)), strict=True))
        return opening + _IDENTIFIER.sub(lambda name: new.get(name[0], name[0]), head + body)
