import json

import pytest

from samebytes import InputError
from tests.support import lowering, tools
from tests.support.lowering import kernel


def sharing(count, **options):
    type = f"memref<{count}xf32, 3>"
    body = f"""%t = gpu.thread_id x  %s = memref.alloc() : {type}  memref.store %x, %s[%t] : {type}
        gpu.barrier  %v = memref.load %s[%t] : {type}  memref.store %v, %m[] : memref<f32>"""
    return kernel("%x: f32, %m: memref<f32>", body, **options)


def taking(type, count):
    return kernel(", ".join(f"%a{n}: {type}" for n in range(count)), "")


@pytest.mark.parametrize(
    ("make", "guaranteed", "impossible", "limit"),
    [
        (sharing, 4096, 1 << 18, "maxComputeSharedMemorySize"),
        (lambda n: sharing(1, size=n), 128, 4096, "maxComputeWorkGroupInvocations"),
        (lambda n: taking("f32", n), 32, 1025, "maxPushConstantsSize"),
        (lambda n: taking("memref<f32>", n), 4, None, "maxPerStageDescriptorStorageBuffers"),
        (lambda n: taking(f"memref<{n}xf32>", 1), 1 << 25, None, "maxStorageBufferRange"),
    ],
)
def test_a_limit_is_warned_of_and_then_enforced(make, guaranteed, impossible, limit):
    assert lowering.compiled(make(guaranteed)).warnings == []
    (warning,) = lowering.compiled(make(guaranteed + 1)).warnings
    assert warning.startswith("k.mlir:2:7: warning: 'main' needs")
    assert limit in warning
    if impossible:
        with pytest.raises(InputError, match=f"k.mlir:2:7: error: .*no device has .*{limit}"):
            lowering.compiled(make(impossible))


def test_a_thread_cannot_have_gigabytes():
    with pytest.raises(InputError, match="no device gives a thread 1,073,741,824 bytes"):
        lowering.compiled(sharing(1 << 28).replace(", 3>", ">"))


def test_newer_devices_guarantee_more():
    assert lowering.compiled(sharing(1, size=256), "vulkan1.4").warnings == []


def test_a_shader_is_held_against_its_target_env():
    stated = """spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], []>,
        #spirv.resource_limits<max_compute_shared_memory_size = 64>>"""
    fitting = sharing(16, attributes=stated)
    assert lowering.compiled(fitting, "vulkan1.0", ["relaxed-floats"]).warnings == []
    (warning,) = lowering.compiled(sharing(17, attributes=stated)).warnings
    assert "SPIR-V 1.3" in warning
    assert "SignedZeroInfNanPreserve (or pass --enable relaxed-floats)" in warning
    assert "max_compute_shared_memory_size of 68" in warning


def test_the_command_warns_and_writes_the_shared_bytes(tmp_path):
    flags = ["-o", tmp_path / "k.spv", "--interface", "-"]
    result = tools.samebytes("compile", "-", *flags, input=sharing(5000))
    assert json.loads(result.stdout)["entry_points"][0]["shared_bytes"] == 20_000
    assert "warning: 'main' needs 20,000 bytes of shared memory" in result.stderr


def doubling(depth, leaf, around=""):
    def function(n, body):
        return f"func.func @f{n}(%m: memref<f32>) {{ {body} return }}\n"

    def call(n):
        return f"func.call @f{n}(%m) : (memref<f32>) -> ()\n"

    around += "".join(function(n, call(n + 1) * 2) for n in range(depth))
    leaf = f"%v = memref.load %m[] : memref<f32> {leaf} memref.store %r, %m[] : memref<f32>"
    return kernel("%m: memref<f32>", call(0), around + function(depth, leaf))


@pytest.mark.parametrize(
    "text",
    [
        doubling(24, "%r = arith.negf %v : f32"),
        doubling(200, "%r = arith.negf %v : f32"),
        doubling(13, "%r = math.erf %v : f32"),
        doubling(
            8,
            """%t = memref.get_global @t : memref<65000xf32>  %i = gpu.thread_id x
            %r = memref.load %t[%i] : memref<65000xf32>""",
            'memref.global "private" constant @t : memref<65000xf32> = dense<1.0>',
        ),
    ],
    ids=["calls", "more calls", "formulas", "splats"],
)
def test_what_would_grow_without_bound_is_refused(text):
    with pytest.raises(InputError, match="would add over 200,000 ops, the limit"):
        lowering.compiled(text)


ON_1024_LANES = {
    "extract": """%x{n} = vector.extract %v{n}[%t] : f32 from V
        %v{next} = vector.insert %x{n}, %v{n}[0] : f32 into V""",
    "insert": "%v{next} = vector.insert %x, %v{n}[%t] : f32 into V",
    "masked": "%v{next} = vector.maskedload %m[%t], %k, %v{n} : M, vector<1024xi1>, V into V",
}


@pytest.mark.parametrize("step", ON_1024_LANES.values(), ids=ON_1024_LANES)
def test_so_is_what_tests_each_lane(step):
    body = f"""%t = gpu.thread_id x  %v0 = vector.load %m[%t] : M, V
        %k = vector.create_mask %t : vector<1024xi1>
        {" ".join(step.format(n=n, next=n + 1) for n in range(150))}
        vector.store %v150, %m[%t] : M, V"""
    text = kernel("%m: M, %x: f32", body).replace("M", "memref<?xf32>")
    with pytest.raises(InputError, match="would add over 200,000 ops, the limit"):
        lowering.compiled(text.replace("V", "vector<1024xf32>"))


def test_and_what_branches_to_many_buffers():
    type = "memref<?xf32>"
    cases = "".join(f"case {n} {{ scf.yield %m{n} : {type} }}\n" for n in range(1, 200))
    body = f"%m = scf.index_switch %i -> {type} {cases} default {{ scf.yield %m0 : {type} }}"
    body += "".join(
        f"%c{n} = index.constant {n}  memref.store %x, %m[%c{n}] : {type}\n" for n in range(200)
    )
    buffers = "".join(f", %m{n}: {type}" for n in range(200))
    with pytest.raises(InputError, match="each buffer would add over 200,000 ops"):
        lowering.compiled(kernel(f"%i: index, %x: f32{buffers}", body))


def test_control_flow_may_nest_only_as_deep_as_spirv_allows():
    body = "scf.if %p { " * 1024 + "memref.store %x, %m[] : memref<f32>" + "}" * 1024
    with pytest.raises(InputError, match="nested over 1,023 deep"):
        lowering.compiled(kernel("%p: i1, %x: f32, %m: memref<f32>", body))
