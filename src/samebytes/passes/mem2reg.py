"""Promotion of local variables."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.control.carried_values import CarriedValues
from samebytes.ir.control.redundancy import remove_redundant_inputs
from samebytes.ir.core import Module
from samebytes.ir.walk import Unit, ops_of
from samebytes.passes.base import Pass
from samebytes.passes.shaders.local_variables import ShaderVariables
from samebytes.passes.transforms.dead_code import remove_dead_code
from samebytes.spirv.dialect import shader_of


@dataclass(frozen=True)
class PromoteVariables(Pass):
    """Replace a shader's local variables by values and phis.

    A variable stays if it holds anything but up to 64 numbers, if an index into it is no constant,
    or if anything but a plain load or store uses it, as debug information does. Dead ops go.
    O(variables * exits).
    """

    name: ClassVar[str] = "mem2reg"
    summary: ClassVar[str] = "turn a shader's local variables into values"

    def run(self, module: Module) -> dict[str, int]:
        shader, signatures = shader_of(module), module.signatures
        if shader is None:
            return {"promoted variables": 0}
        variables = ShaderVariables(shader, signatures, keeps_counters=False)
        for function in [op for op in ops_of(shader) if op.regions]:
            variables.promote(function)
        unit = Unit(shader)
        remove_redundant_inputs(unit, CarriedValues().add_unit(unit), signatures)
        remove_dead_code([unit], CarriedValues().add_unit(unit), signatures)
        return {"promoted variables": variables.promoted}
