"""Kernels of several blocks, launches, and memrefs that control flow chooses."""

import random

import numpy as np
import pytest

from samebytes import InputError
from tests.lowering import samples
from tests.support import lowering, tools
from tests.support.lowering import kernel

ROW = "memref<16xi64>"


def random_graph(seed):
    """A function whose back edges go to dominators. Blocks use their dominators' values
    directly."""
    rng = random.Random(seed)
    count = rng.randint(3, 10)
    edges = [
        [n + 1, *rng.choices(range(n + 1, count), k=rng.choice([0, 1, 1, 2]))]
        for n in range(count - 1)
    ]
    for n in range(1, count - 1):
        if rng.random() < 0.3 and any(n + 1 in each for each in edges[:n]):
            edges[n] = edges[n][1:]
    dominators = [{0}]
    for n in range(1, count):
        dominators.append(
            {n} | set.intersection(*[dominators[p] for p in range(n) if n in edges[p]])
        )
    text = """func.func @f(%x: i64) -> i64 {
        %fuel0 = arith.constant 9 : i64  %one = arith.constant 1 : i64"""
    for n, targets in enumerate([*edges, []]):
        text += f" ^b{n}(%a{n}: i64, %fuel{n}: i64):" if n else " %a0 = arith.addi %x, %one : i64"
        earlier = rng.choice(
            [f"%{kind}{d}" for d in sorted(dominators[n] - {n}) for kind in "av"] or ["%x"]
        )
        text += f""" %k{n} = arith.constant {rng.randrange(3, 99, 2)} : i64
            %p{n} = arith.muli %a{n}, %k{n} : i64  %v{n} = arith.addi %p{n}, {earlier} : i64
            %s{n} = arith.remui %v{n}, %k{n} : i64  %c{n} = arith.trunci %s{n} : i64 to i1"""
        jumps = [f"^b{each}(%v{n}, %fuel{n} : i64, i64)" for each in targets]
        if n and rng.random() < 0.4:
            back = rng.choice(sorted(dominators[n] - {0}))
            text += f""" %less{n} = arith.subi %fuel{n}, %one : i64
                %has{n} = arith.cmpi sgt, %fuel{n}, %one : i64
                %again{n} = arith.andi %has{n}, %c{n} : i1
                cf.cond_br %again{n}, ^b{back}(%v{n}, %less{n} : i64, i64), ^on{n}  ^on{n}:"""
        if len(jumps) == 3:
            text += f""" %three{n} = arith.constant 3 : i64
                %w{n} = arith.remui %s{n}, %three{n} : i64
                cf.switch %w{n} : i64, [default: {jumps[0]}, 2: {jumps[1]}, 0: {jumps[2]}]"""
        elif len(jumps) == 2:
            text += f" cf.cond_br %c{n}, {jumps[0]}, {jumps[1]}"
        else:
            text += f" cf.br {jumps[0]}" if jumps else f" func.return %v{n} : i64"
    return text + "}"


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_agrees_with_the_cpu(seed):
    body = f"""%x = memref.load %m0[%i] : {ROW}  %r = func.call @f(%x) : (i64) -> i64
        memref.store %r, %m1[%i] : {ROW}"""
    arrays = [np.arange(16) * 977, np.zeros(16, np.int64)]
    program = arrays, [ROW] * 2, body, 16, random_graph(seed)
    assert lowering.on_the_device(*program).tolist() == lowering.on_the_cpu(*program).tolist()


def test_threads_meet_again_after_a_loop_that_they_leave_apart():
    body = """%t = gpu.thread_id x  %z = index.constant 0  %one = index.constant 1
        cf.br ^head(%z : index)
        ^head(%i: index): %v = index.casts %i : index to i32  %more = index.cmp ult(%i, %t)
        %next = index.add %i, %one  cf.cond_br %more, ^head(%next : index), ^end
        ^end: %r = gpu.subgroup_reduce add %v : (i32) -> i32
        memref.store %r, %m[%t] : memref<8xi32>"""
    (found,) = lowering.run(kernel("%m: memref<8xi32>", body, size=8), np.zeros(8, "i4"))
    assert found.tolist() == [28] * 8


def test_a_loop_with_two_entries_is_refused():
    body = """cf.cond_br %p, ^a, ^b  ^a: gpu.barrier  cf.br ^b
        ^b: gpu.barrier  %q = memref.load %m[] : memref<i1>  cf.cond_br %q, ^a, ^end  ^end:"""
    with pytest.raises(InputError, match="no loop may have two entries"):
        lowering.compiled(kernel("%p: i1, %m: memref<i1>", body))


