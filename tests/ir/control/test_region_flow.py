"""The flow through regions, and rewriting by it."""

import pytest

from samebytes import Reader
from samebytes.ir import walk
from samebytes.ir.cloning import clone
from samebytes.ir.control.region_flow import RegionFlow
from samebytes.ir.verify import verify
from tests.support import tools

# `{0}` and `{1}` are the two carried values, which have different types.
LOOPS = {
    "scf.for": """%r:2 = scf.for %i = %n to %n step %n iter_args(%x{0} = %v{0}, %x{1} = %v{1})
            -> (i{0}, i{1}) {{ scf.yield %x{0}, %x{1} : i{0}, i{1} }}""",
    "affine.for": """%r:2 = affine.for %i = 0 to %n iter_args(%x{0} = %v{0}, %x{1} = %v{1})
            -> (i{0}, i{1}) {{ affine.yield %x{0}, %x{1} : i{0}, i{1} }}""",
    "scf.while": """%r:2 = scf.while (%x{0} = %v{0}, %x{1} = %v{1}) : (i{0}, i{1}) -> (i{0}, i{1})
            {{ scf.condition(%c) %x{0}, %x{1} : i{0}, i{1} }}
            do {{ ^b(%y{0}: i{0}, %y{1}: i{1}): scf.yield %y{0}, %y{1} : i{0}, i{1} }}""",
    "scf.if": """%r:2 = scf.if %c -> (i{0}, i{1}) {{ scf.yield %v{0}, %v{1} : i{0}, i{1} }}
            else {{ scf.yield %v{0}, %v{1} : i{0}, i{1} }}""",
    "stablehlo.while": """%r:2 = "stablehlo.while"(%v{0}, %v{1}) ({{
            ^b(%x{0}: i{0}, %x{1}: i{1}): "stablehlo.return"(%c) : (i1) -> () }}, {{
            ^b(%y{0}: i{0}, %y{1}: i{1}): "stablehlo.return"(%y{0}, %y{1}) : (i{0}, i{1}) -> ()
            }}) : (i{0}, i{1}) -> (i{0}, i{1})""",
    "stablehlo.case": """%r:2 = "stablehlo.case"(%n) ({{
            "stablehlo.return"(%v{0}, %v{1}) : (i{0}, i{1}) -> () }}) : (index) -> (i{0}, i{1})""",
}


def read(body):
    header = "func.func @f(%n: index, %c: i1, %v8: i8, %v16: i16)"
    program = Reader().read(tools.generic(f"{header} {{ {body}\n return }}"))
    (function,) = walk.ops_of(program.module.root)
    return program, RegionFlow(function)


def routes(flow):
    """Each edge, as its op and the position of its successor."""
    return [
        (op.signature.name, flow.of[edge.successor.region_op].index(edge.successor))
        for op, edges in flow.edges.items()
        for edge in edges
    ]


@pytest.mark.parametrize("name", LOOPS)
def test_carried_values_change_places_everywhere(name):
    program, flow = read(LOOPS[name].format(8, 16))
    for successor in flow.successors:
        if successor is successor.tied[0] and successor.inputs:
            successor.keep([1, 0])
    flow.commit(program.module.signatures)
    assert program.text(generic=True) == read(LOOPS[name].format(16, 8))[0].text(generic=True)


@pytest.mark.parametrize("name", LOOPS)
def test_carried_values_can_be_dropped(name):
    program, flow = read(LOOPS[name].format(8, 16))
    for successor in flow.successors:
        if len(successor.inputs) == 2:
            successor.keep([0])
    flow.commit(program.module.signatures)
    assert tools.generic(program.text(generic=True)).count("i16") == 2  # Only the function's own.


def test_a_while_loop_leaves_from_its_first_region():
    _, flow = read(LOOPS["scf.while"].format(8, 16))
    expected = [("scf.while", 0), ("scf.condition", 1), ("scf.condition", 2), ("scf.yield", 0)]
    assert routes(flow) == expected


def test_control_passes_through_an_empty_region():
    assert routes(read("scf.if %c {}")[1]) == [("scf.if", 0), ("scf.if", 2), ("scf.yield", 2)]


def test_an_op_that_does_not_fit_its_facts_is_not_followed():
    body = LOOPS["stablehlo.case"].format(8, 16).replace("-> (i8, i16)", "-> (i16, i8)")
    assert not read(body)[1].of


def test_a_clone_is_alike_and_shares_nothing():
    program, _ = read(f"cf.br ^late ^early: {LOOPS['scf.for'].format(8, 16)} return ^late:"
                      " cf.cond_br %c, ^early, ^last ^last:")  # fmt: skip
    block, text = program.module.root.regions[0].blocks[0], program.text(generic=True)
    (original,) = block.operations
    block.operations = clone([original], {})
    for each in walk.all_blocks(original):
        for value in each.arguments + [value for op in each.operations for value in op.results]:
            value.type = "spoilt"
        each.operations.clear()
    verify(program.module)
    assert program.text(generic=True) == text
