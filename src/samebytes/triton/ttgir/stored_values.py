"""Terms that decide the value which a store writes."""

from samebytes.ir.core import Value
from samebytes.races.terms import Term, constant
from samebytes.triton.ttgir.elements import Elements
from samebytes.triton.ttgir.inputs import Inputs
from samebytes.triton.ttgir.ops import element_of, integer_bits, is_elementwise, name_of
from samebytes.triton.ttgir.rearranging import Index, source_of

_MOST_PARTS = 200


def deciding_terms(value: Value, index: Index, elements: Elements, inputs: Inputs) -> list[Term]:
    """Floats are a formula, which gets a number, of loads and integers."""
    formula: list[object] = []
    terms: list[Term] = []
    parts = [(value, index)]
    for part, at in parts:  # Grows as it is read.
        while source := source_of(part, at):
            part, at = source
        op = part.definer
        formula.append(element_of(part.type))
        is_number = integer_bits(part.type) > 1 or (op and name_of(op) == "arith.cmpi")
        if op is None or is_number or not is_elementwise(op) or len(parts) > _MOST_PARTS:
            terms.append(elements.at(part, at))
        elif name_of(op) == "arith.constant":
            number = (op.signature.attribute("value") or "").partition(" : ")[0]
            formula.append(number.removeprefix("dense<").removesuffix(">"))
            terms += [elements.at(part, at)] if "[" in number or '"' in number else []
        else:
            formula += [name_of(op), op.signature.properties]
            parts += [(each, at) for each in op.operands]
    return [constant(inputs.key(tuple(formula))), *terms]