VIEW = "memref<4xi64, strided<[?], offset: ?>>"
CHOICES = f"""%c0 = index.constant 0  %c1 = index.constant 1  %c2 = index.constant 2
    %own = memref.alloca() : {ROW}  %table = memref.get_global @table : {ROW}
    affine.for %k = 0 to 16 {{
      %n = index.casts %k : index to i64  memref.store %n, %own[%k] : {ROW} }}
    %bit = index.and %i, %c1  %odd = index.cmp eq(%bit, %c1)  %low = index.shru %i, %c2
    %a = memref.subview %m0[%low] [4] [%c2] : {ROW} to {VIEW}
    %b = memref.subview %own[%bit] [4] [%c1] : {ROW} to {VIEW}
    %c = memref.subview %table[%c1] [4] [%low] : {ROW} to {VIEW}"""
CARRYING = {
    "select": "%v = arith.select %odd, %a, %b : V",
    "if": "%v = scf.if %odd -> V { scf.yield %c : V } else { scf.yield %a : V }",
    "switch": """%v = scf.index_switch %low -> V case 0 { scf.yield %a : V }
        case 2 { scf.yield %b : V } default { scf.yield %c : V }""",
    "rotation": """%v, %y, %z = scf.for %k = %c0 to %i step %c1
        iter_args(%p = %a, %q = %b, %s = %c) -> (V, V, V) { scf.yield %q, %s, %p : V, V, V }""",
    "while": """%v, %n = scf.while (%p = %a, %k = %c0) : (V, index) -> (V, index) {
          %go = index.cmp ult(%k, %low)  scf.condition(%go) %p, %k : V, index
        } do { ^bb(%p: V, %k: index): %e = memref.load %p[%bit] : V  memref.store %e, %b[%k] : V
          %next = index.add %k, %c1  %q = arith.select %odd, %b, %c : V
          scf.yield %q, %next : V, index }""",
}


@pytest.mark.parametrize("body", CARRYING.values(), ids=CARRYING)
def test_a_chosen_memref_agrees_with_the_cpu(body):
    use = f"%r = memref.load %v[%c2] : V  memref.store %r, %m1[%i] : {ROW}"
    table = f'memref.global "private" constant @table : {ROW} = dense<{list(range(50, 66))}>'
    arrays = [np.arange(16) * -7, np.zeros(16, np.int64)]
    program = arrays, [ROW] * 2, f"{CHOICES} {body} {use}".replace("V", VIEW), 16, table
    assert lowering.on_the_device(*program).tolist() == lowering.on_the_cpu(*program).tolist()


def test_two_buffers_take_turns():
    text = samples.newer_kernels()[2]
    values = np.arange(64, dtype="f4") + 5
    assert [lowering.run(text, values, n)[0][0] for n in range(4)] == [5, 5, 2, 2]


def test_a_loop_cannot_carry_what_it_allocates():
    body = """%r = affine.for %k = 0 to 9 iter_args(%old = %m) -> memref<f32> {
        %new = memref.alloc() : memref<f32>  memref.store %x, %new[] : memref<f32>
        %v = memref.load %old[] : memref<f32>  memref.store %v, %m[] : memref<f32>
        affine.yield %new : memref<f32> }"""
    with pytest.raises(InputError, match="cannot carry a memref that a loop allocates"):
        lowering.compiled(kernel("%m: memref<f32>, %x: f32", body))


def test_a_launch_takes_what_it_uses_in_the_order_of_its_function():
    (interface,) = lowering.compiled(samples.LAUNCH).interfaces
    assert (interface.name, interface.argument_types) == ("scale_kernel", ["memref<?xf32>", "f32"])
    assert (interface.workgroup_size, interface.grid_size) == ([4, 1, 1], [2, 1, 1])
    (found,) = lowering.run(samples.LAUNCH, np.arange(7, dtype="f4"), 3, grid=None)
    assert found.tolist() == [9 * n for n in range(7)]


def test_a_linalg_op_runs_as_mlir_maps_it_to_a_launch():
    text = """func.func @product(%a: memref<3x4xf32>, %b: memref<4x5xf32>, %c: memref<3x5xf32>) {
        linalg.matmul ins(%a, %b : memref<3x4xf32>, memref<4x5xf32>) outs(%c : memref<3x5xf32>)
        return }"""
    passes = "convert-linalg-to-parallel-loops gpu-map-parallel-loops convert-parallel-loops-to-gpu"
    text = tools.mlir_opt(text, *[f"--{each}" for each in passes.split()], "--canonicalize")
    a, b = np.arange(12, dtype="f4").reshape(3, 4), np.arange(20, dtype="f4").reshape(4, 5)
    found = lowering.run(text, a, b, np.ones((3, 5), "f4"), grid=None)
    assert found[2].tolist() == (a @ b + 1).tolist()


def test_each_launch_of_a_function_gets_a_name():
    start, end = samples.LAUNCH.index("gpu.launch"), samples.LAUNCH.index("return")
    text = samples.LAUNCH[:end] + samples.LAUNCH[start:]
    names = [each.name for each in lowering.compiled(text).interfaces]
    assert names == ["scale_kernel", "scale_kernel_1"]


