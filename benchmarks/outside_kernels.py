"""Other people's kernels: how many compile, and what RADV makes of them beside MLIR's shaders.

Each file has one kernel. With none named, the examples are measured.
"""

import argparse
import re
import statistics
import subprocess
from pathlib import Path

from measure import print_row
from prerequisites import modules_of, require

with modules_of(".tools/venv/bin/python", "tools/setup"):
    from samebytes import InputError, compile_shader
    from tests.support import radv, shaders, tools
    from tests.support.examples import EXAMPLES

FEATURES = "int8 int16 int64 float16 float64 cooperative-matrix subgroup-size-control".split()
CAPABILITIES = """Shader, Int8, Int16, Int64, Float16, Float64, StorageBuffer8BitAccess,
    StorageBuffer16BitAccess, GroupNonUniformArithmetic, GroupNonUniformShuffle"""
TARGET = f"""#spirv.target_env<#spirv.vce<v1.3, [{CAPABILITIES}],
    [SPV_KHR_storage_buffer_storage_class, SPV_KHR_8bit_storage, SPV_KHR_16bit_storage]>,
    #spirv.resource_limits<>>"""
PIPELINE = (
    "builtin.module(lower-affine,fold-memref-alias-ops,canonicalize,cse,convert-math-to-spirv,"
    "convert-gpu-to-spirv,spirv.module(spirv-lower-abi-attrs,spirv-update-vce))"
)


def ours(text: str, no_alias: bool) -> tuple[bytes, list[int]] | None:
    try:
        compiled = compile_shader(text, "vulkan1.1", FEATURES, [32, 1, 1], no_alias=no_alias)
    except InputError:
        return None
    return shaders.validate(compiled.shader.spirv()), compiled.interfaces[0].workgroup_size


def theirs(text: str, size: list[int]) -> bytes | None:
    """With what MLIR's conversion insists on. None unless it is valid for Vulkan."""
    text = tools.generic(text).replace("#gpu.address_space<workgroup>", "3")
    text = re.sub(r"#spirv.target_env<#spirv.vce<.*?resource_limits<.*?>>", TARGET, text)
    if "entry_point_abi" not in text:
        abi = f"spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = {size}>"
        text = text.replace("gpu.kernel", f"gpu.kernel, {abi}")
    if "spirv.target_env" not in text:
        attributes = f"{{gpu.container_module, spirv.target_env = {TARGET}}}"
        text = re.sub(r"(?m)^}\).* : \(\) -> \(\)$", f"}}) {attributes} : () -> ()", text)
    converted = tools.run("mlir-opt-22", f"--pass-pipeline={PIPELINE}", input=text).stdout
    module = re.search(r"(?ms)^( +)spirv\.module.*?^\1}", converted)
    serialize = ["mlir-translate-22", "--no-implicit-module", "--serialize-spirv"]
    binary = tools.run(*serialize, input=module[0].encode(), text=False).stdout if module else b""
    validate = ["spirv-val", "--target-env", "vulkan1.1", "-"]
    is_valid = binary and not subprocess.run(validate, input=binary, capture_output=True).returncode
    return binary if is_valid else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path, nargs="*", metavar="KERNEL.mlir")
    parser.add_argument("--family", default="navi21")
    parser.add_argument("--may-alias", action="store_true", help="compile without --no-alias")
    options = parser.parse_args()
    require("mlir-opt-22", "mlir-translate-22", "spirv-val")
    pairs = {}
    for path in options.kernels or [each.path for each in EXAMPLES]:
        binary, size = ours(path.read_text(), not options.may_alias) or (None, [32, 1, 1])
        pairs[path.stem] = binary, theirs(path.read_text(), size)
    counts = [sum(bool(pair[n]) for pair in pairs.values()) for n in (0, 1)]
    missed = [name for name, (a, b) in pairs.items() if b and not a]
    print(f"Of {len(pairs)}, we compile {counts[0]} and MLIR {counts[1]}. Only MLIR: {missed}\n")
    both = {name: pair for name, pair in pairs.items() if all(pair)}
    found = radv.measure([(each, {}) for pair in both.values() for each in pair], options.family)
    ratios = []
    print_row("kernel", "registers", "MLIR's", "instructions", "MLIR's")
    print_row(*["---"] * 5)
    for name, a, b in zip(both, found[::2], found[1::2], strict=True):
        if a and b:
            ratios.append(a.instructions / b.instructions)
            print_row(name, a.registers, b.registers, a.instructions, b.instructions)
    print(f"\nInstructions, of {len(ratios)}: {statistics.geometric_mean(ratios):.3f}x")


if __name__ == "__main__":
    main()
