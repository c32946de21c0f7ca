"""`run` does all that a host function does, or refuses. `compile` says what it leaves out."""

import json
from pathlib import Path

import numpy as np
import pytest

import samebytes
from samebytes import InputError, Reader
from samebytes.running import KernelError, compile_for, run_compiled
from tests.support import shaders, tools

CASES = Path(__file__).parent / "cases"
ROW, SQUARE = "memref<8xf32>", "memref<8x8xf32>"
NUMBERS = np.arange(8, dtype="f4")

both_spellings = pytest.mark.parametrize("outlined", [False, True], ids=["launch", "launch_func"])


def run(text, *arguments, outlined=False, **options):
    text = tools.mlir_opt(text, "--gpu-kernel-outlining") if outlined else text
    return samebytes.run(text, *arguments, device=shaders.lavapipe(), **options)


def adding(target, source, type=ROW, source_type=None, threads="%c8"):
    """A launch of `target += source`."""
    return f"""gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
        threads(%i, %j, %k) in (%bx = {threads}, %by = %c1, %bz = %c1) {{
      %p = memref.load {target}[%i] : {type}  %q = memref.load {source}[%i] : {source_type or type}
      %r = arith.addf %p, %q : f32  memref.store %r, {target}[%i] : {type}  gpu.terminator }}\n"""


def host(body, arguments=f"%a: {ROW}, %b: {ROW}", results="", around=""):
    constants = "".join(f"%c{n} = arith.constant {n} : index  " for n in (0, 1, 2, 4, 8))
    end = "" if results else "return"
    return f"{around} func.func @f({arguments}) {results} {{ {constants}\n{body}\n{end} }}"


@both_spellings
def test_a_copy_comes_before_its_launch(outlined):
    text = (CASES / "host_copy.mlir").read_text()
    assert run(text, NUMBERS, 0 * NUMBERS, outlined=outlined)[1].tolist() == (2 * NUMBERS).tolist()


@both_spellings
def test_launches_come_in_order_and_each_round_starts_anew(outlined):
    result = run((CASES / "two_launches.mlir").read_text(), NUMBERS, 3, outlined=outlined, rounds=2)
    assert (result[0].tolist(), result.seconds > 0) == ([6] * 8, True)


@both_spellings
@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (f"linalg.fill ins(%half : f32) outs(%b : {ROW})", lambda a, b: 0 * b + 0.5),
        (f"gpu.memset %b, %half : {ROW}, f32", lambda a, b: 0 * b + 0.5),
        (f"linalg.copy ins(%a : {ROW}) outs(%b : {ROW})", lambda a, b: a),
        (f"%t = gpu.wait async  %u = gpu.memcpy async [%t] %b, %a : {ROW}, {ROW}", lambda a, b: a),
        (
            f"""%v = memref.load %a[%c2] : {ROW}  %w = arith.mulf %v, %half : f32
            memref.store %w, %b[%c4] : {ROW}""",
            lambda a, b: np.where(a == 4, 1, b),
        ),
        (
            f"""%from = memref.subview %b[0][4][2] : {ROW} to memref<4xf32, strided<[2]>>
            %to = memref.subview %b[3][4][1] : {ROW} to memref<4xf32, strided<[1], offset: 3>>
            memref.copy %from, %to : memref<4xf32, strided<[2]>>
              to memref<4xf32, strided<[1], offset: 3>>""",
            lambda a, b: np.r_[b[:3], b[::2], b[7:]],
        ),
        (f"scf.for %n = %c1 to %c4 step %c1 {{ {adding('%b', '%a')} }}", lambda a, b: b + 3 * a),
        (f"affine.for %n = 0 to 5 step 3 {{ {adding('%b', '%b')} }}", lambda a, b: 4 * b),
        (
            f"""%less = arith.cmpi slt, %c4, %c2 : index
            scf.if %less {{ {adding("%b", "%b")} }} else {{ {adding("%b", "%a")} }}""",
            lambda a, b: b + a,
        ),
    ],
    ids=range(9),
)
def test_each_kind_of_work(work, expected, outlined):
    text = host(f"%half = arith.constant 0.5 : f32  {work}\n{adding('%b', '%a')}")
    found = run(text, NUMBERS, 10 * NUMBERS, outlined=outlined)[1]
    assert found.tolist() == (expected(NUMBERS, 10 * NUMBERS) + NUMBERS).tolist()


