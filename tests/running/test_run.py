"""`samebytes run`, and the same from Python."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import samebytes
from samebytes import InputError, Reader
from samebytes.running import Device, compile_for, run_compiled
from tests.lowering import samples
from tests.support import lowering, shaders, tools
from tests.support.examples import EXAMPLES
from tests.support.lowering import kernel


def run(source, *arguments, **options):
    return samebytes.run(source, *arguments, device=shaders.lavapipe(), **{"grid": 1} | options)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(text, *arguments, **environment):
        (tmp_path / "k.mlir").write_text(text)
        environment = os.environ | shaders.lavapipe_environment() | environment
        return tools.samebytes("run", "k.mlir", *arguments, env=environment)

    return call


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda each: each.path.stem)
def test_an_example_matches_numpy(example):
    out = np.zeros(example.expected().shape, "f4")
    result = run(example.path, *example.inputs(), out, grid=example.groups, rounds=2)
    example.check([result[-1].tobytes()])
    assert result.seconds > 0
    assert not out.any()


def test_the_command_saves_each_array_and_takes_the_grid_from_the_kernel(command):
    np.save("a b.npy", np.arange(7, dtype="f4"))
    result = command(samples.LAUNCH, "0", "a b.npy", "--time", "-2e0", "-o", "out.npz")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert result.stderr.endswith(" ms, the fastest of 10 rounds\n")
    with np.load("out.npz") as saved:  # Each round starts from the same array.
        assert {k: v.tolist() for k, v in saved.items()} == {"arr_0": [4 * n for n in range(7)]}


def test_the_command_prints_and_fails_with_its_kernel(command):
    text = kernel("%p: i1, %n: i64", 'gpu.printf "%ld\\n", %n : i64  cf.assert %p, "no"')
    passed, failed = [
        command(text, p, "-0x10", "--grid", "2", "-o", f"{p}.npz") for p in ("true", "0")
    ]
    assert (passed.returncode, passed.stdout) == (0, "-16\n-16\n")
    assert (failed.returncode, failed.stdout) == (1, "-16\n-16\n")
    assert failed.stderr == "k.mlir: an assertion of 'main' failed: no\n"
    assert sorted(os.listdir()) == ["k.mlir", "true.npz"]


def test_a_file_that_is_no_array_is_named(command):
    np.savez("two.npz", np.zeros(7, "f4"))
    np.save("objects.npy", np.array([{}]))
    np.save("damaged.npy", np.zeros(7, "f4"))
    Path("damaged.npy").write_bytes(Path("damaged.npy").read_bytes().replace(b"7,)", b"7, "))
    for name, expected in [
        ("damaged.npy", "not one array"),
        ("two.npz", "not one array"),
        ("objects.npy", "not one array"),
        ("1,5", "neither a file nor a number"),
    ]:
        result = command(samples.LAUNCH, "0", name, "1")
        assert (result.returncode, expected in result.stderr, name in result.stderr) == (
            2,
            True,
            True,
        )


def test_without_a_device_it_says_what_to_install(command):
    result = command(kernel("", ""), "--grid", "1", VK_DRIVER_FILES="/none")
    assert (result.returncode, "mesa-vulkan-drivers" in result.stderr) == (2, True)
    assert "there are: llvmpipe" in command(kernel("", ""), "--device", "H100").stderr


def test_without_the_extra_it_says_what_to_install():
    script = (
        "import sys; sys.modules['vulkan'] = None; import samebytes.cli.main as m; m.run_and_exit()"
    )
    result = tools.run(sys.executable, "-c", script, "run", "k.mlir")
    assert (result.returncode, "pip install 'samebytes[run]'" in result.stderr) == (2, True)


def doubling(type, scalar="f32"):
    """Of a matrix."""
    body = f"""%z = index.constant 0  %one = index.constant 1
        %rows = memref.dim %m, %z : {type}  %columns = memref.dim %m, %one : {type}
        scf.for %i = %z to %rows step %one {{ scf.for %j = %z to %columns step %one {{
          %v = memref.load %m[%i, %j] : {type}
          %w = arith.add{"f" if "f" in scalar else "i"} %v, %v : {scalar}
          memref.store %w, %m[%i, %j] : {type} }} }}"""
    return kernel(f"%m: {type}", body)


MATRIX = np.arange(15, dtype="f4").reshape(3, 5)


@pytest.mark.parametrize(
    "layout",
    [
        "",
        ", strided<[?, ?], offset: ?>",
        ", strided<[8, 1], offset: 2>",
        ", strided<[1, ?]>",
        ", strided<[-5, 1], offset: 10>",
    ],
)
def test_sizes_and_strides_are_filled_in(layout):
    assert run(doubling(f"memref<?x?xf32{layout}>"), MATRIX)[0].tolist() == (2 * MATRIX).tolist()


@pytest.mark.parametrize(
    ("scalar", "array"),
    [
        ("f32", np.asfortranarray(MATRIX)),
        ("f32", MATRIX[::-1, ::2]),
        ("f32", MATRIX.astype(">f4")),
        ("f32", MATRIX[:0]),
        ("f64", MATRIX.astype("f8")),
        ("i8", MATRIX.astype("u1")),
        ("index", -MATRIX.astype("i8")),
        ("vector<3xf32>", np.ones((2, 2, 3), "f4").cumsum(2)),
        ("vector<2x3xi16>", np.arange(24, dtype="i2").reshape(2, 2, 2, 3)),
    ],
)
def test_an_array_comes_back_in_its_own_type_however_it_is_laid_out(scalar, array):
    (found,) = run(doubling(f"memref<?x?x{scalar}>", scalar), array)
    assert (found.dtype, found.shape, found.tolist()) == (
        array.dtype,
        array.shape,
        (2 * array).tolist(),
    )


def test_bfloat16_as_numpy_saves_it():
    saved = (MATRIX.view("u4") >> 16).astype("u2").view("V2")
    (found,) = run(doubling("memref<3x5xbf16>", "bf16"), saved)
    assert (found.view("u2").astype("u4") << 16).view("f4").tolist() == (2 * MATRIX).tolist()


def test_an_array_of_indices_must_be_able_to_hold_any_result():
    with pytest.raises(InputError, match="uint8, and must be an integer of 32 or 64 bits"):
        run(doubling("memref<?x?xindex>", "index"), np.full((1, 1), 200, "u1"))


def test_a_float_may_be_given_as_a_long_integer_or_as_bfloat16():
    text = kernel("%x: f64, %y: bf16", 'gpu.printf "%g %g", %x, %y : f64, bf16')
    assert run(text, 10**20, np.array(0xC020, "u2").view("V2")).printed == "1e+20 -2.5"


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("%r = gpu.all_reduce add %v {} : (i32) -> i32", [496] * 32),
        ("%r, %ok = gpu.shuffle xor %v, %one, %width : i32", [n ^ 1 for n in range(32)]),
    ],
)
def test_shared_memory_stands_in_for_a_stated_subgroup_size_that_the_device_lacks(op, expected):
    body = f"""%t = gpu.thread_id x  %v = index.casts %t : index to i32
        %one = arith.constant 1 : i32  %width = arith.constant 32 : i32
        {op}  memref.store %r, %m[%t] : memref<32xi32>"""
    stated = "spirv.entry_point_abi = #spirv.entry_point_abi<subgroup_size = 32>"
    text = kernel("%m: memref<32xi32>", body, size=32, attributes=stated)
    assert run(text, np.zeros(32, "i4"))[0].tolist() == expected


def test_a_kernel_that_is_named_needs_nothing_of_the_others():
    text = kernel("", 'gpu.printf "ran"', "gpu.func @unsized() kernel { gpu.return }")
    compiled = compile_for(shaders.lavapipe(), Reader().read(text), kernel="main")
    assert run_compiled(shaders.lavapipe(), compiled, [], 1).printed == "ran"


SCALARS = kernel("%m: memref<3x?xf32>, %n: i8, %x: f16", "", size=4)


@pytest.mark.parametrize(
    ("arguments", "options", "expected"),
    [
        ([MATRIX], {}, r"takes \(memref<3x\?xf32>, i8, f16\), but got 1"),
        ([MATRIX.T, 1, 1], {}, r"argument 1 is for .* its shape is \(5, 3\)"),
        ([MATRIX.astype("f8"), 1, 1], {}, "its dtype is float64, and must be float32"),
        ([1, 1, 1], {}, "argument 1 .* must be an array"),
        ([MATRIX, MATRIX, 1], {}, "argument 2 .* must be a number"),
        ([MATRIX, 256, 1], {}, "256 does not fit"),
        ([MATRIX, 1.5, 1], {}, "must be an integer"),
        ([MATRIX, 1, 1e9], {}, "argument 3 is for f16, but .* does not fit"),
        ([MATRIX, 1, 1], {"grid": None}, "states no grid"),
        ([MATRIX, 1, 1], {"grid": (1, 0)}, "positive numbers"),
        ([MATRIX, 1, 1], {"grid": (1, 10**6)}, "needs 1,000,000 workgroups along y"),
        ([MATRIX, 1, 1], {"kernel": "other"}, "name one of its kernels.*: main"),
    ],
)
def test_what_does_not_fit_is_named_before_it_starts(arguments, options, expected):
    with pytest.raises(InputError, match=expected):
        run(SCALARS, *arguments, **options)


def test_so_is_what_the_device_lacks():
    with pytest.raises(InputError, match="needs 2,048 threads in a workgroup, but it has 1,024"):
        run(kernel("", "", size=2048))
    with pytest.raises(InputError, match=r"states the grid \[2, 1, 1\]"):
        run(samples.LAUNCH, 0, MATRIX[0], 1)
    compiled = lowering.compiled(doubling("memref<?x?xbf16>", "bf16"), features=["bfloat16"])
    with pytest.raises(InputError, match="needs shaderBFloat16Type, which it lacks"):
        run_compiled(shaders.lavapipe(), compiled, [np.zeros((1, 1), "u2")], 1)


def test_a_driver_that_ends_is_a_message():
    with Device(environment=shaders.lavapipe_environment()) as device:
        device._process.send_signal(signal.SIGSEGV)
        with pytest.raises(InputError, match="the Vulkan driver ended with status -11"):
            samebytes.run(kernel("", ""), grid=1, device=device)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_run_that_is_ended(ending, tmp_path):
    (tmp_path / "k.mlir").write_text(kernel("%m: memref<f32>", "", size=64))
    np.save(tmp_path / "a.npy", np.float32(1))
    words = [sys.executable, "-m", "samebytes", "run", "k.mlir", "a.npy", "--grid", "60000,60000"]
    environment = os.environ | shaders.lavapipe_environment()
    with subprocess.Popen(words, cwd=tmp_path, env=environment) as process:
        driver = eventually(lambda: busy_child_of(process.pid))
        process.send_signal(ending)
    eventually(lambda: not is_running(driver))


def eventually(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("it never came to be")


def status_of(process):
    try:
        with open(f"/proc/{process}/stat") as file:
            return file.read().rpartition(")")[2].split()
    except OSError:
        return []


def is_running(process):
    return status_of(process)[:1] not in ([], ["Z"])


def busy_child_of(parent):
    """One that has had two seconds."""
    found = [(each, status_of(each)) for each in os.listdir("/proc") if each.isdecimal()]
    return next((p for p, s in found if s and int(s[1]) == parent and int(s[11]) > 200), None)


FILL = """gpu.module @m { gpu.func @fill(%out: memref<?xi32>, %n: i32) kernel {
  %i = gpu.global_id x
  memref.store %n, %out[%i] : memref<?xi32>
  gpu.return } }"""


@pytest.mark.parametrize("size", [4, (4,), [4, 1, 1], np.int64(4)])
def test_a_workgroups_size_may_be_given_as_a_grid_is(size):
    (out,) = run(FILL, np.zeros(6, "i4"), 7, workgroup_size=size)
    assert out.tolist() == [7, 7, 7, 7, 0, 0]


@pytest.mark.parametrize("size", [0, (), (1, 1, 1, 1), 2.5, "4"])
def test_any_other_workgroup_size_is_refused(size):
    with pytest.raises(InputError, match="one to three positive numbers"):
        run(FILL, np.zeros(6, "i4"), 7, workgroup_size=size)


def test_an_archive_is_not_saved_under_the_name_of_one_array(command):
    result = command(FILL, "-o", "out.npy")
    assert (result.returncode, "end its name in .npz" in result.stderr) == (2, True)
