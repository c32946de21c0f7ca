"""Random rule sets, with cycles and ties, over ops that take and give one i32."""

import random
from functools import cache

import pytest

from samebytes import InputError, Reader
from samebytes.legalize import (
    ANY_OP,
    SAME_OP,
    DeclinedError,
    Rule,
    RuleError,
    RuleSet,
    Target,
    legalize,
)

NAMES = [f"t.op{number}" for number in range(8)]
PROGRAM = '%v0 = "t.in"() : () -> i32\n' + "".join(
    f'%v{n + 1} = "{name}"(%v{n}) : (i32) -> i32\n' for n, name in enumerate(NAMES)
)


def chain_rule(name, root, emits, benefit=0, declines=False):
    def rewrite(builder, op, operands):
        for each in emits:
            own = op.signature.name if each == SAME_OP else each
            operands = builder.op(own, operands, ["i32"], f"{{by = {name}}}")
        if declines:
            raise DeclinedError("it would rather not")
        return operands

    return Rule(name, root, emits, rewrite, benefit)


def random_problem(seed):
    generator = random.Random(seed)
    rules = [
        chain_rule(
            f"r{number}",
            generator.choice([*NAMES * 3, ANY_OP]),
            generator.choices([*NAMES * 2, SAME_OP], k=generator.choice([0, *[1, 2, 3] * 5])),
            generator.randrange(2),
            generator.random() < 0.15,
        )
        for number in range(generator.randint(4, 16))
    ]
    marked = generator.sample(NAMES, 3)
    dynamic = {marked[0]: lambda op: bool(op.signature.properties)}
    return rules, Target(legal=["t.in", *marked[1:]], dynamic=dynamic), marked


def brute_force_depth(name, rules, marked):
    @cache
    def reaches(op, depth):
        return op in marked or any(
            all(reaches(each, depth - 1) for each in rule.emits_for(op))
            for rule in rules
            if depth and rule.root in (op, ANY_OP)
        )

    return next((depth for depth in range(len(rules) + 1) if reaches(name, depth)), None)


def outcome(rules, target):
    program = Reader().read(PROGRAM)
    try:
        explanation = legalize(program.module, rules, target, explain=True).explanation()
    except InputError as error:
        return "failed", str(error), error.outcome.explanation()
    return "done", program.text(), explanation


def test_depths_agree_with_a_brute_force_search():
    seen = set()
    for seed in range(400):
        rules, target, marked = random_problem(seed)
        depths = [RuleSet(rules, target).depth(name) for name in NAMES]
        assert depths == [brute_force_depth(name, rules, marked) for name in NAMES], seed
        seen.update(depths)
    assert seen >= {None, 0, 1, 2, 3, 4}


def test_the_order_of_the_rules_changes_no_byte_and_no_message():
    outcomes = []
    for seed in range(200):
        rules, target, _ = random_problem(seed)
        outcomes.append(outcome(rules, target))
        for _ in range(3):
            random.Random(seed).shuffle(rules)
            assert outcome(rules, target) == outcomes[-1], seed
    assert {each[0] for each in outcomes} == {"done", "failed"}
    assert any("only their names" in each[2] for each in outcomes)


def winner(*rules):
    target = Target(legal=["t.in", "t.legal"])
    program = Reader().read('%a = "t.in"() : () -> i32  %b = "t.op"(%a) : (i32) -> i32')
    found = legalize(
        program.module, [chain_rule("last", "t.near", ["t.legal"]), *rules], target, explain=True
    )
    return found.steps[0].attempts[-1].rule, [each.rules for each in found.ties]


def test_depth_comes_before_benefit_and_benefit_before_name():
    deep = chain_rule("a", "t.op", ["t.near"], benefit=9)
    plain, good = chain_rule("b", "t.op", ["t.legal"]), chain_rule("c", "t.op", ["t.legal"], 1)
    assert winner(deep, plain) == ("b", [])
    assert winner(deep, plain, good) == ("c", [])
    assert winner(chain_rule("d", "t.op", ["t.legal"]), plain) == ("b", [["b", "d"]])


def test_a_tie_is_an_error_in_strict_mode():
    rules = [chain_rule(name, "t.op", []) for name in "ab"]
    with pytest.raises(RuleError, match=r"only their names order these rules for 't\.op': a, b"):
        legalize(Reader().read("").module, rules, Target(), strict=True)


def test_two_rules_cannot_have_one_name():
    with pytest.raises(RuleError, match="two rules are called 'a'"):
        RuleSet([chain_rule("a", "t.x", []), chain_rule("a", "t.y", [])], Target())
