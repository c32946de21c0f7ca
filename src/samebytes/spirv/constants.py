"""The values of a shader's integer constants, under one specialization."""

from samebytes.hints import Final, final
from samebytes.ir.attributes import number_in
from samebytes.ir.core import Operation, Value
from samebytes.ir.integers import FUNCTIONS, LIMIT
from samebytes.spirv.dialect import items_of
from samebytes.spirv.shader import Shader

_NARROW_LIMITS: Final = {"i1": 2, "i8": 1 << 7, "i16": 1 << 15}


@final
class Constants:
    """`chosen` has values by their SpecId. The other specialization constants are at their
    defaults, and `unset[v]` are those of them that have a say in `v`."""

    def __init__(self, shader: Shader, chosen: dict[int, int]) -> None:
        self.values: dict[Value, int] = {}
        self.unset: dict[Value, list[Operation]] = {}
        for op in shader.block.operations:
            if not op.signature.facts.constant or not op.results:
                continue
            result, number, inputs = op.results[0], spec_id(op), self._inputs(op)
            unset = [each for value in inputs for each in self.unset.get(value, [])]
            is_unset = number is not None and number not in chosen
            self.unset[result] = [op] if is_unset else list(dict.fromkeys(unset))
            value = self._evaluate(op, inputs) if number is None or is_unset else chosen[number]
            limit = _NARROW_LIMITS.get(result.type.removeprefix("s"), LIMIT)
            if value is not None and 0 <= value < limit:
                self.values[result] = int(value)

    def _inputs(self, op: Operation) -> list[Value]:
        """Of a composite, only the part that is taken from it counts."""
        literals = items_of(op.signature)
        composite = op.operands[0].definer if op.operands else None
        if len(literals) != 2 or literals[0] != '"CompositeExtract"' or composite is None:
            return op.operands
        is_listed = composite.signature.name.endswith("Composite")
        return composite.operands[int(literals[1]) :][:1] if is_listed else op.operands

    def _evaluate(self, op: Operation, operands: list[Value]) -> int | None:
        signature = op.signature
        if signature.name.endswith(("True", "False")):
            return int(signature.name.endswith("True"))
        if signature.name != "spv.SpecConstantOp":
            return number_in(signature.attribute("value"))
        try:
            name, inputs = items_of(signature)[0].strip('"'), [self.values[v] for v in operands]
            if name in ("CompositeExtract", "SConvert", "UConvert"):
                return inputs[0]
            if name == "Select":
                return inputs[1] if inputs[0] else inputs[2]
            if name == "LogicalNot":
                return 1 - inputs[0]
            return FUNCTIONS[f"spv.{name}"](inputs[0], inputs[1])
        except (LookupError, ZeroDivisionError):
            return None


def spec_id(constant: Operation) -> int | None:
    return number_in(constant.signature.attribute("SpecId"))
