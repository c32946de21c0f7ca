"""Respelling a program in every way that must not change its normal form.

The reader, the effects and the printer are the tests' own, so that a mistake in samebytes' is not
made twice. This file respells the ops of a block, and each other kind has a file of its own.
"""

import random
import re
from functools import partial
from graphlib import TopologicalSorter
from itertools import combinations

from tests.support import scramble_calls, scramble_carried, scramble_symbols, symbols
from tests.support.editing import TRANSPARENT, clone, share_uses
from tests.support.generic_form import Op, Value, parse
from tests.support.op_effects import Effect, Effects, keep_their_order
from tests.support.scramble_cases import shuffle_cases
from tests.support.scramble_defaults import toggle_defaults
from tests.support.scramble_literals import respell_literals

KINDS = ("ops", "calls", "symbols", "helpers", "carried", "signatures", "cases", "attributes")

_COMMUTATIVE = re.compile(
    r"arith\.(add[if]|mul[if]|andi|ori|xori|m(ax|in)([su]i|imumf|numf)|mul[su]i_extended)"
    r"|stablehlo\.(add|multiply|and|or|xor|maximum)|index\.(add|mul)|(spirv\.[IF]|llvm\.f?)(add|mul)",
    re.IGNORECASE,
)
_MIRRORED = {
    "arith.cmpi": [0, 1, 4, 5, 2, 3, 8, 9, 6, 7],
    "arith.cmpf": [0, 1, 4, 5, 2, 3, 6, 7, 8, 11, 12, 9, 10, 13, 14, 15],
}
_TAKES_ANY_OP = TRANSPARENT | {"func.func", "gpu.func", "tt.func", "scf.execute_region"}


def scramble(text, seed, how=KINDS, any_order=False):
    """`text` is in generic form, and so is the result. Values, blocks and aliases always get new
    names. Only with `any_order` do ops move. Calls move among them, so "calls" includes "ops"."""
    assert all(kind in KINDS for kind in how), how
    file, generator = parse(text), random.Random(seed)
    steps = [
        ("carried", scramble_carried.scramble_control_flow),
        ("helpers", scramble_calls.write_out_calls),
        ("helpers", scramble_calls.outline_runs),
        # An unused result is added before copying, so that the copies have the same results.
        ("signatures", partial(scramble_carried.scramble_signatures, add_results=True)),
        ("symbols", scramble_symbols.copy_functions),
        ("signatures", partial(scramble_carried.scramble_signatures, add_results=False)),
        ("symbols", scramble_symbols.add_unused),
        ("symbols", scramble_symbols.rename_and_move),
        ("cases", shuffle_cases),
        ("calls", scramble_calls.add_dead_calls),
        ("calls" if "calls" in how else "ops", partial(_scramble_ops, "calls" in how, any_order)),
        ("attributes", toggle_defaults),
        ("attributes", respell_literals),
    ]
    for kind, step in steps:
        if kind in how:
            step(file.module, generator)
    return _Printer(generator).file(file)


def _scramble_ops(with_calls, any_order, module, generator):
    _Scrambler(Effects(module, with_calls), generator, any_order).visit(module)


