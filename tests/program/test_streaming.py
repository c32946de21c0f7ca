"""Finishing each function as it is read changes no byte, whatever follows it."""

import pytest

from samebytes import InputError, Reader, fingerprint, optimize
from tests.support import tools
from tests.support.programs import random_function


def function(name, body=""):
    return f"""func.func @{name}(%a: i32, %b: i32) -> i32 {{
      %x = arith.muli %b, %a : i32  %y = arith.muli %a, %b : i32  {body}
      %z = arith.addi %x, %y : i32  return %z : i32 }}\n"""


F, G = function("f"), function("g")
VALUE = '%v = "my.value"() : () -> i32\n'
INDEPENDENT = {
    "two functions": F + G,
    "nested modules": f"module @a {{ {F} }} module @b {{ module {{ {G} }} }}",
    "distinct attributes": F + function("g", '"my.op"() {a = distinct[7]<1>} : () -> ()'),
}
DEPENDENT = {
    "a later call": F + function("g", "%c = func.call @f(%a, %b) : (i32, i32) -> i32"),
    "a later value": F + VALUE,
    "an earlier value": VALUE + F,
    "a later sharding": F + function("g", '"my.op"() {mhlo.sharding = ""} : () -> ()'),
}


def whole(text, any_order):
    program = Reader().read(text)
    program.run("normalize", any_order=any_order)
    return program


@pytest.mark.parametrize("any_order", [False, True])
@pytest.mark.parametrize("name", INDEPENDENT | DEPENDENT)
def test_the_bytes_are_those_of_the_whole_module(name, any_order):
    flags = "--mlir-print-op-generic", "--mlir-print-local-scope"
    text = tools.mlir_opt((INDEPENDENT | DEPENDENT)[name], *flags)
    loose = text.partition("\n")[2].rpartition("})")[0]
    for each in text, loose, text + loose.replace('"f"', '"h"').replace('"g"', '"k"'):
        program = whole(each, any_order)
        assert optimize(each, any_order=any_order) == program.text()
        assert fingerprint(each, any_order=any_order) == program.fingerprint(any_order=any_order)
    written = Reader().normal_form(text, "", 1, any_order).module.written
    assert len(written) == (2 if name in INDEPENDENT else 0)


def test_a_function_that_holds_a_finished_one_before_its_own_values():
    inner = tools.generic(F)
    text = f""""func.func"() <{{function_type = () -> i32, sym_name = "g"}}> ({{ {inner} {VALUE}
        "func.return"(%v) : (i32) -> () }}) : () -> ()"""
    assert optimize(text) == whole(text, False).text()


@pytest.mark.parametrize("seed", range(10))
def test_random_functions(seed):
    assert optimize(random_function(seed)) == whole(random_function(seed), False).text()


def test_a_fault_of_syntax_is_reported_before_an_earlier_one_of_types():
    text = tools.generic(F + G).replace(": (i32, i32) -> i32", ": (i32, i64) -> i32", 1) + ")"
    with pytest.raises(InputError, match="expected an op"):
        optimize(text)
    with pytest.raises(InputError, match=r":4:\d+: error: 'arith.muli' operand #1"):
        optimize(text[:-1])


def test_a_value_of_a_later_function_is_out_of_reach():
    text = """"my.use"(%x) : (i32) -> ()
        "func.func"() <{function_type = () -> i32, sym_name = "g"}> ({
          %x = "my.value"() : () -> i32  "func.return"(%x) : (i32) -> () }) : () -> ()"""
    with pytest.raises(InputError, match=r":1:1: error: 'my.use'"):
        optimize(text)
