"""Small questions about, and changes to, the ops that `generic_form` reads."""

import re
from dataclasses import replace

from tests.support.generic_form import Block, Value

TRANSPARENT = {"scf.if", "scf.for", "scf.while", "scf.index_switch", "affine.for", "affine.if"}
STABLEHLO_CONTROL = {"stablehlo.while", "stablehlo.if", "stablehlo.case"}
BRANCHES = {"cf.br", "cf.cond_br", "cf.switch"}


def clone(op, copies):
    """`copies` leads from each value and block that `op` defines, at any depth, to its copy."""
    for each in op.walk():
        for block in each.blocks():
            copies[block] = Block()
            copies.update((value, Value(value.type)) for value in block.arguments)
        copies.update((value, Value(value.type)) for value in each.results)
    return _rebuilt(op, copies)


def _rebuilt(op, copies):
    def copied(items):
        return [copies.get(each, each) for each in items]

    for block in op.blocks():
        copies[block].arguments = copied(block.arguments)
        copies[block].ops = [_rebuilt(each, copies) for each in block.ops]
    return replace(
        op,
        operands=copied(op.operands),
        results=copied(op.results),
        properties=dict(op.properties),
        attributes=dict(op.attributes),
        regions=[copied(region) for region in op.regions],
        successors=copied(op.successors),
    )


def walk(ops):
    return [each for op in ops for each in op.walk()]


def blocks_within(op, names):
    """The blocks of `op`, and those that lie inside it with only ops of these `names` between."""
    for block in op.blocks():
        yield block
        for each in block.ops:
            if each.name in names:
                yield from blocks_within(each, names)


def replace_uses(ops, copies):
    for user in walk(ops):
        user.operands = [copies.get(each, each) for each in user.operands]


def share_uses(ops, copies, generator):
    """Give each copy about half of its original's uses."""
    for user in walk(ops):
        user.operands = [
            generator.choice([each, copies[each]]) if each in copies else each
            for each in user.operands
        ]


def affine_inputs(function):
    """The values that an affine op's dimensions and symbols are computed from."""
    definers = {value: op for op in function.walk() for value in op.results}
    users = [op for op in function.walk() if op.name.startswith("affine.")]
    found, pending = set(), [each for op in users for each in op.operands if each.type == "index"]
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += definers[value].operands if value in definers else []
    return found


class Scopes:
    """Where each op of `root` is."""

    def __init__(self, root):
        self.places = {
            op: (block, region, parent)
            for parent in root.walk()
            for region in parent.regions
            for block in region
            for op in block.ops
        }

    def block_of(self, op):
        return self.places[op][0]

    def after(self, op):
        ops = self.block_of(op).ops
        return ops[ops.index(op) + 1 :]

    def visible_at(self, op):
        """Some of the values that `op` could use. None is from beyond a wall."""
        block, region, parent = self.places[op]
        values = block.arguments + _results(block.ops[: block.ops.index(op)])
        if block is not region[0]:
            values += region[0].arguments + _results(region[0].ops)
        is_open = parent.name in TRANSPARENT or parent.name in STABLEHLO_CONTROL
        return values + self.visible_at(parent) if is_open else values


def _results(ops):
    return [value for op in ops for value in op.results]


def integers(text):
    """Those of `array<i32: 1, 2>` or `dense<[1, 2]> : vector<2xi32>`."""
    return [int(each, 0) for each in re.findall(r"-?\b\d\w*", text.partition(">")[0])]


def array(type, numbers):
    return f"array<{type}: {', '.join(map(str, numbers))}>" if numbers else f"array<{type}>"


def operand_groups(op):
    """The operands that `op` keeps to itself, then those that it hands to each destination."""
    if op.name in ("cf.cond_br", "cf.switch", "affine.for"):
        first, second, third = integers(op.properties["operandSegmentSizes"])
        if op.name == "cf.switch":
            sizes = [first, second, *integers(op.properties["case_operand_segments"])]
        else:
            sizes = [first + second, third] if op.name == "affine.for" else [first, second, third]
    else:
        kept = {"scf.for": 3, "scf.condition": 1}.get(op.name, 0)
        sizes = [kept, len(op.operands) - kept]
    operands = iter(op.operands)
    return [[next(operands) for _ in range(size)] for size in sizes]


def set_operand_groups(op, groups):
    op.operands = [value for group in groups for value in group]
    sizes = [len(group) for group in groups]
    if op.name == "affine.for":
        sizes = [*integers(op.properties["operandSegmentSizes"])[:2], sizes[1]]
    if op.name == "cf.switch":
        op.properties["case_operand_segments"] = array("i32", sizes[2:])
        sizes = [*sizes[:2], sum(sizes[2:])]
    if "operandSegmentSizes" in op.properties:
        op.properties["operandSegmentSizes"] = array("i32", sizes)
