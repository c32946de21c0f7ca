import os
import re

import pytest

from samebytes import optimize
from tests.support import tools
from tests.support.kernels import RandomKernel, first_fault, offsets_in
from tests.support.scramble import scramble

PIPELINE = "normalize,merge-shared-memory,normalize"
TWO_PHASE = (tools.ROOT / "examples/two_phase.mlir").read_text()
TILE = "memref<64xf32, 3>"
BARRIER = " gpu.barrier "
LOOP = "scf.for %k = %zero to %n step %one"


def merged(text, passes="merge-shared-memory"):
    output = optimize(tools.generic(text), passes)
    tools.mlir_opt(output)
    assert output.count("gpu.barrier") == tools.generic(text).count("gpu.barrier")
    return output


def shared_bytes(output):
    declared = re.findall(r"%arg\d+: (memref<[^%]*)", re.search(r"\^bb0.*", output)[0])
    declared += re.findall(r'"memref.alloca?".* -> (.*)', output)
    found = [re.match(r"memref<(\d+)x[if](\d+), (?:3|#gpu)", each) for each in declared]
    return sum(int(each[1]) * int(each[2]) // 8 for each in found if each)


def kernel(body, workgroup=f"%a: {TILE}, %b: {TILE}", marks="kernel"):
    """`put %a` writes one element for each thread, and `get %a` reads another thread's."""
    names = iter(range(1000))

    def get(match):
        name = f"%got{next(names)}"
        load = f"{name} = memref.load {match[1]}[%mirror] : {TILE}"
        return f"{load}  memref.store {name}, %out[%t] : memref<64xf32>"

    body = re.sub(r"\bput (%\w+)", rf"memref.store %x, \1[%t] : {TILE}", body)
    body = re.sub(r"\bget (%\w+)", get, body)
    return f"""gpu.module @m {{
      gpu.func @k(%out: memref<64xf32>, %x: f32, %flag: i1, %n: index) workgroup({workgroup})
          {marks} attributes {{known_block_size = array<i32: 64, 1, 1>}} {{
        %zero = arith.constant 0 : index
        %one = arith.constant 1 : index
        %half = arith.constant 32 : index
        %last = arith.constant 63 : index
        %t = gpu.thread_id x
        %mirror = arith.subi %last, %t : index
        %low = arith.cmpi ult, %t, %half : index
        {body}
        gpu.return
      }}
    }}"""


def phase(buffer):
    return f" put {buffer} {BARRIER} get {buffer} "


A, B = phase("%a"), phase("%b")
COPY = f"""%c = nvgpu.device_async_copy %out[%t], %a[%t], 1 : memref<64xf32> to {TILE}
    %g = nvgpu.device_async_create_group %c """
WAIT = " nvgpu.device_async_wait %g "


def rewritten_by(stores):
    return f"{LOOP} {{ {stores} {BARRIER} get %a {BARRIER} {B} {BARRIER} }}"


SHARE = {
    "a barrier between": A + BARRIER + B,
    "a barrier on both arms of a uniform branch": f"""{A} scf.if %flag {{{BARRIER}}}
        else {{{BARRIER}}} {B}""",
    "a barrier in a loop that is sure to run": f"""{A}
        scf.for %k = %zero to %half step %one {{{BARRIER}}} {B}""",
    "a view that is done in time": f"""%v = memref.cast %a : {TILE} to {TILE} {phase("%v")}
        {BARRIER} {B}""",
    "wholly rewritten on each trip": rewritten_by("put %a"),
    "rewritten by a strided loop": rewritten_by(
        f"""scf.if %low {{ scf.for %i = %t to %last step %half {{
        memref.store %x, %a[%i] : {TILE} }} }}"""
        f"memref.store %x, %a[%last] : {TILE}"
    ),
    "rewritten by an affine loop": rewritten_by(
        f"affine.for %i = 0 to 32 {{ affine.store %x, %a[%i * 2] : {TILE}"
        f"  affine.store %x, %a[%i * 2 + 1] : {TILE} }}"
    ),
    "rewritten by vectors": rewritten_by(
        f"""%v = vector.broadcast %x : f32 to vector<2xf32>  %i = arith.addi %t, %t : index
        scf.if %low {{ vector.store %v, %a[%i] : {TILE}, vector<2xf32> }}"""
    ),
    "rewritten by a fill": rewritten_by(f"linalg.fill ins(%x : f32) outs(%a : {TILE})"),
    "a copy that was waited for": COPY + WAIT + BARRIER + B,
    "threads that meet again at a barrier": f"""cf.cond_br %low, ^some, ^all
        ^some: put %a  cf.br ^all
        ^all: {BARRIER} {B}""",
    "a while loop with a uniform count": f"""%r:2 = scf.while (%i = %zero, %s = %t)
        : (index, index) -> (index, index) {{
          %go = arith.cmpi ult, %i, %n : index  scf.condition(%go) %i, %s : index, index
        }} do {{ ^bb0(%j: index, %u: index): {A} {BARRIER} {B} {BARRIER}
          %next = arith.addi %j, %one : index  scf.yield %next, %u : index, index }}""",
}

KEEP_APART = {
    "no barrier between": A + B,
    "a barrier that may be skipped": f"{A} scf.if %flag {{{BARRIER}}} {B}",
    "a barrier in a loop that may not run": f"{A} {LOOP} {{{BARRIER}}} {B}",
    "a barrier that only some threads reach": f"scf.if %low {{ {A} {BARRIER} {B} }}",
    "a barrier in a loop whose count differs by thread": f"""scf.for %k = %zero to %t step %one
        {{ {A} {BARRIER} {B} {BARRIER} }}""",
    "a barrier under a condition that was loaded": f"""%l = memref.load %out[%zero] : memref<64xf32>
        %c = arith.cmpf ogt, %l, %x : f32  scf.if %c {{ {A} {BARRIER} {B} }}""",
    "a barrier after some threads left": f"""cf.cond_br %low, ^stay, ^leave
        ^stay: {A} {BARRIER} {B} cf.br ^leave
        ^leave:""",
    "two arms that run side by side": "scf.if %low { put %a } else { put %b }",
    "no barrier on the back edge": f"{LOOP} {{ {A} {BARRIER} {B} }}",
    "no barrier on the back edge of plain blocks": f"""cf.br ^loop
        ^loop: {A} {BARRIER} {B} cf.cond_br %flag, ^loop, ^done
        ^done:""",
    "read after the other's phase": f"put %a {BARRIER} {B} {BARRIER} get %a",
    "read before it is rewritten": f"{LOOP} {{ get %a {BARRIER} put %a {BARRIER} {B} {BARRIER} }}",
    "only half rewritten": rewritten_by("scf.if %low { put %a }"),
    "rewritten only sometimes": rewritten_by("scf.if %flag { put %a }"),
    "read while it is rewritten": rewritten_by("put %a get %a"),
    "rewritten after some threads ended": rewritten_by("scf.if %low { nvvm.exit } put %a"),
    "rewritten at an unknown place": rewritten_by(f"memref.store %x, %a[%k] : {TILE}"),
    "a subview that is used late": f"""%v = memref.subview %a[0] [64] [1] : {TILE} to {TILE}
        put %a {BARRIER} {B} {BARRIER} get %v""",
    "a select": f"%v = arith.select %flag, %a, %b : {TILE} put %a {BARRIER} put %v",
    "a region's result": f"""put %a {BARRIER} {B} {BARRIER}
        %v = scf.if %flag -> {TILE} {{ scf.yield %a : {TILE} }} else {{ scf.yield %b : {TILE} }}
        get %v""",
    "buffers that a loop swaps": f"""%r:2 = {LOOP}
        iter_args(%p = %a, %q = %b) -> ({TILE}, {TILE}) {{
        put %p {BARRIER} scf.yield %q, %p : {TILE}, {TILE} }}""",
    "a block's argument": f"""put %a {BARRIER} {B} {BARRIER}
        cf.br ^next(%a : {TILE}) ^next(%v: {TILE}): get %v""",
    "an escape": f'"my.keep"(%a) : ({TILE}) -> () {BARRIER} {B}',
    "an address": f"""%p = memref.extract_aligned_pointer_as_index %a : {TILE} -> index {BARRIER}
        {B}""",
    "an unknown region": f""""my.later"() ({{ put %a "my.end"() : () -> () }}) : () -> ()
        {BARRIER} {B}""",
    "a copy that still runs": COPY + BARRIER + B + WAIT,
    "a wait that leaves a group running": COPY + WAIT + "{numGroups = 1 : i32}" + BARRIER + B,
    "a wait that may be skipped": COPY + f"scf.if %flag {{ {WAIT} }}" + BARRIER + B,
}


@pytest.mark.parametrize("case", SHARE)
def test_bytes_are_shared(case):
    assert shared_bytes(merged(kernel(SHARE[case]))) == 256


@pytest.mark.parametrize("case", KEEP_APART)
def test_the_kernel_is_left_alone(case):
    text = kernel(KEEP_APART[case])
    assert merged(text) == merged(text, "none")


def test_two_phase_takes_256_bytes_and_512_without_its_second_barrier():
    first, second, rest = TWO_PHASE.split("gpu.barrier", 2)
    assert shared_bytes(merged(TWO_PHASE)) == 256
    assert shared_bytes(merged(f"{first}gpu.barrier{second}{rest}")) == 512


def test_a_function_that_is_no_kernel_is_left_alone():
    assert shared_bytes(merged(kernel(A + BARRIER + B, marks=""))) == 512


@pytest.mark.parametrize("allocation", ["memref.alloc", "memref.alloca"])
def test_allocations_in_a_loop_are_new_on_each_trip(allocation):
    body = f"""{LOOP} {{ %a = {allocation}() : {TILE}  %b = {allocation}() : {TILE}
        scf.if %low {{ put %a }} {BARRIER} get %a {BARRIER} scf.if %low {{ put %b }} {BARRIER}
        get %b {BARRIER} }}"""
    output = merged(kernel(body, workgroup=""))
    assert (shared_bytes(output), output.count(f'"{allocation}"')) == (256, 1)


def test_an_allocation_that_outlives_its_trip_stays_out():
    body = f"""%r = {LOOP} iter_args(%old = %a) -> {TILE} {{ %new = memref.alloc() : {TILE}
        put %new {BARRIER} get %old {BARRIER} scf.yield %new : {TILE} }} {BARRIER} {B}"""
    output = merged(kernel(body))
    assert (shared_bytes(output), output.count('"memref.alloc"')) == (512, 1)


def test_the_arena_is_freed_in_place_of_its_buffers():
    body = f"""%a = memref.alloc() : {TILE} {A} memref.dealloc %a : {TILE} {BARRIER}
        %b = memref.alloc() : {TILE} {B} memref.dealloc %b : {TILE}"""
    names = tools.op_names(merged(kernel(body, workgroup="")))
    assert (names.count("memref.dealloc"), names[-2]) == (1, "memref.dealloc")


def test_offsets_respect_element_types_and_stated_alignments():
    odd, wide = "memref<301xi8, 3>", "memref<2xf64, 3>"
    body = f"""%byte = arith.constant 1 : i8  %double = arith.constant 1.0 : f64 {A} {BARRIER}
        memref.store %byte, %odd[%t] : {odd}  memref.store %double, %wide[%zero] : {wide}"""
    workgroup = f"%a: {TILE}, %odd: {odd} {{llvm.align = 64}}, %wide: {wide}"
    output = tools.mlir_opt(merged(kernel(body, workgroup)))
    assert "memref<320xi8, 3> {llvm.align = 64 : i64}" in output
    assert re.search(rf"\[%c304\]\[\] : .* to {wide}", output)


def test_a_buffer_that_escapes_keeps_its_own_attribution():
    body = f'"my.tma"(%c) : ({TILE}) -> () {A} {BARRIER} {B}'
    output = tools.mlir_opt(merged(kernel(body, f"%a: {TILE}, %b: {TILE}, %c: {TILE}")))
    assert re.search(rf"workgroup\(%\w+ : memref<256xi8, 3> {{.*}}, %\w+ : {TILE}\)", output)


def test_attributions_need_no_memory_space():
    assert "memref<256xi8>" in merged(kernel(A + BARRIER + B).replace(TILE, "memref<64xf32>"))


def test_a_vector_of_bits_does_not_rewrite_an_array_of_them():
    bits = "memref<64xi1, 3>"
    body = f"""{LOOP} {{ %v = vector.broadcast %flag : i1 to vector<64xi1>
        vector.store %v, %a[%zero] : {bits}, vector<64xi1> {BARRIER}
        %bit = memref.load %a[%t] : {bits}  vector.print %bit : i1 {BARRIER} {B} {BARRIER} }}"""
    text = kernel(body, f"%a: {bits}, %b: {TILE}")
    assert merged(text) == merged(text, "none")


def launch(body):
    body = re.search(r"(?s)%zero = .*(?=gpu.return)", kernel(body))[0]
    return f"""memref.global "private" @other : memref<3xi8, 3>
      func.func @f(%out: memref<64xf32>, %x: f32, %n: index) {{
        %c1 = arith.constant 1 : index  %c64 = arith.constant 64 : index
        gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %n, %g1 = %c1, %g2 = %c1)
            threads(%t0, %t1, %t2) in (%s0 = %c64, %s1 = %c1, %s2 = %c1)
            workgroup(%a: {TILE}, %b: {TILE}) private(%p: memref<4xf32>) {{
              {body} gpu.terminator }}
        return }}"""


@pytest.mark.parametrize(
    "other",
    [
        "%g = memref.get_global @other : memref<3xi8, 3>",
        f"%c = memref.alloc() {{alignment = 128}} : {TILE} {phase('%c')}",
    ],
)
def test_a_launch_whose_arena_might_be_misaligned_is_left_alone(other):
    text = launch(other + BARRIER + A + BARRIER + B)
    assert merged(text) == merged(text, "none")


def test_a_launch_keeps_its_private_memory_and_lowers_to_nvvm():
    output = merged(launch(rewritten_by("put %a")))
    assert re.search(r"workgroup\(%\w+ : memref<256xi8, 3>\) private\(", tools.mlir_opt(output))
    passes = "gpu-kernel-outlining,convert-scf-to-cf,gpu.module(convert-gpu-to-nvvm)"
    lowered = tools.mlir_opt(output, f"--pass-pipeline=builtin.module({passes})")
    assert re.findall(r"llvm.mlir.global .*array<(.*)>", lowered) == ["256 x i8"]


SEEDS = range(int(os.environ.get("SAMEBYTES_SEEDS", "80")) * 2)


@pytest.fixture(scope="module")
def random_kernels():
    kernels = [RandomKernel(seed) for seed in SEEDS]
    joined = "\n// -----\n".join(each.text() for each in kernels)
    texts = tools.mlir_opt(joined, "--split-input-file", "--mlir-print-op-generic").split(
        "// -----"
    )
    return list(zip(kernels, texts, strict=True))


def test_random_kernels_have_no_race_between_buffers(random_kernels):
    outputs = [optimize(text, "merge-shared-memory") for _, text in random_kernels]
    tools.mlir_opt("// -----\n".join(outputs), "--split-input-file")
    for seed, ((kernel, _), output) in enumerate(zip(random_kernels, outputs, strict=True)):
        assert first_fault(kernel, offsets_in(output)) is None, seed
    assert sum(bool(offsets_in(output)) for output in outputs) > len(outputs) / 3


def test_the_simulator_catches_a_careless_layout(random_kernels):
    faults = [first_fault(each, dict.fromkeys(each.attributions, 0)) for each, _ in random_kernels]
    assert any("races" in each for each in faults if each)
    assert any("reads what" in each for each in faults if each)


def test_spelling_does_not_matter_and_a_second_run_changes_nothing(random_kernels):
    for seed, (_, text) in enumerate(random_kernels[: len(SEEDS) // 4]):
        output = optimize(text, PIPELINE)
        assert optimize(scramble(text, seed), PIPELINE) == output, seed
        assert optimize(output, PIPELINE) == output, seed
