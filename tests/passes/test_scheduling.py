"""The normal form is as good to compile as what the author wrote. RADV is the judge."""

import pytest

from samebytes import compile_shader, fingerprint
from samebytes.analysis.effects import Effects
from samebytes.ir.walk import units
from samebytes.passes.scheduling.checker import ScheduleError, check_schedule
from samebytes.passes.terms.graph import build_graph
from samebytes.program import Reader
from tests.support import pressure, radv, shaders, tools
from tests.support.forms import ANY_ORDER, in_both_forms, normalize
from tests.support.scramble_spirv import scramble


@in_both_forms
@pytest.mark.parametrize("name", pressure.SOURCES)
def test_the_driver_makes_no_worse_code(name, any_order):
    written = pressure.shader(name)
    normal = shaders.validate(shaders.optimized(written, normalize(any_order)))
    before, after = radv.measure([(written, {}), (normal, {})])
    assert after.faults_beside(before, 1.1 if any_order else 1.05) == [], (before, after)


@pytest.mark.parametrize("name", ["reads before a barrier", "an index before a guard"])
def test_the_driver_sees_what_scheduling_is_worth(name):
    written = pressure.shader(name)
    unscheduled = shaders.optimized(written, "normalize{any-order schedule=false}")
    before, after = radv.measure([(written, {}), (unscheduled, {})])
    assert after.faults_beside(before)


@pytest.mark.parametrize("name", pressure.SOURCES)
def test_a_schedule_does_not_depend_on_the_order_of_the_input(name):
    written = pressure.shader(name)
    normal = shaders.optimized(written, ANY_ORDER)
    for each in scramble(written, 1, any_order=True), normal:
        assert shaders.optimized(each, ANY_ORDER) == normal
    assert fingerprint(normal, any_order=True) == fingerprint(written, any_order=True)


@in_both_forms
def test_a_longer_sum_takes_no_more_registers(any_order):
    binaries = [
        compile_shader(pressure.sum_before_a_barrier(n), any_order=any_order).shader.spirv()
        for n in (100, 300)
    ]
    short, long = radv.measure([(each, {}) for each in binaries])
    assert long.registers <= short.registers <= 64
    assert not long.spills


FUNCTION = """func.func @f(%m: memref<i32>, %a: i32, %c: i1) -> i32 {
    %read = memref.load %m[] : memref<i32>
    memref.store %a, %m[] : memref<i32>
    cf.assert %c, "guard"
    %quotient = arith.divsi %a, %read : i32
    %sum = arith.addi %quotient, %a : i32
    return %sum : i32 }"""


@pytest.mark.parametrize(
    ("order", "fault"),
    [
        ([1, 0, 2, 3, 4, 5], "'memref.load' has passed a write"),
        ([0, 1, 3, 2, 4, 5], "'arith.divsi' has passed a guard"),
        ([0, 1, 2, 4, 3, 5], "'arith.addi' is not dominated"),
        ([0, 1, 2, 3, 5], "'func.return' is not dominated"),
        ([0, 2, 1, 3, 4, 5], "effects have not kept their order"),
        ([0, 1, 2, 3, 4, 4, 5], "'arith.addi' appears twice"),
    ],
)
def test_the_checker_finds_a_wrong_schedule(order, fault):
    module = Reader().read(tools.generic(FUNCTION)).module
    (unit,) = [each for each in units(module.root) if each.root.signature.name == "func.func"]
    graph = build_graph(unit, in_place=False)
    terms = [term for term in graph.terms if term.op is not None]
    check_schedule(graph, [[], terms], Effects(unit))
    with pytest.raises(ScheduleError, match=fault):
        check_schedule(graph, [[], [terms[n] for n in order]], Effects(unit))
