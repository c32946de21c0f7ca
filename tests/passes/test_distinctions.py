"""What the next compiler can tell apart stays apart, in every pass that merges or swaps."""

from pathlib import Path

import pytest

from samebytes import fingerprint, optimize
from tests.support import tools
from tests.support.forms import ANY_ORDER

CASES = Path(__file__).parent / "cases"

each_pass = pytest.mark.parametrize("passes", ["cse", "normalize", ANY_ORDER])


def case(name):
    return tools.generic((CASES / f"{name}.mlir").read_text())


def freed(text):
    """What each `memref.dealloc` is given, once MLIR has bufferized."""
    lines = tools.mlir_opt(text, "--one-shot-bufferize=bufferize-function-boundaries").splitlines()
    return [line.split()[1] for line in lines if "memref.dealloc" in line]


@each_pass
@pytest.mark.parametrize(("name", "count"), [("double_free", 3), ("double_free_calls", 2)])
def test_each_tensor_is_freed_once(name, count, passes):
    buffers = freed(optimize(case(name), passes))
    assert len(buffers) == len(set(buffers)) == count


@pytest.mark.parametrize("any_order", [False, True])
def test_a_double_free_has_a_hash_of_its_own(any_order):
    text = (CASES / "double_free_calls.mlir").read_text()
    twice = text.replace("dealloc_tensor %b", "dealloc_tensor %a")
    assert len({fingerprint(tools.generic(e), any_order=any_order) for e in (text, twice)}) == 2


@each_pass
def test_tensors_that_a_callee_makes_and_its_caller_frees_as_buffers_stay_two(passes):
    text = """func.func @make(%v: f32) -> (tensor<4xf32>, tensor<4xf32>) {
          %a = tensor.splat %v : tensor<4xf32>  %b = tensor.splat %v : tensor<4xf32>
          return %a, %b : tensor<4xf32>, tensor<4xf32> }
        func.func @main(%v: f32) {
          %a, %b = call @make(%v) : (f32) -> (tensor<4xf32>, tensor<4xf32>)
          %m = bufferization.to_buffer %a : tensor<4xf32> to memref<4xf32>
          %n = bufferization.to_buffer %b : tensor<4xf32> to memref<4xf32>
          memref.dealloc %m : memref<4xf32>  memref.dealloc %n : memref<4xf32>  return }"""
    names = tools.op_names(optimize(tools.generic(text), passes))
    assert (names.count("tensor.splat"), names.count("bufferization.to_buffer")) == (2, 2)


TENSOR = "tensor<4xf32>"
WRITTEN = f"%u = tensor.insert %two into %t[%c0] : {TENSOR}"
READ = f"tensor.extract %t[%c0] : {TENSOR}"
COPIES = {
    "a later copy of a read": f"%x = {READ} {WRITTEN} %y = {READ} %z = arith.addf %x, %y : f32"
    " vector.print %z : f32",
    "a read that could come first": f"{WRITTEN} %y = {READ} vector.print %y : f32",
    "a dead read": f"{WRITTEN} %y = {READ}",
    "a carried value that stays the same": f"""%r:2 = scf.for %k = %c0 to %n step %n
        iter_args(%a = %t, %b = %t) -> ({TENSOR}, {TENSOR}) {{
        %next = tensor.insert %two into %a[%k] : {TENSOR}  scf.yield %next, %b : {TENSOR}, {TENSOR}
        }}  %u = tensor.cast %r#0 : {TENSOR} to {TENSOR}""",
}


@each_pass
@pytest.mark.parametrize("reason", COPIES)
def test_a_tensor_that_was_copied_for_any_reason_still_is(reason, passes):
    first = "%r#1" if "carried" in reason else "%t"
    text = f"""func.func @f(%v: f32, %two: f32, %c0: index, %n: index) {{
        %t = tensor.splat %v : {TENSOR}  {COPIES[reason]}
        %last = tensor.extract %u[%n] : {TENSOR}  vector.print %last : f32
        bufferization.dealloc_tensor {first} : {TENSOR}  bufferization.dealloc_tensor %u : {TENSOR}
        return }}"""
    before, after = (
        tools.mlir_opt(each, "--one-shot-bufferize").count("memref.alloc(")
        for each in (text, optimize(tools.generic(text), passes))
    )
    assert after == before > 1


@each_pass
def test_two_destinations_stay_two(passes):
    fill = f"""%e{{0}} = tensor.empty() : {TENSOR}  %r{{0}} =
        bufferization.materialize_in_destination %{{0}}
        in %e{{0}} : ({TENSOR}, {TENSOR}) -> {TENSOR}"""
    text = f"""func.func @f(%a: {TENSOR}, %b: {TENSOR}) -> ({TENSOR}, {TENSOR}) {{
        {fill.format("a")}  {fill.format("b")}  return %ra, %rb : {TENSOR}, {TENSOR} }}"""
    lowered = tools.mlir_opt(optimize(tools.generic(text), passes), "--one-shot-bufferize")
    assert lowered.count("memref.alloc(") == 2


