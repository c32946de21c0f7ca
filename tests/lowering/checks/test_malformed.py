"""A generic file has met no verifier but ours. It compiles to a valid shader, or is refused."""

import os
import random
import re
from functools import cache

import pytest

from samebytes import InputError
from samebytes.lowering.rules.op_table import TABLE
from tests.lowering import test_compiler
from tests.lowering.checks import test_versions
from tests.lowering.rules import test_vectors
from tests.lowering.samples import newer_kernels
from tests.support import lowering, tools
from tests.support.examples import EXAMPLES

SEEDS = int(os.environ.get("SAMEBYTES_SEEDS", "40"))
TYPES = "i1 i32 i64 f32 index vector<2xi64> vector<4xf32> memref<8xi64> memref<?x?xf32> !my.t"
VALUES = ["-1", "0", "7", '"a"', "[]", "[[9]]", "array<i64>", "array<i64: 1, 2, 3>", "unit", "@m"]


@cache
def kernels():
    start = f"""%i = gpu.block_id x  %c0 = index.constant 0  %c1 = index.constant 1
        %c2 = index.constant 2  %x = memref.load %m0[%c0, %i] : {test_compiler.GRID}"""
    arguments = f"%m0: {test_compiler.GRID}, %m1: memref<8xi64>"
    end = "memref.store %r, %m1[%i] : memref<8xi64>"
    texts = [
        lowering.kernel(arguments, f"{start} {body} {end}", test_compiler.HELPERS * ("@" in body))
        for body in test_compiler.BODIES.values()
    ]
    texts += [each.path.read_text() for each in EXAMPLES]
    texts.append(test_versions.module(test_versions.body(22)))
    texts += [*newer_kernels(), *test_vectors.kernels()]
    flags = ["--mlir-print-op-generic", "--mlir-print-local-scope"]
    return [tools.mlir_opt(each, *flags) for each in texts]


def mutated(text, rng):
    """One change, made so that the types of values still agree with their uses where it can be."""

    def replace(pattern, new):
        matches = list(re.finditer(pattern, text))
        match = rng.choice(matches) if matches else None
        return text[: match.start()] + match.expand(new) + text[match.end() :] if match else text

    types = re.findall(r"\b(?:memref<[^<>]*>|vector<\w+>|index|[if]\d+)", text)
    return rng.choice(
        [
            lambda: replace(r'"\w+\.\w+"(?=\()', f'"{rng.choice(list(TABLE))}"'),
            lambda: text.replace(rng.choice(types), rng.choice(TYPES.split())),
            lambda: replace(r"(?m)^.*\n", ""),
            lambda: replace(r"(?m)^ *\".*\n", r"\g<0>\g<0>"),
            lambda: replace(r" <\{.*}>", ""),
            lambda: replace(
                r"(\w+) = (array<.*?>|[^,<}[]+|\[.*?]+)", rf"\1 = {rng.choice(VALUES)}"
            ),
            lambda: replace(r"(?<=[ <[d])\d+\b", rng.choice(VALUES[:3])),
            lambda: replace(r", \d+\b", ""),
            lambda: replace(r"\(%\w+(?:, )?(.*: \()(?:\w+<[^()]*?>+|\w+)(?:, )?", r"(\1"),
            lambda: replace(r"\((%\w+)(.*: \()(\w+<[^()]*?>+|\w+)", r"(\1, \1\2\3, \3"),
            lambda: replace(r"(?m)(?<=-> )\S+$", rng.choice(TYPES.split())),
            lambda: replace(r"\(\{\n", rng.choice(["({}, {\n", "({^bb9:}, {\n"])),
            lambda: replace(r"(?s)(\(\{|, \{)\n((?!\(\{).)*?\n *}", r"\1}"),
            lambda: replace(r"(?m)^( *\^bb0\()(.*)", r"\1%extra: i32, \2"),
        ]
    )()


def check(text):
    try:
        lowering.compiled(
            text, features=[*lowering.ALL_TYPES, "cooperative-matrix"], workgroup_size=[1, 1, 1]
        )
    except InputError:
        return False
    return True


@pytest.mark.parametrize("number", range(10))
def test_a_mutant_is_valid_or_refused(number):
    rng = random.Random(number)
    accepted = [check(mutated(rng.choice(kernels()), rng)) for _ in range(SEEDS)]
    assert any(accepted)
    assert not all(accepted)


def test_a_loop_with_too_few_regions_is_refused_before_it_is_analysed():
    body = """%s = memref.alloc() : memref<f32, 3>
        affine.for %k = 0 to 4 { memref.store %x, %s[] : memref<f32, 3>  gpu.barrier }"""
    text = tools.generic(lowering.kernel("%x: f32", body)).replace("affine.for", "scf.while")
    with pytest.raises(InputError, match="wrong number of regions"):
        lowering.compiled(text)


def test_an_arm_that_gives_no_value_is_an_error_and_no_traceback():
    body = """%r = scf.if %p -> f32 { gpu.barrier  scf.yield %x : f32 } else { scf.yield %x : f32 }
        memref.store %r, %m[] : memref<f32>"""
    text = tools.generic(lowering.kernel("%p: i1, %x: f32, %m: memref<f32>", body))
    result = tools.samebytes("compile", "-", input=re.sub(r"\}, \{\n.*\n", "}, {\n", text))
    assert result.returncode == 2
    assert re.match(r"<stdin>:\d+:\d+: error: .*scf.if", result.stderr)