class _Scrambler:
    def __init__(self, effects, generator, any_order):
        self.any_order = any_order
        self.effects = effects
        self.random = generator

    def visit(self, parent):
        for block in parent.blocks():
            if parent.name in _TAKES_ANY_OP:
                self.add_duplicates(block)
                self.add_dead_ops(block)
            if self.any_order:
                self.reorder(block)
            for op in block.ops:
                if self.random.random() < 0.5:
                    self.swap_operands(op)
                self.visit(op)

    def swap_operands(self, op):
        if self.effects.is_sharded(op):
            return
        if op.name in _MIRRORED:
            entries = op.properties if "predicate" in op.properties else op.attributes
            predicate = int(entries["predicate"].split()[0], 0)
            entries["predicate"] = f"{_MIRRORED[op.name][predicate]} : i64"
        if op.name in _MIRRORED or _COMMUTATIVE.fullmatch(op.name):
            op.operands.reverse()

    def add_dead_ops(self, block):
        for _ in range(self.random.randrange(3)):
            value, name = Value("i32"), self.random.choice(["arith.addi", "arith.divsi"])
            block.ops[:0] = [
                Op("arith.constant", [], [value], {"value": f"{self.random.randrange(4)} : i32"}),
                Op(name, [value, value], [Value("i32")]),
            ]

    def add_duplicates(self, block):
        """Copy an op, and give the copy some of its uses. A copy that is safe anywhere may go
        into the region that uses it, if ops may move: the original may be left dead."""
        for op in self.random.sample(block.ops, len(block.ops) // 3):
            if not op.results or Effect.ORDERED in (effect := self.effects.of(op)):
                continue
            if op.name in symbols.CALLS and len(op.results) > 1 and not self.any_order:
                continue  # Once inlined, each would keep only what its own users need.
            home, position = block, block.ops.index(op) + 1
            inner = [
                each
                for later in block.ops[position:]
                if later.name in TRANSPARENT
                for each in later.blocks()
            ]
            # Inside a loop, an index would no longer be a valid affine symbol.
            may_sink = effect == Effect.NONE and op.results[0].type != "index"
            if self.any_order and inner and may_sink and self.random.random() < 0.5:
                home, position = self.random.choice(inner), 0
            copies = {}
            home.ops.insert(position, clone(op, copies))
            share_uses(home.ops[position + 1 :], copies, self.random)

    def reorder(self, block):
        order = TopologicalSorter(self.predecessors(block.ops))
        order.prepare()
        block.ops, ready = [], []
        while order.is_active():
            ready += order.get_ready()
            block.ops.append(ready.pop(self.random.randrange(len(ready))))
            order.done(block.ops[-1])

    def predecessors(self, ops):
        """For each op of a block, those that must come before it."""
        definers = {value: op for op in ops for value in op.results}
        before = {
            op: [definers[each] for user in op.walk() for each in user.operands if each in definers]
            for op in ops
        }
        effects = {op: effect for op in ops if (effect := self.effects.of(op))}
        for earlier, later in combinations(effects, 2):
            if keep_their_order(effects[earlier], effects[later]):
                before[later].append(earlier)
        if ops and Effect.ORDERED in effects.get(ops[-1], Effect.NONE):
            before[ops[-1]] = ops[:-1]  # It may be a terminator.
        return before


class _Printer:
    """Prints with random names, attribute order and aliases."""

    def __init__(self, generator):
        self.random = generator
        self.names = {}
        self.aliases = []

    def file(self, file):
        body = self.op(file.module)
        return "".join(self.aliases) + body + file.resources

    def name(self, sigil, key):
        return self.names.setdefault(key, f"{sigil}n{self.random.getrandbits(60):x}")

    def aliased(self, sigil, text):
        if self.random.random() < 0.8:
            return text
        name = self.name(sigil, object())
        self.aliases.append(f"{name} = {text}\n")
        return name

    def dictionary(self, dictionary):
        entries = self.random.sample(list(dictionary.items()), len(dictionary))
        items = [f"{key} = {self.aliased('#', value)}" if value else key for key, value in entries]
        return "{" + ", ".join(items) + "}"

    def listed(self, sigil, keys):
        return ", ".join(self.name(sigil, key) for key in keys)

    def types(self, values):
        return "(" + ", ".join(self.aliased("!", each.type) for each in values) + ")"

    def op(self, op):
        text = f"{self.listed('%', op.results)} = " if op.results else ""
        text += f'"{op.name}"({self.listed("%", op.operands)})'
        text += f"[{self.listed('^', op.successors)}]" if op.successors else ""
        text += f" <{self.dictionary(op.properties)}>" if op.properties else ""
        regions = ["{\n" + "".join(map(self.block, each)) + "}" for each in op.regions]
        text += f" ({', '.join(regions)})" if regions else ""
        text += f" {self.dictionary(op.attributes)}" if op.attributes else ""
        return f"{text} : {self.types(op.operands)} -> {self.types(op.results)}\n"

    def block(self, block):
        arguments = ", ".join(f"{self.name('%', each)}: {each.type}" for each in block.arguments)
        return f"{self.name('^', block)}({arguments}):\n" + "".join(map(self.op, block.ops))
