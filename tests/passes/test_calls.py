"""Private symbols and calls, one behaviour each."""

import re

import pytest

from samebytes import Reader, fingerprint, optimize
from tests.support import tools

SUBTRACT = "%0 = arith.subi %a, %b : i32  return %0 : i32"
ENDLESS = """scf.while : () -> () { %c = arith.cmpi eq, %a, %b : i32  scf.condition(%c) }
    do { scf.yield }"""


def helper(name, body=SUBTRACT, attributes="no_inline", visibility="private"):
    head = f"func.func {visibility} @{name}(%a: i32, %b: i32) -> i32"
    return f"{head} attributes {{{attributes}}} {{ {body} }}\n"


def call(result, name, operands="%a, %b"):
    return f"%{result} = func.call @{name}({operands}) : (i32, i32) -> i32\n"


def main(body):
    return helper("main", f"{body} return %r : i32", "", "")


def both(first, second):
    return main(call("x", first) + call("y", second, "%b, %a") + "%r = arith.subi %x, %y : i32")


def key(text):
    return fingerprint(tools.generic(text))


def normalized(text):
    return tools.mlir_opt(optimize(tools.generic(text)))


def names(text):
    return re.findall(r"(?m)^\s*(?:func.func|memref.global|llvm.func).*?@(\w+)", normalized(text))


def test_names_are_readable_unless_stripped():
    text = tools.generic(helper("difference") + both("difference", "difference"))
    assert "@difference" in optimize(text)
    program = Reader(strip_debug=True).read(text)
    program.run("normalize")
    assert "difference" not in tools.mlir_opt(program.text())


def test_a_new_name_is_not_one_that_is_taken():
    taken = "func.func private @private0(i32, i32) -> i32\n"
    program = Reader(strip_debug=True).read(taken + helper("f") + both("f", "private0"))
    program.run("normalize")
    assert "@private1" in tools.mlir_opt(program.text())


@pytest.mark.parametrize(
    "template",
    [
        helper("NAME", visibility="") + both("NAME", "NAME"),
        "func.func private @NAME(i32, i32) -> i32\n" + both("NAME", "NAME"),
        helper("NAME", attributes="llvm.emit_c_interface"),
        helper("NAME") + '"my.table"() {entry = @NAME} : () -> ()',
    ],
)
def test_a_name_that_may_be_seen_counts(template):
    assert key(template.replace("NAME", "one")) != key(template.replace("NAME", "two"))


@pytest.mark.parametrize(
    "mention",
    ["@f", '"f"', '"movl $f, %eax"', "[{a = @f}]", "#my.link<f>", '!my.type<"f">', "@m::@f"],
)
def test_what_an_unknown_op_or_attribute_may_name_stays_as_it_is(mention):
    for holder in (
        f'"my.op"() {{a = {mention}}} : () -> ()',
        helper("g", SUBTRACT, f"a = {mention}", ""),
    ):
        program = Reader(strip_debug=True).read(
            tools.generic(helper("f", "return %a : i32") + holder)
        )
        program.run("normalize")
        assert "private @f(%arg0: i32, %arg1: i32)" in tools.mlir_opt(program.text())


def test_unused_symbols_go_even_in_a_cycle():
    cycle = helper("f", call("r", "g") + "return %r : i32") + helper(
        "g", call("r", "f") + "return %r : i32"
    )
    rest = (
        'func.func private @external()  memref.global "private" @table : memref<i32> = dense<1>\n'
    )
    assert names(cycle + rest + helper("main", visibility="")) == ["main"]


def test_a_symbol_with_an_unknown_attribute_is_neither_removed_nor_inlined():
    assert names(helper("f", attributes="my.role")) == ["f"]
    assert "call @f" in normalized(helper("f", attributes="my.role") + both("f", "f"))


def test_copies_merge_unless_their_addresses_are_taken():
    copies = helper("f") + helper("g")
    assert names(copies + both("f", "g")) == ["main", "f"]
    address = """%{0} = func.constant @{0} : (i32, i32) -> i32
        "my.use"(%{0}) : ((i32, i32) -> i32) -> ()\n"""
    assert (
        len(names(copies + main(address.format("f") + address.format("g") + call("r", "f")))) == 3
    )


@pytest.mark.parametrize(
    ("kind", "use", "left"), [("constant", "", 1), ("", "", 2), ("constant", "%p", 2)]
)
def test_globals_merge_only_if_constant_and_only_read(kind, use, left):
    text = "".join(f'memref.global "private" {kind} @{n} : memref<i32> = dense<1>\n' for n in "pq")
    read = "%N = memref.get_global @N : memref<i32>  %N0 = memref.load %N[] : memref<i32>\n"
    body = read.replace("N", "p") + read.replace("N", "q")
    body += f'"my.use"({use}) : ({"memref<i32>" * bool(use)}) -> ()  %r = arith.subi %p0, %q0 : i32'
    assert len(names(text + main(body))) == 1 + left