@both_spellings
def test_results_follow_the_arguments_and_sizes_may_be_dynamic(outlined):
    open_row = "memref<?xf32>"
    body = f"""%n = memref.dim %a, %c0 : {open_row}  %new = memref.alloc(%n) : {open_row}
        memref.copy %a, %new : {open_row} to {open_row}
        {adding("%new", "%a", open_row, threads="%n")}  return %new, %n : {open_row}, index"""
    text = host(body, f"%a: {open_row}", f"-> ({open_row}, index)")
    given, doubled, count = run(text, NUMBERS[:5], outlined=outlined)
    assert (doubled.tolist(), count) == ((2 * given).tolist(), 5)


@both_spellings
def test_a_view_a_constant_and_a_callee(outlined):
    column = "memref<8xf32, strided<[8], offset: ?>>"
    around = f"""memref.global "private" constant @ones : {ROW} = dense<1.0>
        func.func private @bump(%column: {column}) attributes {{no_inline}} {{
          %c1 = arith.constant 1 : index  %c8 = arith.constant 8 : index
          %ones = memref.get_global @ones : {ROW}
          {adding("%column", "%ones", column, ROW)} return }}"""
    body = f"""%column = memref.subview %m[0, %n][8, 1][1, 1] : {SQUARE} to {column}
        func.call @bump(%column) : ({column}) -> ()"""
    text = host(body, f"%m: {SQUARE}, %n: index", around=around)
    (found,) = run(text, np.zeros((8, 8), "f4"), 3, outlined=outlined)
    assert found.tolist() == [[0, 0, 0, 1, 0, 0, 0, 0]] * 8


KERNELS = f"""gpu.module @m {{ memref.global @calls : memref<f32> = dense<10.0>
    gpu.func @step(%to: {ROW}, %from: {ROW}) kernel {{
      %c0 = arith.constant 0 : index  %one = arith.constant 1.0 : f32
      %calls = memref.get_global @calls : memref<f32>
      %old = memref.load %calls[] : memref<f32>  %new = arith.addf %old, %one : f32
      memref.store %new, %calls[] : memref<f32>  memref.store %new, %to[%c0] : {ROW}
      %again = memref.load %from[%c0] : {ROW}  %sum = arith.addf %again, %again : f32
      memref.store %sum, %to[%c0] : {ROW}  gpu.return }} }}"""
STEP = f"""gpu.launch_func @m::@step blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
    args(%a : {ROW}, %a : {ROW})\n"""


def test_one_buffer_may_be_two_arguments_and_a_global_lasts():
    text = f"module attributes {{gpu.container_module}} {{ {host(2 * STEP, around=KERNELS)} }}"
    assert run(text, NUMBERS, NUMBERS)[0][0] == 24


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        (f"func.call @other(%b) : ({ROW}) -> ()", "cannot call @other"),
        (f"linalg.add ins(%a, %a : {ROW}, {ROW}) outs(%b : {ROW})", "host's 'linalg.add'"),
        ("vector.print %c1 : index", "host's 'vector.print'"),
        (
            f"""%e = arith.constant 1.0 : f32  %v = math.exp %e : f32
            linalg.fill ins(%v : f32) outs(%b : {ROW})""",
            "needs this 'math.exp'",
        ),
        (
            f"""%d = memref.alloc() : memref<8xf64>  \
            linalg.copy ins(%d : memref<8xf64>) outs(%b : {ROW})""",
            "convert",
        ),
        (f"%e = arith.constant 1.0 : f32  memref.store %e, %b[%c8] : {ROW}", "out of bounds"),
        (f"memref.dealloc %b : {ROW}", "has been freed"),
    ],
    ids=range(7),
)
def test_any_other_effect_is_refused_at_its_line(work, reason):
    text = host(f"{work} {adding('%b', '%a')}", around=f"func.func private @other({ROW})")
    with pytest.raises(InputError, match=reason) as caught:
        run(text, NUMBERS, NUMBERS)
    assert caught.value.line == 2


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        ("%w = arith.constant -3 : i4  %e = arith.sitofp %w : i4 to f32", "needs this"),
        (
            "%g = memref.get_global @g : memref<f32>  %e = memref.load %g[] : memref<f32>",
            "elsewhere",
        ),
    ],
    ids=range(2),
)
def test_a_number_that_the_host_cannot_know_is_refused(work, reason):
    fill = f"{work}  linalg.fill ins(%e : f32) outs(%b : {ROW}) {adding('%b', '%a')}"
    with pytest.raises(InputError, match=reason):
        run(host(fill, around="memref.global @g : memref<f32>"), NUMBERS, NUMBERS)