@each_pass
def test_dead_code_gives_no_tensor_an_identity(passes):
    text = """func.func @f(%v: f32) -> (tensor<4xf32>, tensor<4xf32>) {{
        %a = tensor.splat %v : tensor<4xf32>  %b = tensor.splat %v : tensor<4xf32>  {}
        return %a, %b : tensor<4xf32>, tensor<4xf32> }}""".format
    dead = "%m = bufferization.to_buffer %a : tensor<4xf32> to memref<4xf32>"
    assert optimize(tools.generic(text(dead)), passes) == optimize(tools.generic(text("")), passes)


@each_pass
def test_sparse_tensors_are_filled_apart(passes):
    lowered = tools.mlir_opt(optimize(case("sparse_empties"), passes), "--sparsifier")
    assert tools.run_main(lowered).stdout.split() == ["1"]


@each_pass
def test_an_unknown_op_keeps_the_loops_that_it_may_need(passes):
    assert "scf.for" in tools.mlir_opt(optimize(case("acc_empty_loop"), passes))
    nest = """func.func @f(%n: index) { acc.loop {
        scf.for %i = %n to %n step %n { scf.parallel (%j) = (%n) to (%n) step (%n) { } }
        acc.yield } attributes {independent = [#acc.device_type<none>], collapse = [2],
          collapseDeviceType = [#acc.device_type<none>]}  return }"""
    assert "scf.parallel" in tools.mlir_opt(optimize(tools.generic(nest), passes))
    guarded = """func.func @f(%n: index, %c: i1) { acc.loop {
        scf.if %c { scf.for %i = %n to %n step %n { } }
        acc.yield } attributes {independent = [#acc.device_type<none>]}  return }"""
    assert "scf.for" in tools.mlir_opt(optimize(tools.generic(guarded), passes))


ASSUMING = """func.func @f(%x: i32, %y: i32, %c: i1) {{
    %outer = arith.cmpi slt, %y, %x : i32  vector.print %outer : i1
    {} {{ %inner = arith.cmpi sgt, %x, %y : i32  llvm.intr.assume %inner : i1 }}
    %later = arith.cmpi sgt, %x, %y : i32  vector.print %later : i1
    %a = arith.sitofp %x : i32 to f32  %b = arith.sitofp %x : i32 to f32
    vector.print %a : f32  vector.print %b : f32  return }}""".format


@pytest.mark.parametrize("passes", ["sort-commutative,cse", "normalize", ANY_ORDER])
def test_an_assumed_comparison_stays_under_its_guard_and_unlike_earlier_ones(passes):
    output = optimize(tools.generic(ASSUMING("scf.if %c")), passes)
    after_mlir = tools.mlir_opt(output, "--cse")
    assert "arith.cmpi" in after_mlir.partition("scf.if")[2].partition("}")[0]
    assert output.count("arith.sitofp") == 1


def test_an_assumption_with_no_guard_keeps_nothing_apart():
    text = ASSUMING("").replace("{ %inner", "%inner").replace("i1 }", "i1")
    assert optimize(tools.generic(text)).count("arith.cmpi") == 1


SHARDED = """module attributes {{mhlo.num_partitions = {} : i32}} {{
    func.func private @twice(%a: tensor<8xf32>) -> tensor<8xf32> {{
      %0 = "stablehlo.add"(%a, %a) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
      return %0 : tensor<8xf32> }}
    func.func @main(%a: tensor<8xf32>, %b: tensor<8xf32>, %s: tensor<f32>) {{
      %0 = "stablehlo.multiply"(%b, %a) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
      %1 = "stablehlo.multiply"(%b, %a) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
      %2 = call @twice(%1) : (tensor<8xf32>) -> tensor<8xf32>
      %3 = "stablehlo.abs"(%s) : (tensor<f32>) -> tensor<f32>
      %4 = "stablehlo.abs"(%s) : (tensor<f32>) -> tensor<f32>
      "my.use"(%0, %2, %3, %4) : (tensor<8xf32>, tensor<8xf32>, tensor<f32>, tensor<f32>) -> ()
      return }} }}""".format


@pytest.mark.parametrize("passes", ["normalize", ANY_ORDER])
def test_where_shardings_are_inferred_only_scalars_change(passes):
    parts = '"stablehlo.multiply"(%arg1, %arg0)', "func.call", "stablehlo.abs"
    for partitions, counts in (4, [2, 1, 1]), (1, [0, 0, 1]):
        output = optimize(tools.generic(SHARDED(partitions)), passes)
        assert [output.count(each) for each in parts] == counts


@each_pass
def test_nothing_merges_across_a_stablehlo_branch(passes):
    wide = '"stablehlo.broadcast_in_dim"(%v) : (tensor<f32>) -> tensor<8xf32>'
    text = f"""%v, %i = "my.inputs"() : () -> (tensor<f32>, tensor<i32>)  %0 = {wide}
        %1 = "stablehlo.case"(%i) ({{ %2 = {wide}
          "stablehlo.return"(%2) : (tensor<8xf32>) -> () }}) : (tensor<i32>) -> tensor<8xf32>
        "my.use"(%0, %1) : (tensor<8xf32>, tensor<8xf32>) -> ()"""
    assert optimize(text, passes, generic=True).count("broadcast_in_dim") == 2
