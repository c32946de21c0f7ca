"""Compiling a kernel, and running its body on the CPU for comparison."""

import re

import numpy as np

from samebytes import Reader
from samebytes.lowering import Vulkan, compile_kernels
from samebytes.running import run_compiled
from tests.support import shaders, tools

ALL_TYPES = ["int8", "int16", "int64", "float16", "float64"]


def compiled(text, version="vulkan1.1", features=(), mlir_opt=None, subgroup_size=0, **options):
    program = Reader(locations=True, mlir_opt=mlir_opt).read(text, "k.mlir")
    result = compile_kernels(program, Vulkan(version, features, subgroup_size), **options)
    shaders.validate(result.shader.spirv(), version)
    return result


def binary(text, *arguments, **options):
    return compiled(text, *arguments, **options).shader.spirv()


def run(text, *arguments, grid=1, version="vulkan1.1", **options):
    """On lavapipe, with no more of its features than are named."""
    return run_compiled(shaders.lavapipe(), compiled(text, version, **options), arguments, grid)


def chosen_rules(text, **options):
    """For each op of the input that is not legal."""
    steps = compiled(text, explain=True, **options).outcome.steps
    return {step.op: step.attempts[-1].rule for step in steps}


def kernel(arguments, body, around="", size=1, attributes=""):
    block_size = f"known_block_size = array<i32: {size}, 1, 1>" + f", {attributes}" * bool(
        attributes
    )
    return f"""gpu.module @m {{ {around}
      gpu.func @main({arguments}) kernel attributes {{{block_size}}} {{
        {body}
        gpu.return
      }}
    }}"""


def on_the_cpu(arrays, types, body, count, around=""):
    """The last of `arrays`, which has 64-bit integers, after `body` has run for each `%i`."""
    globals = "".join(
        f'memref.global "private" @g{n} : {type} = dense<"0x{array.tobytes().hex()}">\n'
        for n, (array, type) in enumerate(zip(arrays, types, strict=True))
    )
    gets = "".join(f"%m{n} = memref.get_global @g{n} : {type}\n" for n, type in enumerate(types))
    text = f"""{globals} {around} func.func @main() {{ {gets}
        affine.for %i = 0 to {count} {{ {body} }}
        affine.for %i = 0 to {arrays[-1].size} {{
          %bits = memref.load %m{len(types) - 1}[%i] : {types[-1]}  vector.print %bits : i64 }}
        return }}"""
    for name, classes in (("isinf", 516), ("isnormal", 264)):  # MLIR 22 cannot lower these two.
        test = rf'"llvm.intr.is.fpclass"(\1) <{{bit = {classes} : i32}}> : (\2) -> i1'
        text = re.sub(rf"math\.{name} (%\w+) : (\w+)", test, text)
    for name in ("expm1", "log1p"):  # It would lower these without a care for small numbers.
        call = rf"%w = arith.extf \1 : \2 to f64 %v = func.call @{name}(%w) : (f64) -> f64 %r = "
        text = re.sub(
            rf"%r = math\.{name} (%\w+) : (\w+)", rf"{call}arith.truncf %v : f64 to \2", text
        )
        text += f"func.func private @{name}(f64) -> f64\n"
    expansions = ["--expand-strided-metadata", "--math-expand-ops=ops=clampf"]
    expansions += ["--lower-vector-mask", "--lower-vector-multi-reduction"] * ("vector." in body)
    expansions += ["--convert-math-to-funcs"] * ("ipowi" in body)
    expansions += ["--convert-vector-to-scf", "--convert-math-to-llvm", "--convert-math-to-libm"]
    result = tools.run_main(tools.mlir_opt(text, *expansions))
    assert result.returncode == 0, result.stderr
    return np.array([int(each) for each in re.findall(r"-?\d+", result.stdout)], np.int64)


def on_the_device(arrays, types, body, count, around="", features=ALL_TYPES):
    arguments = ", ".join(f"%m{n}: {type}" for n, type in enumerate(types))
    text = tools.generic(kernel(arguments, f"%i = gpu.block_id x {body}", around))
    job = shaders.job(
        binary(text, "vulkan1.2", features), [a.tobytes() for a in arrays], (count, 1, 1)
    )
    return np.frombuffer(shaders.run([job])[0][-1], np.int64)
