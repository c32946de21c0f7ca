"""Respelling carried values: those of loops, branches, blocks and private functions."""

import re
from dataclasses import dataclass

from tests.support import editing, op_effects, symbols
from tests.support.generic_form import Op, Value
from tests.support.symbols import Symbols

_LOOPS = ("scf.for", "scf.while", "affine.for", "stablehlo.while")
_BRANCHING = ("scf.if", "scf.index_switch", "affine.if", "stablehlo.if", "stablehlo.case")
_DATA = re.compile(r"i\d+|b?f\d+|index|(tensor|vector)<[^?*]*")


@dataclass(frozen=True)
class _Sender:
    """One of the `operand_groups` of an op."""

    op: Op
    group: int = 1

    def values(self):
        return editing.operand_groups(self.op)[self.group]

    def send(self, values):
        groups = editing.operand_groups(self.op)
        groups[self.group] = values
        editing.set_operand_groups(self.op, groups)


@dataclass(frozen=True)
class _Receiver:
    """Results or block arguments, of which those from `start` on are carried. `scope` are ops
    that can see them."""

    values: list[Value]
    scope: list[Op]
    start: int = 0


@dataclass(frozen=True)
class _Bundle:
    """Lists of values that line up: each receiver gets what one of the senders sends."""

    senders: list[_Sender]
    receivers: list[_Receiver]

    def width(self):
        return len(self.senders[0].values())

    def permute(self, generator):
        order = generator.sample(range(self.width()), self.width())
        for sender in self.senders:
            values = sender.values()
            sender.send([values[n] for n in order])
        for each in self.receivers:
            each.values[each.start :] = [each.values[each.start + n] for n in order]

    def widen(self, type):
        """The senders must follow."""
        for each in self.receivers:
            each.values.append(Value(type))


def scramble_control_flow(module, generator):
    for function in module.walk():
        if function.name in (*symbols.FUNCTIONS, "gpu.func"):
            editor = _Editor(function, generator)
            for bundles in editor.constructs(function):
                editor.respell(bundles)


def scramble_signatures(module, generator, add_results):
    table = Symbols(module)
    for function in filter(symbols.has_body, table.private()):
        calls, returns = table.users(function), symbols.returns_of(function)
        is_bare = all(map(symbols.has_bare_signature, [function, *calls]))
        if not calls or not returns or not is_bare or any(each.attributes for each in calls):
            continue
        editor, arguments = _Editor(module, generator), function.blocks()[0].arguments
        parameters = _Bundle(list(map(_Sender, calls)), [_Receiver(arguments, [])])
        results = _Bundle(list(map(_Sender, returns)), [_Receiver(op.results, []) for op in calls])
        for bundle, key in ((parameters, "arg_attrs"), (results, "res_attrs")):
            if (add_results or bundle is parameters) and generator.random() < 0.4:
                editor.add_unused(bundle)
            bundle.permute(generator)
            for op in [function, *calls]:
                if key in op.properties:
                    op.properties[key] = symbols.empty_dictionaries(bundle.width())
        symbols.update_type(function, returns[0].operands)


class _Editor:
    def __init__(self, root, generator):
        self.random = generator
        self.scopes = editing.Scopes(root)
        self.affine_inputs = editing.affine_inputs(root)

    def constructs(self, parent):
        """The bundles of each block and op inside `parent`. Only `scf.while` has two."""
        for region in parent.regions:
            yield from ([bundle] for bundle in _bundles_of_blocks(region))
            for op in [op for block in region for op in block.ops if op_effects.is_known(op)]:
                is_complete = all(len(each) == 1 for each in op.regions)
                if op.name in _LOOPS + _BRANCHING and is_complete and not op.attributes:
                    yield self.bundles_of(op)
                yield from self.constructs(op)

    def bundles_of(self, op):
        start, ends = _Sender(op), [_Sender(block.ops[-1]) for block in op.blocks()]
        inner = [_Receiver(block.arguments, block.ops) for block in op.blocks()]
        results = _Receiver(op.results, self.scopes.after(op))
        if op.name in ("scf.for", "affine.for"):
            return [
                _Bundle([start, *ends], [_Receiver(inner[0].values, inner[0].scope, 1), results])
            ]
        if op.name == "scf.while":
            return [_Bundle([start, ends[1]], inner[:1]), _Bundle(ends[:1], [inner[1], results])]
        if op.name == "stablehlo.while":
            return [_Bundle([start, ends[1]], [*inner, results])]
        return [_Bundle(ends, [results])]

    def respell(self, bundles):
        while self.random.random() < 0.3:
            self.add_unchanging(bundles)
        for bundle in bundles:
            while self.random.random() < 0.4:
                self.random.choice([self.add_unused, self.add_duplicate])(bundle)
            bundle.permute(self.random)

    def data_at(self, op):
        kind = "tensor<" if op.name.startswith("stablehlo.") else ""
        values = self.scopes.visible_at(op)
        return [
            each for each in values if _DATA.fullmatch(each.type) and each.type.startswith(kind)
        ]

    def add_unused(self, bundle):
        """It may feed itself, as a counter does that nothing reads."""
        types = _in_all([[each.type for each in self.data_at(by.op)] for by in bundle.senders])
        if not types:
            return
        bundle.widen(type := self.random.choice(types))
        own = [each.values[-1] for each in bundle.receivers]
        for sender in bundle.senders:
            choices = [each for each in self.data_at(sender.op) if each.type == type]
            value = self.random.choice(choices + [each for each in choices if each in own] * 9)
            if type == "i32" and self.random.random() < 0.3:
                ops, doubled = self.scopes.block_of(sender.op).ops, Value(type)
                ops.insert(ops.index(sender.op), Op("arith.addi", [value, value], [doubled]))
                value = doubled
            sender.send([*sender.values(), value])

    def add_unchanging(self, bundles):
        senders = [each for bundle in bundles for each in bundle.senders]
        receivers = [each for bundle in bundles for each in bundle.receivers]
        used = [
            value for each in receivers for op in editing.walk(each.scope) for value in op.operands
        ]
        outer = _in_all([used, *(self.scopes.visible_at(each.op) for each in senders)])
        outer = [
            each for each in outer if _DATA.fullmatch(each.type) or each.type.startswith("memref<")
        ]
        if not outer:
            return
        value = self.random.choice(outer)
        for bundle in bundles:
            bundle.widen(value.type)
        for sender in senders:
            sender.send([*sender.values(), value])
        for receiver in receivers:
            self.share_with_last(receiver, value)

    def add_duplicate(self, bundle):
        if not bundle.width():
            return
        position = self.random.randrange(bundle.width())
        bundle.widen(bundle.senders[0].values()[position].type)
        for sender in bundle.senders:
            sender.send([*sender.values(), sender.values()[position]])
        for receiver in bundle.receivers:
            self.share_with_last(receiver, receiver.values[receiver.start + position])

    def share_with_last(self, receiver, value):
        if value not in self.affine_inputs:  # A carried value is no valid symbol.
            editing.share_uses(receiver.scope, {value: receiver.values[-1]}, self.random)


def _bundles_of_blocks(region):
    for block in region[1:]:
        senders = [
            _Sender(each.ops[-1], edge + 1)
            for each in region
            for edge, successor in enumerate(each.ops[-1].successors)
            if successor is block
        ]
        ops = [each.op for each in senders]
        if ops and all(op.name in editing.BRANCHES and not op.attributes for op in ops):
            yield _Bundle(senders, [_Receiver(block.arguments, block.ops)])


def _in_all(lists):
    others = [set(each) for each in lists[1:]]
    return [item for item in lists[0] if all(item in each for each in others)]
