"""Carried values that are brought up to date, beside those that are found from nothing."""

from samebytes import Reader
from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.redundancy import remove_redundant_inputs
from samebytes.ir.walk import Unit
from samebytes.passes.transforms.dead_code import remove_dead_code
from samebytes.spirv.dialect import shader_of
from tests.support import shaders
from tests.support.random_glsl import random_shader


def contents(carried):
    inputs = [
        [(s.region_op, s.inputs) for s in each] for each in (carried.groups, carried.successors)
    ]
    return (
        inputs,
        carried.own,
        {op: [e.values for e in edges] for op, edges in carried.edges.items()},
    )


def remove_dead(unit, carried, signatures):
    return remove_dead_code([unit], carried, signatures)


def test_anew_agrees_with_a_new_walk_after_each_rewrite():
    reuses = 0
    for seed in range(10):
        binary = shaders.spirv_opt(shaders.glsl(random_shader(seed)), "--ssa-rewrite")
        module = Reader().read(binary).module
        carried = CarriedValues().add_unit(unit := Unit(shader_of(module)))
        for rewrite in (remove_redundant_inputs, remove_dead):
            has_changed = rewrite(unit, carried, module.signatures)
            former, carried = carried, carried.anew(unit := unit.anew())
            assert contents(carried) == contents(CarriedValues().add_unit(unit)), seed
            if has_changed and carried is former and carried.groups:
                reuses += 1
    assert reuses
