import pytest

from samebytes import Reader
from samebytes.legalize import (
    ANALYSIS,
    FULL,
    PARTIAL,
    DeclinedError,
    LegalizationError,
    Rule,
    RuleError,
    Target,
    legalize,
)
from tests.support import tools

FUNCTION = """"func.func"() <{function_type = (index, i1) -> index, sym_name = "f"}> ({
^bb0(%a: index, %c: i1):
  %0 = "my.double"(%a) : (index) -> index
  %1 = "my.keep"(%0) : (index) -> index
  %2 = "my.double"(%1) : (index) -> index
  "func.return"(%2) : (index) -> ()
}) : () -> ()"""


def narrow(type):
    return "i32" if type == "index" else type


def has_no_index(op):
    return "index" not in op.signature.sort_key()


def function(builder, op, operands):
    type = builder.converted_signature(op.signature.attribute("function_type"))
    regions = [builder.converted_region(op.regions[0])]
    return builder.op(
        "func.func", properties=f'{{function_type = {type}, sym_name = "f"}}', regions=regions
    )


def retyped(name):
    return Rule(name, name, [name], lambda b, op, values: b.op(name, values, b.result_types()))


DOUBLE = Rule("double", "my.double", ["arith.addi"], lambda b, _, v: [b.value("arith.addi", v * 2)])
RULES = [Rule("function", "func.func", ["func.func"], function), retyped("func.return"), DOUBLE]
TARGET = Target(legal=["arith"], dynamic={"func": has_no_index}, types=narrow)


def converted(rules, mode=FULL, text=FUNCTION, target=TARGET):
    program = Reader().read(text, "f.mlir")
    outcome = legalize(program.module, rules, target, mode, explain=True)
    tools.mlir_opt(program.text())
    return program.text(), outcome


def test_a_full_conversion_converts_signatures_and_leaves_no_cast():
    keep = Rule("keep", "my.keep", [], lambda builder, op, operands: operands)
    text, _ = converted([*RULES, keep])
    assert "(i32, i1) -> i32" in text
    assert tools.op_names(text)[2:] == ["arith.addi", "arith.addi", "func.return"]


def test_a_partial_conversion_puts_casts_around_what_stays():
    text, _ = converted(RULES, PARTIAL)
    cast = "builtin.unrealized_conversion_cast"
    assert tools.op_names(text)[2:-1] == ["arith.addi", cast, "my.keep", cast, "arith.addi"]


def test_an_analysis_changes_nothing():
    text, outcome = converted(RULES, ANALYSIS)
    assert text == Reader().read(FUNCTION).text()
    assert [(step.line, step.op) for step in outcome.steps if step.obstacle] == [(4, "my.keep")]
    assert "f.mlir:3:3: my.double\n  double (depth 1, benefit 0): chosen\n" in outcome.explanation()


def test_a_cast_that_is_still_needed_fails_a_full_conversion():
    target = Target(legal=["arith", "my.keep"], dynamic={"func": has_no_index}, types=narrow)
    with pytest.raises(
        LegalizationError, match=r"f\.mlir:4:3: .* now i32, but is needed here as index"
    ):
        converted(RULES, target=target)


def test_every_failure_is_reported_in_order_and_the_module_is_left_as_it_was():
    def decline(builder, op, operands):
        raise DeclinedError("it is too odd")

    rules = [*RULES[:2], Rule("odd", "my.double", [], decline)]
    rules.append(Rule("vain", "my.double", ["my.nowhere"], decline))
    program = Reader().read(FUNCTION, "f.mlir")
    with pytest.raises(LegalizationError) as caught:
        legalize(program.module, rules, TARGET)
    tried = """
  odd (depth 1, benefit 0): it is too odd
  vain (dropped): it emits 'my.nowhere', which no rule leads from to legal ops"""
    assert str(caught.value) == (
        f"f.mlir:3:3: error: cannot legalize 'my.double': it is too odd{tried}\n"
        "f.mlir:4:3: error: cannot legalize 'my.keep': no rule converts it\n"
        f"f.mlir:5:3: error: cannot legalize 'my.double': it is too odd{tried}"
    )
    assert program.text() == Reader().read(FUNCTION).text()


