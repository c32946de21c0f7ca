"""Generic text that no MLIR would accept gets a plan or a message, and never a traceback."""

import os
import random
import re

import pytest

from samebytes import InputError, Reader
from samebytes.planning import draw_plans, plan_kernels
from tests.passes.test_merge_shared_memory import KEEP_APART, SHARE, kernel, launch
from tests.planning.test_mlir_usage import BYTES, OPEN
from tests.support import tools

ROUNDS = int(os.environ.get("SAMEBYTES_SEEDS", "80")) * 6

EDITS = [
    (r"\(%[^()]*\)(?P<kept>( <\{.*\}>)?( \{.*\})? : )\([^()]*\)", r"()\g<kept>()"),
    (r"\(%\w+, (?P<kept>[^()]*\).* : \()(\w+|memref<[^<>]*>), ", r"(\g<kept>"),
    (r"%\w+ = (?P<kept>.* -> ).*", r"\g<kept>()"),
    (r'(?m)^ *(?P<kept>"\w+\.\w+".* -> )\(\)$', r"%extra = \g<kept>index"),
    (r"(?m)^ *\^bb0.*", ""),
    (r"(?m)^ *\"\w+\.\w+\".*\)$", ""),
    (r"(?s) \(\{((?!\(\{).)*?\}\)", ""),
    (r"(?s)\(\{((?!\(\{).)*?\}\)", "({})"),
    (r"(?s)\}, \{((?!\(\{).)*?\}\)", "})"),
    (r" <\{.*\}>", ""),
    (r"(?<== )[^,{}()]+(?=[,}])", ["-1 : i64", "9 : i64", '"s"', "[]", "unit", "@k", "array<i32>"]),
    (
        r"(?<== )(array|affine_map|memref)<[^{}=]*>(?=[,}])",
        ["array<i32: -1, 9>", "affine_map<() -> ()>", "f32"],
    ),
    (r"(?<=[<x])\d+(?=x)", ["0", "?", "9" * 18, "9" * 5000]),
    (
        r'"(?!builtin)\w+\.[\w.]+"(?=\()',
        [
            f'"{name}"'
            for name in """scf.if scf.for scf.while scf.condition scf.execute_region scf.yield
            affine.for affine.apply affine.store arith.select arith.cmpi arith.addi arith.trunci
            memref.alloc memref.dealloc memref.store memref.global memref.get_global vector.store
            gpu.launch gpu.func gpu.launch_func gpu.all_reduce gpu.thread_id linalg.fill func.call
            nvgpu.device_async_wait nvgpu.device_async_copy bufferization.alloc_tensor
            spv.selection spv.loop""".split()
        ],
    ),
]


def mutated(text, generator):
    for _ in range(generator.randint(1, 2)):
        pattern, replacement = generator.choice(EDITS)
        if matches := list(re.finditer(pattern, text)):
            match = generator.choice(matches)
            new = replacement if isinstance(replacement, str) else generator.choice(replacement)
            text = text[: match.start()] + match.expand(new) + text[match.end() :]
    return text


@pytest.fixture(scope="module")
def kernels():
    texts = [kernel(body) for body in (SHARE | KEEP_APART).values()]
    texts += [launch(SHARE["wholly rewritten on each trip"])] * 4
    texts += [text for text, _ in (BYTES | OPEN).values()]
    flags = ["--split-input-file", "--mlir-print-op-generic", "--mlir-print-local-scope"]
    return tools.mlir_opt("\n// -----\n".join(texts), *flags).split("// -----")


def test_mutated_kernels_are_planned_and_merged_or_refused(kernels):
    refusals = set()
    for seed in range(ROUNDS):
        generator = random.Random(seed)
        text = mutated(generator.choice(kernels), generator)
        try:
            program = Reader().read(text)
        except InputError:
            continue
        try:
            plans = plan_kernels(program, text, **({"gpu": "vulkan"} if seed % 8 == 7 else {}))
            assert all(map(str, plans)) and draw_plans(plans)
            program.run("merge-shared-memory")
        except InputError as error:
            refusals.add(error.message)
        else:
            Reader().read(program.text())
    assert len(refusals) > 5
