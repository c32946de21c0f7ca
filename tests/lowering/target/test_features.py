"""The interface lists all that a host must enable, as Khronos's validation layers judge it."""

import json
import os
import sys

import pytest

from samebytes.lowering.target.vulkan import SPIRV_VERSIONS
from tests.lowering.samples import matrix_product
from tests.support import lowering, shaders, tools
from tests.support.lowering import kernel


def computing(type, body, attributes=""):
    """`body` makes %r of %x."""
    body += f"  memref.store %r, %m[] : memref<{type}>"
    return kernel(f"%x: {type}, %m: memref<{type}>", body, size=8, attributes=attributes)


def adding(type, cluster="", attributes=""):
    body = f"%r = gpu.subgroup_reduce add %x {cluster} : ({type}) -> {type}"
    return computing(type, body, attributes)


NARROWING = (
    "%w = arith.extf %x : f16 to f64  %s = math.sqrt %w : f64  %r = arith.truncf %s : f64 to f16"
)
STATED = "spirv.entry_point_abi = #spirv.entry_point_abi<subgroup_size = 8>"
ON_EVERY_VERSION = {
    "floats": (computing("f16", NARROWING), []),
    "bytes": (computing("i8", "%r = arith.remsi %x, %x : i8"), []),
    "i16": (computing("i16", "%r = arith.muli %x, %x : i16"), []),
    "log": (computing("i64", '%r = math.absi %x : i64  gpu.printf "%ld", %r : i64'), []),
    "printf": (computing("i32", '%r = math.absi %x : i32  gpu.printf "!"'), ["debug-printf"]),
}
FROM_1_1 = {
    "remainder": (computing("i32", "%r = arith.remsi %x, %x : i32"), ["signed-remainder"]),
    "rotation": (computing("f32", "%r, %ok = gpu.rotate %x, 1, 4 : f32"), ["subgroup-rotate"]),
    "clusters": (adding("f16", "cluster(size = 4)"), []),
    "stated size": (adding("i64", attributes=STATED), ["subgroup-size-control"]),
    "matrices": (matrix_product(8), ["cooperative-matrix"]),
}


def errors_of(interface, binary, version, folder):
    (folder / "k.json").write_text(interface)
    (folder / "k.spv").write_bytes(binary)
    environment = os.environ | shaders.validating_environment(str(folder / "log"))
    host = [sys.executable, "-P", tools.ROOT / "tests/support/strict_host.py"]
    result = tools.run(*host, version, "k.json", "k.spv", cwd=folder, env=environment)
    return (folder / "log").read_text() + (result.stderr if result.returncode else "")


@pytest.mark.parametrize(
    ("name", "version"),
    [(name, version) for name in ON_EVERY_VERSION for version in SPIRV_VERSIONS]
    + [(name, version) for name in FROM_1_1 for version in list(SPIRV_VERSIONS)[1:]],
)
def test_a_host_needs_no_more_than_is_listed(name, version, tmp_path):
    text, features = (ON_EVERY_VERSION | FROM_1_1)[name]
    result = lowering.compiled(text, version, lowering.ALL_TYPES + features, subgroup_size=8)
    assert errors_of(result.interface_json(), result.shader.spirv(), version, tmp_path) == ""


def test_the_layers_miss_a_feature_that_is_left_out(tmp_path):
    result = lowering.compiled(ON_EVERY_VERSION["i16"][0], features=["int16"])
    interface = json.dumps(json.loads(result.interface_json()) | {"features": []})
    assert "08740" in errors_of(interface, result.shader.spirv(), "vulkan1.1", tmp_path)


def test_they_also_watch_the_device_of_the_other_tests():
    binary = lowering.binary(kernel("", ""))
    with pytest.raises(AssertionError, match="VUID-vkCmdDispatch-groupCountX-00386"):
        shaders.run([shaders.job(binary, [], (70_000, 1, 1))])
