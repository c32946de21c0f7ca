import re

import pytest

from samebytes import optimize
from tests.support import tools
from tests.support.snippets import function, optimized

THREE_AND_FIVE = """
    %3 = arith.constant 3 : i32
    %5 = arith.constant 5 : i32
"""


def sort(body):
    return optimized(body, "sort-commutative")


@pytest.mark.parametrize(
    "producers",
    [
        "%p = arith.addi %a, %a : i32  %q = arith.addi %b, %b : i32",
        THREE_AND_FIVE + "%p = arith.muli %a, %3 : i32  %q = arith.muli %a, %5 : i32",
        "%p = arith.subi %a, %b : i32  %q = arith.subi %b, %a : i32",
        "%p = arith.subi %a, %b : i32  %q = arith.subi %a, %b : i32",
        "%p, %q = arith.mului_extended %a, %b : i32",
        '%p = "my.next"() : () -> i32  %q = "my.next"() : () -> i32',
    ],
)
def test_both_orders_agree(producers):
    assert sort(f"{producers} %r = arith.xori %p, %q : i32") == sort(
        f"{producers} %r = arith.xori %q, %p : i32"
    )


def test_the_order_does_not_depend_on_how_producers_are_spelled():
    body = "%p = arith.muli {} : i32  %q = arith.muli %a, %a : i32  %r = arith.addi {} : i32"
    spellings = [(inner, outer) for inner in ("%a, %b", "%b, %a") for outer in ("%p, %q", "%q, %p")]
    assert len({sort(body.format(*spelling)) for spelling in spellings}) == 1


def test_results_by_name_come_first_then_arguments_then_constants():
    output = sort("""
        %k = arith.constant 3 : i32
        %sub = arith.subi %a, %b : i32
        %and = arith.andi %sub, %sub : i32
        %0 = arith.muli %k, %a : i32
        %1 = arith.muli %a, %sub : i32
        %2 = arith.muli %sub, %and : i32
        %3 = arith.muli %b, %a : i32
    """)
    operands = re.findall(r'"arith.muli"\((.*?)\)', output)
    assert operands == ["%arg0, %0", "%1, %arg0", "%2, %1", "%arg0, %arg1"]


def test_nothing_moves_and_nothing_goes():
    body = (
        "%0 = arith.addi %b, %a : i32  %1 = arith.subi %b, %a : i32  %2 = arith.addi %a, %b : i32"
    )
    assert tools.op_names(sort(body)) == tools.op_names(function(body))
    assert '"arith.subi"(%arg1, %arg0)' in sort(body)


def test_fma_commutes_in_its_factors_only():
    assert '"math.fma"(%arg2, %arg3, %arg2)' in sort("%0 = math.fma %y, %x, %x : f32")
    assert '"math.fma"(%arg3, %arg3, %arg2)' in sort("%0 = math.fma %y, %y, %x : f32")


def test_the_mask_of_a_masked_add_stays_first():
    vector, mask = "vector<[4]xi32>", "vector<[4]xi1>"
    text = tools.generic(f"""func.func @f(%a: {vector}, %mask: {mask}) {{
        %0 = arm_sve.masked.addi %mask, %a, %a : {mask}, {vector}
        return
    }}""")
    assert optimize(text, "sort-commutative") == optimize(text, "none")


def test_operand_types_follow_their_operands():
    text = tools.generic("""func.func @f(%a: tensor<1xf32>, %b: tensor<4xf32>) {
        %0 = tosa.add %b, %a : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
        return
    }""")
    assert "tosa.add %arg0, %arg1 : (tensor<1xf32>, tensor<4xf32>)" in tools.mlir_opt(
        optimize(text, "sort-commutative")
    )


@pytest.mark.parametrize(
    ("spelling", "predicates", "type", "values"),
    [
        ("arith.cmpi {}, {} : i32", "eq ne slt sle sgt sge ult ule ugt uge", "i32", "-1 0 1"),
        ('llvm.icmp "{}" {} : i32', "eq ne slt sle sgt sge ult ule ugt uge", "i32", "-1 0 1"),
        ("index.cmp {}({})", "eq ne slt sle sgt sge ult ule ugt uge", "index", "-1 0 1"),
        *[
            (spelling, "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno", "f32", floats)
            for spelling in ("arith.cmpf {}, {} : f32", 'llvm.fcmp "{}" {} : f32')
            for floats in ["0.0 1.0 0x7FC00000"]
        ],
    ],
)
def test_a_mirrored_comparison_gives_the_same_answers(spelling, predicates, type, values):
    comparisons = "".join(
        f"%{each} = {spelling.format(each, '%b, %a')}\nvector.print %{each} : i1\n"
        for each in predicates.split()
    )
    names = range(len(values.split()))
    constants = [f"%{k} = arith.constant {v} : {type}\n" for k, v in enumerate(values.split())]
    calls = [f"call @f(%{j}, %{k}) : ({type}, {type}) -> ()\n" for j in names for k in names]
    before = tools.generic(f"""
        func.func @f(%a: {type}, %b: {type}) {{ {comparisons} return }}
        func.func @main() {{ {"".join(constants + calls)} return }}""")
    after = optimize(before, "sort-commutative")
    assert after.count('"(%arg0, %arg1)') == len(predicates.split())
    assert tools.run_main(after).stdout == tools.run_main(before).stdout != ""


def test_comparisons_that_mirror_by_name_or_by_a_dialects_attribute():
    def compare(name, operands, properties=""):
        return optimize(
            f"""%a, %b = "my.pair"() : () -> (i32, i32)
            %0 = "{name}"({operands}) {properties} : (i32, i32) -> i1""",
            "sort-commutative",
        )

    assert compare("spirv.SLessThanEqual", "%b, %a") == compare("spirv.SGreaterThanEqual", "%a, %b")
    direction = "<{{comparison_direction = #stablehlo<comparison_direction {}>}}>".format
    assert compare("stablehlo.compare", "%b, %a", direction("LT")) == compare(
        "stablehlo.compare", "%a, %b", direction("GT")
    )
    assert "(%0#1, %0#0)" in compare("stablehlo.compare", "%b, %a", direction("UNHEARD_OF"))
