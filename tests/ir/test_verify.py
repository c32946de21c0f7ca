import pytest

from samebytes import InputError, Reader
from tests.support import tools

ADD = '"arith.addi"'
RETURN = '"func.return"() : () -> ()'
ONE = '"arith.constant"() <{value = 1 : i32}> : () -> i32'
BRANCH = '"cf.cond_br"(%c)[^l, ^r] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> ()'


def function(body):
    return f""""func.func"() <{{function_type = (i32, f32, i1) -> (), sym_name = "f"}}> ({{
        ^bb0(%a: i32, %x: f32, %c: i1):\n{body}\n}}) : () -> ()"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%0 = {ADD}(%a, %x) : (i32, i32) -> i32 {RETURN}", "operand #1 is 'f32', not 'i32'"),
        (f"%0 = {ADD}(%a, %x) : (i32, f32) -> i32 {RETURN}", "needs one type for all"),
        (f"%0 = {ADD}(%a) : (i32) -> i32 {RETURN}", "has 1 operand, but takes 2"),
        (f"{ADD}(%a, %a) : (i32, i32) -> () {RETURN}", "has 0 results, but takes 1"),
        (f"%0 = {ADD}(%a, %1) : (i32, i32) -> i32 %1 = {ONE} {RETURN}", "#1 is not dominated"),
        (f"%0 = {ADD}(%0, %a) : (i32, i32) -> i32 {RETURN}", "#0 is not dominated"),
        (
            f'{BRANCH} ^l: %0 = {ONE} {RETURN} ^r: "a.b"(%0) : (i32) -> () {RETURN}',
            "#0 is not dominated",
        ),
        (
            f'"a.b"(%0) : (i32) -> () "a.c"() ({{ %0 = {ONE} }}) : () -> () {RETURN}',
            "#0 is not dominated",
        ),
        (
            f'"builtin.module"() ({{ "a.b"(%a) : (i32) -> () }}) : () -> () {RETURN}',
            "outside an isolated region",
        ),
        (f"{RETURN} {RETURN}", "must be the last op"),
        (f"%0 = {ONE}", "is not a terminator"),
        ('"func.return"(%a) : (i32) -> ()', r"passes \(i32\) where \(\) is expected"),
        (f'"cf.br"(%x)[^l] : (f32) -> () ^l(%v: i32): {RETURN}', r"passes \(f32\) where \(i32\)"),
        ('"cf.br"()[^bb0] : () -> ()', "branches to the entry block"),
        ('"cf.br"() : () -> ()', "wrong number of successors"),
        (f"{BRANCH} ^l: ^r: {RETURN}", "has an empty block"),
    ],
)
def test_what_mlir_rejects_is_rejected_with_its_place(body, expected):
    text = function(body)
    judge = tools.run(tools.require(tools.MLIR_OPT), "--allow-unregistered-dialect", input=text)
    assert judge.returncode == 1
    with pytest.raises(InputError, match=rf"^<string>:[13]:\d+: error: .*{expected}"):
        Reader().read(text)


def test_dominance_follows_edges_and_not_the_order_of_blocks():
    text = function(f"""
        "cf.br"()[^first] : () -> ()
        ^second: "a.b"(%0) : (i32) -> () {RETURN}
        ^first: %0 = {ONE} "cf.br"()[^second] : () -> ()""")
    tools.mlir_opt(text)
    assert Reader().read(text).op_count() == 7