def launching(before, body, around="", visibility=""):
    return f"""{around} func.func {visibility} @f(%a: {ROW}, %b: {ROW}) {{
        %c0 = index.constant 0  %c1 = index.constant 1  {before}
        gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
            threads(%t, %u, %v) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
          {body}  memref.store %r, %b[%t] : {ROW}  gpu.terminator }}
        return }}"""


CALLER = f"""func.func @main() {{ %out = memref.alloc() : {ROW}  %in = memref.alloc() : {ROW}
    func.call @f(%in, %out) : ({ROW}, {ROW}) -> ()  return }}"""


@pytest.mark.parametrize("around", ["", CALLER], ids=["unused", "called"])
def test_a_private_function_gives_its_launch_its_name_and_its_order_too(around):
    text = launching("", f"%r = memref.load %a[%c1] : {ROW}", around, "private")
    arrays = np.arange(16), np.full(16, 7)
    assert lowering.run(text, *arrays, features=["int64"])[1][:2].tolist() == [1, 7]
    assert lowering.compiled(text, features=["int64"]).interfaces[0].name == "f_kernel"


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (f"%m = memref.assume_alignment %b, 8 : {ROW}", 1),
        (
            f"""%m = memref.reinterpret_cast %b to offset: [0], sizes: [16], strides: [1]
                : {ROW} to {ROW}""",
            1,
        ),
        (f"%m = memref.get_global @table : {ROW}", 5),
    ],
    ids=["assume_alignment", "reinterpret_cast", "constant"],
)
def test_a_view_or_a_table_of_the_host_is_no_further_argument(before, expected):
    table = f'memref.global "private" constant @table : {ROW} = dense<5>'
    text = launching(before, f"%r = memref.load %m[%c1] : {ROW}", table)
    assert lowering.run(text, np.arange(16), features=["int64"])[0][0] == expected


def test_a_global_is_an_argument_only_where_the_host_alone_could_fill_it():
    def arguments(type, body):
        text = launching(
            f"%g = memref.get_global @g : {type}",
            f"{body} %r = memref.load %g[%c1] : {type}",
            f"memref.global @g : {type}",
        )
        return len(lowering.compiled(text, features=["int64"]).interfaces[0].argument_types)

    writing = f"""%h = memref.get_global @g : {ROW}  %n = arith.constant 3 : i64
        memref.store %n, %h[%t] : {ROW}"""
    assert [arguments(ROW, ""), arguments(ROW, writing), arguments("memref<4xi64, 3>", "")] == [
        2,
        1,
        1,
    ]


def flat_switch(count, shape, type="i32"):
    """Case n adds n to a number. In pairs, two cases have one block."""
    blocks = [n // 2 * 2 if shape == "in pairs" else n for n in range(count)]
    cases = "".join(f", {n - 3}: ^b{block}(%x : {type})" for n, block in enumerate(blocks))
    text = f"""%i = gpu.block_id x  %x = memref.load %m[%i] : memref<?x{type}>
        cf.switch %x : {type}, [default: ^end(%x : {type}){cases}]\n"""
    for n in sorted(set(blocks)):
        after = f"b{n + 1}" if shape == "falling through" and n + 1 < count else "end"
        text += f"""^b{n}(%a{n}: {type}): %c{n} = arith.constant {n} : {type}
            %s{n} = arith.addi %a{n}, %c{n} : {type}  cf.br ^{after}(%s{n} : {type})\n"""
    text += f"^end(%r: {type}): memref.store %r, %m[%i] : memref<?x{type}>"
    return kernel(f"%m: memref<?x{type}>", text)


ADDED_BY_CASE = {
    "apart": lambda n, count: n,
    "in pairs": lambda n, count: n // 2 * 2,
    "falling through": lambda n, count: sum(range(n, count)),
}


@pytest.mark.parametrize("shape", ADDED_BY_CASE)
@pytest.mark.parametrize(("type", "dtype"), [("i8", "i1"), ("i32", "i4"), ("i64", "i8")])
def test_a_switch_takes_its_case(shape, type, dtype):
    values = [*range(-5, 9), np.iinfo(dtype).min + 1]
    added = [ADDED_BY_CASE[shape](x + 3, 10) if -3 <= x < 7 else 0 for x in values]
    text, array = flat_switch(10, shape, type), np.array(values, dtype)
    (found,) = lowering.run(text, array, grid=len(values), features=lowering.ALL_TYPES)
    assert found.tolist() == (array + added).tolist()


@pytest.mark.parametrize("shape", ADDED_BY_CASE)
def test_a_flat_switch_is_neither_deep_nor_quadratic(shape):
    small, large = [len(lowering.binary(flat_switch(n, shape))) for n in (120, 1200)]
    assert large < 11 * small
