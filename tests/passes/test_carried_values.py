"""What loops, branches and blocks carry."""

import random

import pytest

from samebytes import fingerprint, optimize
from tests.support import tools
from tests.support.snippets import function, optimized


def loop(starts, yields, body="", attributes="", result="%r#0"):
    """Its arguments are `%p0` and so on."""
    types = ", ".join(["i32"] * len(starts))
    arguments = ", ".join(f"%p{n} = {start}" for n, start in enumerate(starts))
    return f"""%r:{len(starts)} = scf.for %k = %i to %n step %i
        iter_args({arguments}) -> ({types}) {{
        {body} scf.yield {", ".join(yields)} : {types} }} {attributes}  use {result} : i32"""


def carried(body):
    line = next(
        each for each in optimized(body).splitlines() if "^bb0" in each and "f32" not in each
    )
    return line.count("i32")


STEP = "%s = arith.muli %p0, %p1 : i32"


def test_unused_unchanging_and_equal_values_go():
    assert carried(loop(["%a", "%b", "%a"], ["%s", "%p1", "%s"], STEP)) == 1
    twins = "%u = arith.muli %p0, %b : i32  %v = arith.muli %p1, %b : i32  use %p1 : i32"
    assert carried(loop(["%a", "%a"], ["%u", "%v"], twins)) == 1


def test_values_that_read_at_different_times_are_not_equal():
    load = "%{0}0 = memref.load %m[%i] : memref<?xi32>  %{0} = arith.addi %{0}0, {1} : i32\n".format
    body = load("u", "%p0") + "use %p1 : i32\n" + load("v", "%p1")
    assert carried(loop(["%a", "%a"], ["%u", "%v"], body)) == 2


def test_the_counters_of_nested_loops_are_not_equal():
    body = """%r:2 = scf.for %j = %i to %n step %i iter_args(%p = %i, %q = %i) -> (index, index) {
        %s:2 = scf.for %k = %i to %n step %i iter_args(%u = %i, %v = %i) -> (index, index) {
          scf.yield %j, %k : index, index }
        scf.yield %s#0, %s#1 : index, index }
        %d = arith.subi %r#0, %r#1 : index  use %d : index"""
    assert optimized(body).count("-> (index, index)") == 2


def test_a_starting_value_counts():
    keys = {
        fingerprint(function(loop(s, ["%s", "%p0"], STEP))) for s in (["%a", "%b"], ["%b", "%a"])
    }
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("attributes", "count"), [("{tt.num_stages = 3 : i32}", 1), ("{tt.divisibility_arg2 = 16}", 2)]
)
def test_an_attribute_that_may_name_a_position_keeps_them_all(attributes, count):
    assert carried(loop(["%a", "%b"], ["%s", "%p1"], STEP, attributes)) == count


def test_a_chain_of_thousands_has_one_order():
    def shifted(order):
        places = {link: place for place, link in enumerate(order)}
        yields = [f"%p{places[link + 1]}" if link + 1 in places else "%b" for link in order]
        return function(loop(["%a"] * len(order), yields, result=f"%r#{places[0]}"))

    links = list(range(3000))
    output = optimize(shifted(links))
    assert optimize(shifted(random.Random(0).sample(links, len(links)))) == output
    assert output.count("%arg3009:") == 1
    tools.mlir_opt(output)