def test_the_host_rounds_a_float_to_a_narrower_one():
    work = f"""%d = arith.constant 0.1 : f64  %e = arith.truncf %d : f64 to f32
        linalg.fill ins(%e : f32) outs(%a : {ROW}) {adding("%b", "%a")}"""
    assert run(host(work), NUMBERS, 0 * NUMBERS)[1][0] == np.float32(0.1)


def test_a_fault_stops_the_host():
    text = host(
        adding("%b", "%a", threads="%n") + adding("%a", "%a"), f"%a: {ROW}, %b: {ROW}, %n: index"
    )
    with pytest.raises(KernelError, match=r"'f_kernel' is out of bounds, in thread \(8,") as caught:
        run(text, NUMBERS, NUMBERS, 9)
    assert caught.value.run[0].tolist() == NUMBERS.tolist()


def test_a_kernel_runs_alone_only_if_it_is_named():
    text, device = (CASES / "host_copy.mlir").read_text(), shaders.lavapipe()
    alone = run(text, NUMBERS, 0 * NUMBERS, kernel="twice_kernel")
    assert alone[1].tolist() == NUMBERS.tolist()
    assert "'memref.copy' is left out" in alone.warnings[0]
    with pytest.raises(InputError, match="its host does more than launch"):
        run_compiled(device, compile_for(device, Reader().read(text)), [NUMBERS, NUMBERS])


@both_spellings
def test_compile_says_what_it_leaves_out_and_what_each_launch_is_given(outlined, tmp_path):
    body = f"""%new = memref.alloc() : {ROW}  memref.copy %a, %new : {ROW} to {ROW}
        {adding("%new", "%b")} {adding("%a", "%new")}"""
    text = tools.mlir_opt(host(body), *(["--gpu-kernel-outlining"] if outlined else []))
    files = "-o", tmp_path / "k.spv", "--interface", tmp_path / "k.json"
    result = tools.samebytes("compile", "-", *files, input=text)
    assert result.stderr.endswith("warning: the host's 'memref.copy' is left out\n")
    shaders.validate((tmp_path / "k.spv").read_bytes())
    launches = json.loads((tmp_path / "k.json").read_text())["launches"]
    assert {each["entry_point"]: sorted(each["arguments"]) for each in launches} == {
        "f_kernel": ["allocation 0", "argument 1"],
        "f_kernel_1": ["allocation 0", "argument 0"],
    }


PART = "memref<8xf32, strided<[1], offset: ?>>"


@pytest.mark.parametrize(
    ("work", "last"),
    [
        (adding("%part", "%a", PART, ROW), 0),
        (f"memref.copy %a, %part : {ROW} to {PART}", 0),
        (f"%v = memref.load %a[%c1] : {ROW}  memref.store %v, %part[%c4] : {PART}", 3),
    ],
    ids=["launch", "copy", "store"],
)
def test_a_subview_of_the_host_may_not_reach_into_the_next_row(work, last):
    part = f"%part = memref.subview %b[2, %n][1, 8][1, 1] : {SQUARE} to {PART}"
    text = host(f"{part}\n{work}\n{adding('%a', '%a')}", f"%a: {ROW}, %b: {SQUARE}, %n: index")
    zeros = np.zeros((8, 8), "f4")
    assert run(text, NUMBERS, zeros, last, outlined=True)[1][2, 7]
    with pytest.raises(InputError, match="reaches out of the memref that it is cut from"):
        run(text, NUMBERS, zeros, last + 1, outlined=True)


def test_what_a_kernel_repeats_of_its_host_may_not_wrap():
    body = """%square = arith.muli %n, %n : index  %root = arith.divui %square, %n : index
        gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
            threads(%i, %j, %k) in (%bx = %c1, %by = %c1, %bz = %c1) {
          memref.store %root, %a[] : memref<index>  gpu.terminator }"""
    text = host(body, "%a: memref<index>, %n: index")
    assert run(text, np.array(0), 1000)[0] == 1000
    with pytest.raises(KernelError, match="needs over 32 bits"):
        run(text, np.array(0), 1 << 16)
