"""Respelling a program in every way that must not change its normal form.

This borrows the reader and the tables of effects, but shares no logic with the passes.
"""

import random
import re

from samebytes import Reader
from samebytes.ir import attributes
from samebytes.ir.core import Block, Operation, Region, Value
from samebytes.ir.facts import GUARDS, PINNED, READS, USES_TENSORS, VIEWS_MEMORY, WRITES
from samebytes.mlir.resources import resources_text

_COMMUTATIVE = re.compile(
    r"arith\.(add[if]|mul[if]|andi|ori|xori|m(ax|in)([su]i|imumf|numf)|mul[su]i_extended)"
    r"|stablehlo\.(add|multiply|and|or|xor|maximum)|index\.(add|mul)|(spirv\.[IF]|llvm\.f?)(add|mul)",
    re.IGNORECASE,
)
_MIRRORED = {
    "arith.cmpi": [0, 1, 4, 5, 2, 3, 8, 9, 6, 7],
    "arith.cmpf": [0, 1, 4, 5, 2, 3, 6, 7, 8, 11, 12, 9, 10, 13, 14, 15],
}
_TRANSPARENT = {"scf.if", "scf.for", "scf.while", "scf.index_switch", "affine.for", "affine.if"}
_TAKES_ANY_OP = _TRANSPARENT | {"func.func", "gpu.func", "tt.func", "scf.execute_region"}


def scramble(text, seed):
    module = Reader().read(text).module
    scrambler = _Scrambler(module, random.Random(seed))
    scrambler.visit(module.root)
    return _Printer(scrambler.random).file(module)


def _blocks(op):
    return [block for region in op.regions for block in region.blocks]


def _nested(op):
    yield op
    for block in _blocks(op):
        for inner in block.operations:
            yield from _nested(inner)


def _effects(op):
    effects = 0
    for each in _nested(op):
        effects |= each.signature.effects
        effects |= GUARDS * any(len(region.blocks) > 1 for region in each.regions)
    return effects


def _is_fixed(op):
    return _effects(op) & PINNED or op.signature.facts.terminator or op.signature.facts.yields


def _clone(op, copies):
    clone = Operation(op.signature, [copies.get(each, each) for each in op.operands])
    regions = []
    for region in op.regions:
        regions.append(Region([Block() for _ in region.blocks]))
        for old, new in zip(region.blocks, regions[-1].blocks, strict=True):
            new.arguments = [copies.setdefault(each, Value(each.type)) for each in old.arguments]
            new.operations = [_clone(each, copies) for each in old.operations]
    clone.regions = tuple(regions)
    copies.update(zip(op.results, clone.results, strict=True))
    return clone


