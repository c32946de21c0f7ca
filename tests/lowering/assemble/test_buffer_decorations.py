"""What is said of each buffer, and what drivers make of that."""

import os
import re
import sys

import numpy as np
import pytest

from tests.lowering.checks.test_known_attributes import decorations
from tests.support import lowering, radv, shaders, tools
from tests.support.examples import EXAMPLES
from tests.support.lowering import kernel

ROW = "memref<4xi32>"
STORE = f"memref.store %x, %a[%t] : {ROW}"
LOAD = f"%v = memref.load %b[%t] : {ROW}"
PASS_ON = f"memref.store %v, %c[%t] : {ROW}"
ATOMIC = f"memref.atomic_rmw addi %x, %c[%t] : (i32, {ROW}) -> i32"


def text_of(body, promises=("", "", "")):
    arguments = ", ".join(f"%{n}: {ROW} {p}" for n, p in zip("abc", promises, strict=True))
    return kernel(f"{arguments}, %x: i32", f"%t = gpu.thread_id x {body}", size=4)


def marked(decoration, text, **options):
    found = decorations(lowering.binary(text, **options))
    return "".join("abc"[binding] for binding, each in sorted(found.items()) if decoration in each)


@pytest.mark.parametrize(
    ("body", "by_default", "without_aliases"),
    [
        (f"{STORE} {LOAD} {PASS_ON}", "", ""),
        (f"{LOAD} gpu.barrier {STORE} {PASS_ON}", "", ""),
        (f"{STORE} gpu.barrier {LOAD} {PASS_ON}", "ab", ""),
        (f"{STORE} gpu.barrier {LOAD.replace('%b', '%a')} {PASS_ON}", "a", "a"),
        (f"gpu.barrier {STORE} {LOAD} {PASS_ON} gpu.barrier", "", ""),
        (f"{STORE} {ATOMIC} {LOAD} {PASS_ON}", "ab", ""),
        (f"{LOAD.replace('%b', '%a')} {PASS_ON} {STORE} {ATOMIC}", "ac", "c"),
        (f"affine.for %k = 0 to 2 {{ {LOAD} gpu.barrier {STORE} {PASS_ON} }}", "abc", ""),
        (f"{STORE} %u = gpu.all_reduce add %x {{}} : (i32) -> i32 {LOAD} {PASS_ON}", "", ""),
    ],
)
def test_only_what_one_thread_may_hand_to_another_is_coherent(body, by_default, without_aliases):
    assert marked("Coherent", text_of(body)) == by_default
    assert marked("Coherent", text_of(body), no_alias=True) == without_aliases


def test_a_promise_takes_a_buffer_out_of_those_that_may_be_one():
    body, promise = f"{STORE} {LOAD} {PASS_ON}", "{llvm.noalias}"
    assert marked("Aliased", text_of(body)) == "abc"
    assert marked("Aliased", text_of(body, ("", promise, "{llvm.readonly}"))) == "ac"
    assert marked("Aliased", text_of(body, (promise, promise, ""))) == ""
    assert marked("Aliased", text_of(body), no_alias=True) == ""


@pytest.mark.parametrize(
    ("body", "by_default"),
    [
        (f"{LOAD} {PASS_ON} {STORE}", "b"),
        (f"{STORE} {LOAD} {PASS_ON}", ""),
        (f"{LOAD} {STORE} {PASS_ON}", ""),
        (f"affine.for %k = 0 to 9 {{ {LOAD} {PASS_ON} }}", ""),
    ],
)
def test_what_is_never_written_under_any_name_that_matters_says_so(body, by_default):
    assert marked("NonWritable", text_of(body)) == by_default
    assert marked("NonWritable", text_of(body), no_alias=True) == "b"


def test_by_default_one_buffer_may_be_passed_twice():
    body = f"""%z = index.constant 0  %before = memref.load %b[%z] : {ROW}
        memref.store %x, %a[%z] : {ROW}  %after = memref.load %b[%z] : {ROW}
        %v = arith.subi %after, %before : i32  {PASS_ON}"""
    binary = lowering.binary(text_of(body).replace("4, 1, 1", "1, 1, 1"))
    buffers, twice = [np.full(4, 5, "i4").tobytes(), bytes(16)], {(0, 0): 0, (0, 1): 0, (0, 2): 1}
    ((_, out),) = shaders.run([shaders.job(binary, buffers, pushed=b"\7\0\0\0", bindings=twice)])
    assert out[0] == 2


def test_the_driver_keeps_a_sum_in_a_register_once_it_has_the_promise():
    body = f"""affine.for %k = 0 to 16 {{ %v = memref.load %b[%k] : {ROW}
        %old = memref.load %c[%t] : {ROW}  %new = arith.xori %old, %v : i32
        memref.store %new, %c[%t] : {ROW} }}"""
    binaries = [lowering.binary(text_of(body), no_alias=each) for each in (False, True)]
    safe, promised = radv.measure([(each, {}) for each in binaries])
    assert 2 * promised.instructions < safe.instructions


def test_the_tile_that_is_read_by_columns_comes_first():
    text = re.sub(r"(.*store %from_a.*\n)(.*\n)", r"\2\1", EXAMPLES[0].path.read_text())
    binary = lowering.binary(text)  # With the stores swapped, their order would be the worse one.
    ordered, by_first_use = radv.measure([(binary, {}), (shaders.optimized(binary), {})])
    assert ordered.instructions < 0.8 * by_first_use.instructions


LOAD_IN_WGPU = """import sys, wgpu
device = wgpu.gpu.request_adapter_sync().request_device_sync()
for name in sys.argv[1:]:
    module = device.create_shader_module(code=open(name + ".spv", "rb").read())
    device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": name})
    print(name)"""


def test_webgpu_loads_the_examples(tmp_path):
    names = [each.entry for each in EXAMPLES[:5]]
    for each in EXAMPLES[:5]:
        binary = lowering.binary(each.path.read_text(), features=["relaxed-floats"])
        (tmp_path / f"{each.entry}.spv").write_bytes(binary)
    environment = os.environ | shaders.lavapipe_environment()
    command = [sys.executable, "-c", LOAD_IN_WGPU, *names]
    assert tools.output_of(*command, cwd=tmp_path, env=environment).split() == names