@pytest.mark.parametrize(
    ("effect", "may_swap"),
    [
        ("", True),
        ("%q = arith.divsi %a, %b : i32", True),
        ("vector.print %a : i32", False),
        (
            ENDLESS,
            False,
        ),
        (call("again", "f"), False),
    ],
)
def test_calls_may_swap_only_if_they_have_no_effects_and_return(effect, may_swap):
    first, second, end = call("x", "f"), call("y", "f", "%b, %a"), "%r = arith.subi %x, %y : i32"
    callee = helper("f", f"{effect} {SUBTRACT}")
    texts = [tools.generic(callee + main(each + end)) for each in (first + second, second + first)]
    assert (len({fingerprint(each, any_order=True) for each in texts}) == 1) == may_swap
    assert len({fingerprint(each) for each in texts}) == 2


def test_a_weak_function_may_be_replaced():
    text = """llvm.func {} @f() {{ llvm.return }}
        llvm.func @main() {{ llvm.call @f() : () -> ()  llvm.return }}"""
    assert "llvm.call" in normalized(text.format("weak"))
    assert names(text.format("internal")) == ["main"]


def test_the_callee_and_the_place_of_an_argument_count():
    callees = helper("f") + helper("g", SUBTRACT.replace("subi", "shli"))
    calls = [call("r", "f"), call("r", "g"), call("r", "f", "%b, %a")]
    assert len({key(callees + main(each)) for each in calls}) == 3


def test_parameters_that_only_the_callers_tell_apart_get_one_order():
    callee = helper("f", SUBTRACT.replace("subi", "addi"))
    assert key(callee + main(call("r", "f"))) == key(callee + main(call("r", "f", "%b, %a")))


def test_a_parameter_that_is_always_one_constant_goes():
    seven = "%k = arith.constant 7 : i32\n"
    inside = helper("f", seven + SUBTRACT.replace("%b", "%k")) + main(call("r", "f"))
    assert key(helper("f") + main(seven + call("r", "f", "%a, %k"))) == key(inside)


@pytest.mark.parametrize(("ops", "is_inlined"), [(63, True), (64, False)])
def test_a_helper_is_inlined_up_to_a_size(ops, is_inlined):
    body = "".join(f"%v{n + 1} = arith.muli %v{n}, %b : i32\n" for n in range(ops))
    text = helper("f", body.replace("%v0", "%a") + f"return %v{ops} : i32", "") + both("f", "f")
    assert ("call" not in normalized(text)) == is_inlined


def test_a_tree_of_calls_does_not_explode():
    text = helper("f0", attributes="")
    for n in range(40):
        body = call("x", f"f{n}") + call("r", f"f{n}", "%x, %a") + "return %r : i32"
        text += helper(f"f{n + 1}", body, "")
    assert len(normalized(text + both("f40", "f40")).splitlines()) < 1000


@pytest.mark.parametrize(
    "body",
    [
        "%m = memref.alloca() : memref<i32>  memref.store %a, %m[] : memref<i32>",
        '"my.op"() : () -> ()',
    ],
)
def test_what_may_belong_to_its_frame_is_not_inlined(body):
    assert "call @f" in normalized(helper("f", f"{body} {SUBTRACT}", "") + both("f", "f"))


def test_an_affine_symbol_stays_valid():
    text = """func.func private @f(%m: memref<?xi32>, %n: index, %a: i32) {
          affine.for %i = 0 to %n { affine.store %a, %m[%i] : memref<?xi32> }  return }
        func.func @main(%m: memref<?xi32>, %n: index, %a: i32) {
          func.call @f(%m, %n, %a) : (memref<?xi32>, index, i32) -> ()
          scf.for %j = %n to %n step %n {
            func.call @f(%m, %j, %a) : (memref<?xi32>, index, i32) -> () }
          return }"""
    assert normalized(text).count("call @f") == 1


def test_an_inlined_op_keeps_its_line_and_its_callers():
    program = Reader(locations=True).read(helper("f", attributes="") + main(call("r", "f")), "k")
    program.run("normalize")
    assert re.search(r"loc\(callsite\(", program.text())


def test_a_function_that_ends_in_another_op_keeps_its_results():
    callee = """"func.func"() <{function_type = (i32, i32) -> (i32, i32), no_inline, sym_name = "f",
        sym_visibility = "private"}> ({ ^bb0(%a: i32, %b: i32):
        "stablehlo.return"(%a, %b) : (i32, i32) -> () }) : () -> ()"""
    body = "%x:2 = call @f(%a, %b) : (i32, i32) -> (i32, i32)  %r = arith.subi %x#{}, %x#{} : i32"
    assert key(callee + main(body.format(0, 1))) != key(callee + main(body.format(1, 0)))


def test_a_module_inside_a_function_has_returns_of_its_own():
    inner = "builtin.module { func.func @g(%x: f32) -> f32 { return %x : f32 } }"
    assert names(helper("f", inner + SUBTRACT) + both("f", "f")) == ["main", "f", "g"]


def test_a_long_switch_is_sorted_too():
    def switch(values):
        cases = ", ".join(f"{each}: ^end(%{'ab'[each % 2]} : i32)" for each in values)
        return main(f"cf.switch %a : i32, [default: ^end(%a : i32), {cases}]  ^end(%r: i32):")

    assert key(switch(range(-9, 150))) == key(switch(reversed(range(-9, 150))))