class _Scrambler:
    def __init__(self, module, generator):
        self.signatures = module.signatures
        self.random = generator
        self.reading = READS | USES_TENSORS * bool(_effects(module.root) & VIEWS_MEMORY)

    def visit(self, holder):
        for block in _blocks(holder):
            if holder.signature.name in _TAKES_ANY_OP:
                self.add_duplicates(block)
                self.add_dead_ops(block)
            self.reorder(block)
            for op in block.operations:
                if self.random.random() < 0.5:
                    self.swap(op)
                self.visit(op)

    def swap(self, op):
        signature = op.signature
        if signature.name in _MIRRORED:
            predicate = _MIRRORED[signature.name][int(signature.attribute("predicate").split()[0])]
            signature = self.signatures.with_attribute(signature, "predicate", f"{predicate} : i64")
        elif not _COMMUTATIVE.fullmatch(signature.name):
            return
        op.operands.reverse()
        op.signature = self.signatures.with_operand_types(signature, signature.operand_types[::-1])

    def add_dead_ops(self, block):
        for _ in range(self.random.randrange(3)):
            value = f"{{value = {self.random.randrange(4)} : i32}}"
            constant = Operation(self.signatures.get("arith.constant", value, "", (), ("i32",)), [])
            name = self.random.choice(["arith.addi", "arith.divsi"])
            signature = self.signatures.get(name, "", "", ("i32", "i32"), ("i32",))
            block.operations[:0] = [constant, Operation(signature, constant.results * 2)]

    def add_duplicates(self, block):
        """Copy an op, and give the copy some of its uses. A copy that is safe anywhere may go
        into the region that uses it."""
        for op in self.random.sample(block.operations, len(block.operations) // 3):
            if _is_fixed(op) or not op.results:
                continue
            copies = {}
            home, position = block, block.operations.index(op) + 1
            inner = [
                each
                for holder in block.operations[position:]
                for each in _blocks(holder)
                if holder.signature.name in _TRANSPARENT
            ]
            floats = op.signature.floats and not _effects(op) & self.reading
            if inner and floats and op.results[0].type != "index" and self.random.random() < 0.5:
                home, position = self.random.choice(inner), 0
            home.operations.insert(position, _clone(op, copies))
            for user in [each for top in home.operations[position + 1 :] for each in _nested(top)]:
                user.operands = [
                    self.random.choice([each, copies.get(each, each)]) for each in user.operands
                ]

    def reorder(self, block):
        """Take the ops in a random order that respects uses and effects."""
        ops = block.operations
        needs = {op: {v.definer for user in _nested(op) for v in user.operands} for op in ops}
        effects = {op: _effects(op) for op in ops}
        fixed = {op for op in ops if _is_fixed(op)}
        for index, op in enumerate(ops):
            for earlier in ops[:index]:
                is_last = op is ops[-1] and op in fixed
                if is_last or self.conflict(earlier, op, effects, fixed):
                    needs[op].add(earlier)
        waiting, block.operations = list(ops), []
        while waiting:
            unplaced = set(waiting)
            op = self.random.choice([each for each in waiting if not needs[each] & unplaced])
            waiting.remove(op)
            block.operations.append(op)

    def conflict(self, a, b, effects, fixed):
        if a in fixed and b in fixed:
            return True
        for step, other in ((a, b), (b, a)):
            if effects[step] & WRITES and effects[other] & self.reading:
                return True
            if effects[step] & GUARDS and not other.signature.floats:
                return True
        return False


class _Printer:
    """Prints with random names, attribute order and aliases."""

    def __init__(self, generator):
        self.random = generator
        self.names = {}
        self.aliases = []

    def file(self, module):
        body = self.op(module.root)
        return "".join(self.aliases) + body + resources_text(module.resources)

    def name(self, sigil, key):
        return self.names.setdefault(key, f"{sigil}n{self.random.getrandbits(60):x}")

    def aliased(self, sigil, text):
        if not text or self.random.random() < 0.8:
            return text
        name = self.name(sigil, object())
        self.aliases.append(f"{name} = {text}\n")
        return name

    def dictionary(self, text):
        entries = list(attributes.entries(text).items())
        self.random.shuffle(entries)
        items = [f"{key} = {self.aliased('#', value)}" if value else key for key, value in entries]
        return "{" + ", ".join(items) + "}"

    def listed(self, sigil, keys):
        return ", ".join(self.name(sigil, key) for key in keys)

    def types(self, types):
        return "(" + ", ".join(self.aliased("!", each) for each in types) + ")"

    def op(self, op):
        signature = op.signature
        text = f"{self.listed('%', op.results)} = " if op.results else ""
        text += f'"{signature.name}"({self.listed("%", op.operands)})'
        text += f"[{self.listed('^', op.successors)}]" if op.successors else ""
        text += f" <{self.dictionary(signature.properties)}>" if signature.properties else ""
        regions = ["{\n" + "".join(map(self.block, each.blocks)) + "}" for each in op.regions]
        text += f" ({', '.join(regions)})" if regions else ""
        text += f" {self.dictionary(signature.attributes)}" if signature.attributes else ""
        inputs, outputs = self.types(signature.operand_types), self.types(signature.result_types)
        return f"{text} : {inputs} -> {outputs}\n"

    def block(self, block):
        arguments = ", ".join(f"{self.name('%', each)}: {each.type}" for each in block.arguments)
        return f"{self.name('^', block)}({arguments}):\n" + "".join(map(self.op, block.operations))