def test_a_rule_whose_output_fails_leaves_no_trace():
    def hopeful(builder, op, operands):
        region = builder.converted_region(op.regions[0])
        builder.op("arith.constant", [], ["i32"], "{value = 7 : i32}")
        return builder.op(
            "func.func", properties="{function_type = (index) -> (), wrong}", regions=[region]
        )

    def picky(builder, op, operands):
        if op.signature.attribute("wrong") is not None:
            raise DeclinedError("it is wrong")
        return function(builder, op, operands)

    rules = [Rule("function", "func.func", ["func.func"], picky), *RULES[1:]]
    first = Rule("hopeful", "func.func", ["func.func", "arith.constant"], hopeful, benefit=1)
    text, outcome = converted([*rules, first], PARTIAL)
    assert text == converted(rules, PARTIAL)[0]
    assert [each.rule for each in outcome.steps[0].attempts] == ["hopeful", "function"]


def test_a_value_may_be_used_in_a_block_that_comes_before_its_own():
    text = FUNCTION.replace(
        '%0 = "my.double"(%a) : (index) -> index', '"cf.br"()[^late] : () -> ()\n^early:'
    ).replace(
        "}) :", '^late: %0 = "my.double"(%a) : (index) -> index  "cf.br"()[^early] : () -> ()\n}) :'
    )
    keep = Rule("keep", "my.keep", [], lambda builder, op, operands: operands)
    target = Target(legal=["arith", "cf"], dynamic={"func": has_no_index}, types=narrow)
    assert "cast" not in converted([*RULES, keep], text=text, target=target)[0]


@pytest.mark.parametrize(
    ("rewrite", "expected"),
    [
        (lambda b, _, v: [b.value("arith.muli", v * 2)], "emits 'arith.muli' without declaring it"),
        (lambda b, _, v: [], "gives 0 values for 1 results"),
    ],
)
def test_a_rule_is_held_to_its_declaration(rewrite, expected):
    with pytest.raises(RuleError, match=expected):
        converted([*RULES[:2], Rule("liar", "my.double", ["arith.addi"], rewrite)])


def test_deep_nesting_needs_no_stack():
    text = '"my.nest"() ({\n' * 3000 + '"my.end"() : () -> ()\n' + "}) : () -> ()\n" * 3000
    program = Reader().read(text)
    legalize(program.module, [Rule("end", "my.end", [], lambda *_: [])], Target(legal=["my.nest"]))
    assert (program.op_count(), "my.end" in program.text()) == (3001, False)


def test_a_rule_serves_again_for_an_op_that_was_built_inside_its_own():
    def nest(builder, op, operands):
        outer, inside, _ = builder.region()
        inside.op("my.box", regions=[inside.region()[0]])
        return builder.op("my.box", regions=[outer])

    def box(builder, op, operands):
        return builder.op("ok.box", regions=[builder.converted_region(op.regions[0])])

    rules = [Rule("nest", "my.nest", ["my.box"], nest), Rule("box", "my.box", ["ok.box"], box)]
    text, _ = converted(rules, text='"my.nest"() : () -> ()', target=Target(legal=["ok"]))
    assert text.count("ok.box") == 2


def test_a_region_can_be_copied_unless_it_branches():
    def twice(builder, op, operands):
        return builder.op("ok.two", regions=[builder.converted_region(op.regions[0]) for _ in "ab"])

    rules, target = [Rule("twice", "my.one", ["ok.two"], twice)], Target(legal=["ok"])
    text = '"my.one"() ({ BRANCH "ok.end"() : () -> () }) : () -> ()'
    assert converted(rules, FULL, text.replace("BRANCH", ""), target)[0].count("ok.end") == 2
    with pytest.raises(LegalizationError, match="cannot copy a region that branches"):
        converted(rules, FULL, text.replace("BRANCH", '"ok.br"()[^a] : () -> () ^a:'), target)


def test_a_rule_cannot_give_the_results_that_it_replaces():
    with pytest.raises(RuleError, match="a result of the op that it replaces"):
        converted([*RULES, Rule("keep", "my.keep", [], lambda _, op, operands: op.results)])


def test_rules_that_only_lead_in_circles_are_given_up():
    rules = [Rule(f"r{n}", "a.x", ["a.x"], lambda b, *_: b.op("a.x"), n) for n in range(15)]
    with pytest.raises(LegalizationError, match="reached its limit"):
        converted(rules, FULL, '"a.x"() : () -> ()', Target(dynamic={"a": lambda op: None}))
