import os
import re
import sys

import numpy as np
import pytest
import tvm
from tvm import ir, te, tirx
from tvm.ir import prim
from tvm.script import from_source
from tvm.script import tirx as T

from samebytes.tir.tvm import CommonSubexprElim, enable
from tests.support import tools
from tests.support.first_pass import causes_and_first_pass_of
from tests.tir.support import releases
from tests.tir.tvm.random_functions import SIZE, RandomFunction, integer

SEEDS = int(os.environ.get("SAMEBYTES_SEEDS", "160")) // 2
WITHOUT_CSE = {"tirx.disable_cse_tir": True}


def eliminated(function):
    return CommonSubexprElim()(tvm.IRModule({"main": function}))["main"]


def bindings(function):
    """The right side of each, with a `>` for each scope that it is in."""
    found = re.findall(r"(?m)^    ( *)cse_v\d+: .*? = (.*)", eliminated(function).script())
    return [">" * (len(indent) // 4) + value for indent, value in found]


def compiled(function, config=None):
    with tvm.transform.PassContext(config=config or {}):
        return tvm.compile(function, target="llvm")


def results(executable, *arguments):
    data = tvm.runtime.tensor(np.arange(SIZE, dtype="int32") * 7 - 20)
    executable(data, *arguments)
    return data.numpy().tolist()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_function_computes_the_same(seed):
    function = RandomFunction(seed).function
    ours = eliminated(function)
    assert tirx.analysis.verify_well_formed(ours)
    with enable():
        executables = [compiled(function), compiled(ours, WITHOUT_CSE)]
    plain = compiled(function, WITHOUT_CSE)
    for arguments in [(0, 0), (5, 0), (0, 3), (7, 2), (-4, 9)]:
        assert [results(each, *arguments) for each in executables] == [
            results(plain, *arguments)
        ] * 2


def test_the_random_functions_repeat_themselves():
    assert sum(len(bindings(RandomFunction(seed).function)) for seed in range(20)) > 100


def test_names_do_not_matter_and_a_second_run_changes_nothing():
    for seed in range(30):
        first, second = [eliminated(RandomFunction(seed, names).function) for names in (1, 2)]
        ir.assert_structural_equal(first, second)
        ir.assert_structural_equal(first, eliminated(first))


def test_operands_commute_comparisons_mirror_and_pure_calls_merge():
    @T.prim_func
    def main(out: T.Buffer((8,), "float32"), a: T.float32, b: T.float32):
        out[0] = T.exp(a + b)
        out[1] = T.exp(b + a) * (b + a)
        out[2] = T.Select(a < b, a - b, T.min(a, b))
        out[3] = T.Select(b > a, b - a, T.min(b, a))

    assert bindings(main) == ["a + b", "T.exp(cse_v1)", "a < b"]


def test_constants_differ_by_type_and_bits():
    @T.prim_func
    def main(out: T.Buffer((8,), "float32"), a: T.float32, n: T.int32):
        out[0] = prim.Mul(a, T.float32(0.0)) + T.Cast("float32", T.Cast("int8", n))
        out[1] = prim.Mul(a, T.float32(-0.0)) + T.Cast("float32", T.Cast("uint8", n))

    assert bindings(main) == []


def test_a_binding_goes_to_the_innermost_scope_that_covers_its_uses():
    @T.prim_func
    def main(out: T.Buffer((8,), "int32"), a: T.int32, b: T.int32):
        for i in range(8):
            if i < a:
                out[i] = (a * b) * (a * b) + (a - b)
            else:
                out[i] = a - b

    assert bindings(main) == [">a - b", ">>a * b"]


def test_a_load_is_reused_until_a_write():
    @T.prim_func
    def main(data: T.Buffer((8,), "int32"), out: T.Buffer((8,), "int32")):
        out[0] = data[1] * data[1] + data[2]
        out[1] = data[2]
        out[2] = data[3] + T.call_extern("int32", "change") + data[3]
        out[3] = T.if_then_else(out[0] < 8, data[out[0]] * data[out[0]], 0)

    assert bindings(main) == ["data[1]"]


def test_an_assertion_is_a_guard():
    @T.prim_func
    def main(out: T.Buffer((16,), "int32"), a: T.int32, b: T.int32):
        assert a * b > 0, "not positive"
        out[0] = T.truncdiv(64, a * b) * T.truncdiv(64, a * b)

    assert bindings(main) == ["a * b", "T.Div(64, cse_v1)"]
    with enable(), pytest.raises(RuntimeError, match="not positive"):
        results(compiled(main), 0, 0)


LEAVING = """@T.prim_func
def main(data: T.Buffer((16,), "int32"), a: T.int32, b: T.int32):
    for i in range(8):
        v: T.let = data[0] + a
        {}
        data[i] = T.truncdiv(a, b) * T.truncdiv(a, b) + data[b] * data[b] + v
"""


@pytest.mark.parametrize(
    "statement",
    [
        'assert b != 0, "zero"',
        "if b == 0: return 0",
        "if b == 0: break",
        "if b == 0: continue",
        "while b == 0: T.evaluate(0)",
        'T.call_extern("int32", "exit_if_zero", b)',
        'w: T.let = T.call_extern("int32", "exit_if_zero", b)',
    ],
)
def test_what_may_trap_or_read_stays_on_its_side_of_what_may_leave(statement):
    script = eliminated(from_source(LEAVING.format(statement))).script()
    found = re.findall(r"data\[0\]|b [!=]= 0|exit_if_zero|T.Div|data\[b\]", script)
    assert found[:1] + sorted(found[2:]) == ["data[0]", "T.Div", "data[b]"]


def test_the_extent_of_a_loop_keeps_its_loads():
    @T.prim_func
    def main(data: T.Buffer((8,), "int32")):
        for i in range(data[0] * data[0]):
            data[i] = 0

    assert bindings(main) == []


def test_a_scheduled_operator_computes_the_same():
    source = te.placeholder((SIZE,), "int32")
    result = te.compute((SIZE,), lambda i: (source[i] + i) * (i + source[i]))
    schedule = tvm.s_tir.Schedule(te.create_prim_func([source, result]))
    outer, inner = schedule.split(*schedule.get_loops("compute"), [None, 4])
    schedule.parallel(outer)
    schedule.vectorize(inner)
    assert len(bindings(schedule.mod["main"])) == 1
    out = tvm.runtime.tensor(np.zeros(SIZE, "int32"))
    with enable():
        data = results(compiled(schedule.mod["main"]), out)
    assert out.numpy().tolist() == [(each + i) ** 2 for i, each in enumerate(data)]


def test_volatile_loads_stay():
    @T.prim_func
    def main(out: T.Buffer((8,), "int32")):
        flag = T.alloc_buffer((1,), "int32", annotations={"tirx.volatile": True})
        out[0] = flag[0] - flag[0] * 2

    assert bindings(main) == []


def test_nothing_leaves_a_kernel_or_a_block():
    @T.prim_func
    def main(out: T.Buffer((8,), "int32"), a: T.int32):
        out[0] = a * 3
        for i in T.thread_binding(8, thread="threadIdx.x"):
            out[i] = a * 3
        with T.attr(0, "compute_scope", "part"):
            out[1] = (a * 3) * (a * 3)

    assert bindings(main) == [">a * 3"]


def test_a_variable_that_is_bound_twice_has_two_meanings():
    out, i = tirx.decl_buffer((SIZE,), "int32", "out"), ir.Var("i", "int32")
    store = tirx.BufferStore(out, i * i, [i])
    loop = tirx.For(i, integer(0), integer(4), tirx.ForKind.SERIAL, store)
    assert bindings(tirx.PrimFunc([out], tirx.SeqStmt([loop, loop]))) == []


def test_a_deep_expression_needs_no_recursion():
    out, value = tirx.decl_buffer((1,), "int32", "out"), (a := ir.Var("a", "int32"))
    for _ in range(1500):
        value = prim.Mul(value, a)
    function = tirx.PrimFunc([out, a], tirx.BufferStore(out, value + value, [integer(0)]))
    assert len(eliminated(function).body.seq) == 2


GUARDED = """
import sys, numpy, tvm, samebytes.tir.tvm
from tvm.script import from_source
from tvm.script import tirx as T

@T.prim_func
def main(out: T.Buffer((2,), "int32"), a: T.int32, b: T.int32, c: T.int32):
    if b != 0:
        out[0] = T.truncdiv(a, b)
    if b * c != 0:
        out[1] = T.truncdiv(a, b)

if sys.argv[1:]:
    samebytes.tir.tvm.enable()
out = tvm.runtime.tensor(numpy.array([5, 6], "int32"))
tvm.compile(main, target="llvm")(out, 7, 0, 1)
print(out.numpy())
"""


def test_a_guarded_division_runs_with_zero(tmp_path):
    (script := tmp_path / "guarded.py").write_text(GUARDED)
    assert tools.output_of(sys.executable, script, "enable") == "[5 6]\n"


def test_enable_lasts_for_a_with_and_only_on_the_tested_version(monkeypatch):
    stock = tirx.transform.CommonSubexprElim
    with enable():
        assert tirx.transform.CommonSubexprElim is CommonSubexprElim
    monkeypatch.setattr(tvm, "__version__", "0.28.0")
    with pytest.warns(UserWarning, match="changes nothing"):
        enable()
    assert tirx.transform.CommonSubexprElim is stock


def test_another_version_warns_and_the_pass_says_why_it_cannot_work(tmp_path):
    call = "CommonSubexprElim()"
    warnings, refusal = releases.on_another(tmp_path, "apache_tvm", "tvm", "0.26.0", call)
    assert warnings == ["samebytes needs TVM 0.27, not 0.26.0, so it changes nothing"] * 2
    assert refusal == "CommonSubexprElim cannot work here: samebytes needs TVM 0.27, not 0.26.0"


UNSTEADY = """
import tvm
from tvm.script import from_source
from tvm.script import tirx as T

@T.prim_func
def main(out: T.Buffer((2,), "int32")):
    out[0] = 1

@tvm.tirx.transform.prim_func_pass(opt_level=0, name="Label")
def label(function, module, context):
    return function.with_attr("label", "".join({"a", "b", "c", "d"}))

passes = [tvm.tirx.transform.RemoveNoOp(), label, tvm.tirx.transform.StmtSimplify()]
print(tvm.transform.Sequential(passes)(tvm.IRModule({"main": main})))
"""


def test_check_names_the_pass(tmp_path):
    (script := tmp_path / "unsteady.py").write_text(UNSTEADY)
    assert causes_and_first_pass_of([sys.executable, script]) == (["hash-seed"], "Label")


def test_the_command_enables_it():
    code = "import tvm; print(tvm.tirx.transform.CommonSubexprElim.__module__)"
    command = [sys.executable, "-m", "samebytes", "enable", sys.executable, "-c", code]
    assert tools.output_of(*command).startswith("samebytes.")
