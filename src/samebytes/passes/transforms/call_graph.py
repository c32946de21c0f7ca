"""The normal form across calls: inlining, effects, copies and signatures, from the callees up."""

from samebytes.analysis.effects import effects_of_calling
from samebytes.analysis.symbol_uses import Symbol, SymbolUses, is_cycle
from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.building import insert_before
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.facts import RIGID
from samebytes.ir.signature import NOT_INFERRED
from samebytes.ir.symbols import referenced_name
from samebytes.passes.ordering.labelling import Labelling
from samebytes.passes.shaders.local_variables import ShaderVariables
from samebytes.passes.transforms.duplicate_symbols import FunctionCopies, merge_constants
from samebytes.passes.transforms.inlining import SMALL, Splice, inline_calls, is_helper, splices_for
from samebytes.passes.transforms.private_symbols import live_symbols
from samebytes.passes.transforms.simplification import Simplifier
from samebytes.passes.transforms.spelling import spelling_of
from samebytes.passes.transforms.unused_parameters import remove_unused_parameters, trim_signatures
from samebytes.spirv.dialect import shader_of

_RECURSIVE_ROUNDS: Final = 3
_REPLACEABLE: Final = ("available_externally", "common", "linkonce", "weak")  # By the linker.


@final
class CallGraphReducer:
    """It leaves a program that is the same for all spellings, up to the order and the names of its
    symbols, parameters and results. Each unit that defines or uses an anonymous symbol is then
    simplified."""

    def __init__(self, module: Module, simplifier: Simplifier) -> None:
        self.inlined = 0
        self.merged = 0
        self._module = module
        self._simplifier = simplifier

    def run(self) -> SymbolUses:
        module, uses = self._module, live_symbols(self._module)
        simplified: dict[Operation, object] = {}
        while True:
            freedoms = _freedoms(uses)
            sweep = _Sweep(module, uses, self._simplifier, simplified)
            self.inlined += len(sweep.splices)
            self.merged += len(sweep.copies.originals)
            if not any(symbol.uses or symbol.calls() for symbol in uses.all) and shader_of(module):
                return uses
            uses = live_symbols(module)
            if any(freedoms[op] != each for op, each in _freedoms(uses).items()):
                continue
            merged = merge_constants(uses, module.signatures)
            self.merged += merged
            free = [
                s for component in uses.bottom_up() for s in component if s.has_free_signature()
            ]
            if not merged and not (
                free and trim_signatures(uses.anonymous_units(), free, module.signatures)
            ):
                return uses
            uses = live_symbols(module)


def _freedoms(uses: SymbolUses) -> dict[Operation, tuple[bool, bool, bool]]:
    """What may be done with each symbol, which grows as its uses turn out to be dead."""
    return {s.op: (s.is_anonymous, s.is_only_called(), s.has_free_signature()) for s in uses.all}


def _parameters(function: Symbol) -> list[Value]:
    return function.op.regions[0].blocks[0].arguments


@final
class _Sweep:
    """One visit to each function, on construction. A callee leaves what its calls are to become in
    `splices` and `preludes`, for their callers to carry out. `simplified` has each function as it
    was when it was last simplified, in this sweep or an earlier one. Those that are `settled` are
    known to be so still."""

    def __init__(
        self,
        module: Module,
        uses: SymbolUses,
        simplifier: Simplifier,
        simplified: dict[Operation, object],
    ) -> None:
        self.simplified = simplified
        self.settled: set[Operation] = set()
        self.uses = uses
        self.signatures = module.signatures
        self.simplifier = simplifier
        shader = shader_of(module)
        self.variables = ShaderVariables(shader, module.signatures) if shader else None
        self.copies = FunctionCopies(module.signatures)
        self.splices: dict[Operation, Splice] = {}
        self.preludes: dict[Operation, list[Operation]] = {}
        self.recursive: dict[tuple[Operation, str], Symbol] = {}  # By table and name.
        for component in uses.bottom_up():
            self.visit(component)
        symbols = {each.op for each in uses.all}
        for unit in [] if shader else uses.anonymous_units():
            if unit.root not in symbols:
                simplifier.run(unit)

    def visit(self, component: list[Symbol]) -> None:
        self.settled.clear()
        first = component[0]
        is_recursive = is_cycle(component)
        for symbol in component if is_recursive else []:
            self.recursive[symbol.table, symbol.name] = symbol
            self.set_effects(symbol.calls(), NOT_INFERRED)
        for symbol in component:
            self.expand(symbol, is_recursive)
        # What calls a recursive function may be a copy of it, with one round peeled off.
        is_plain = is_helper(component) and not self.recursive_calls(first)
        if is_plain and self.plan_inlining(first):  # Simplifying could only make it smaller.
            return
        for symbol in component:
            if self.is_needed_now(symbol):
                self.simplify(symbol.op)
        if is_plain and self.plan_inlining(first):
            return
        self.merge_copies([s for s in component if s.is_function and s.is_only_called()])
        original = self.copies.originals.get(first, first)
        if (original.table, original.name) in self.recursive:
            self.set_effects([op for each in component for op in each.calls()], NOT_INFERRED)
        elif first.is_function:
            self.infer_effects(first)
            if is_helper(component):
                self.plan_inlining(first)

    def expand(self, symbol: Symbol, is_recursive: bool) -> None:
        if symbol.uses:
            if self.preludes:
                insert_before(walk.all_blocks(symbol.op), self.preludes)
            if self.splices:
                inline_calls(symbol.op, self.splices)
        if self.variables is not None and symbol.is_function:
            if not is_recursive and symbol.has_free_signature():
                self.preludes.update(self.variables.pass_by_value(symbol.op, symbol.users))
            self.variables.promote(symbol.op)

    def is_needed_now(self, symbol: Symbol) -> bool:
        """Otherwise nothing depends on it, and it can wait for its schedule."""
        if symbol.calls() or (symbol.is_anonymous and self.variables is None):
            return bool(walk.blocks_of(symbol.op))
        if not any(each.is_private for each in symbol.uses):
            return False
        return any(op.signature.facts.symbols.refers for op in walk.all_ops(symbol.op))

    def simplify(self, root: Operation) -> None:
        if root in self.settled:
            return
        self.settled.add(root)
        if root in self.simplified and self.simplified[root] == self.state_of(root):
            return
        for unit in [self.unit_of(root)] if self.variables else walk.units(root):
            self.simplifier.run(unit)
        self.simplified[root] = self.state_of(root)

    def state_of(self, root: Operation) -> object:
        """All that simplifying depends on."""
        spelling, outside = spelling_of(root, {}, self.signatures)
        return spelling, outside, self.variables.in_order(outside) if self.variables else []

    def unit_of(self, function: Operation) -> walk.Unit:
        return self.variables.unit_of(function) if self.variables else walk.Unit(function)

    def plan_inlining(self, symbol: Symbol) -> bool:
        """Return whether that takes care of all its uses."""
        self.splices.update(splices_for(symbol, self.uses, SMALL))
        return all(op in self.splices for op in symbol.users)

    def infer_effects(self, symbol: Symbol) -> None:
        signature, calls = (
            symbol.op.signature,
            [op for op in symbol.calls() if op.signature.is_neutral()],
        )
        linkage = signature.attribute("linkage") or signature.attribute("llvm.linkage") or ""
        if calls and not any(each in linkage for each in _REPLACEABLE):
            self.set_effects(calls, effects_of_calling(symbol.op))

    def set_effects(self, calls: list[Operation], effects: int) -> None:
        for call in [each for each in calls if not each.signature.effects & RIGID]:
            call.signature = self.signatures.with_inferred(call.signature, effects)

    def merge_copies(self, functions: list[Symbol]) -> None:
        """First each gets the order that its own body gives its parameters and results."""
        free = {each.op: each for each in functions if each.has_free_signature()}
        if self.trim_parameters(list(free.values())):
            self.settled.clear()
            for function in free:
                self.simplify(function)
        # An order that goes by the parameters of recursive callees takes rounds to settle.
        is_recursive = any(self.recursive_calls(each) for each in functions)
        for symbol in functions * (_RECURSIVE_ROUNDS if is_recursive else 1):
            symbols: dict[Operation, Operation | None] = dict.fromkeys(self.recursive_calls(symbol))
            symbols[symbol.op] = symbol.op
            calls = {symbol.op: symbol.users} if symbol.op in free else {}
            units, any_order = [self.unit_of(symbol.op)], self.simplifier.arrangement.any_order
            if Labelling(units, symbols, calls, self.signatures, any_order, {}).sort():
                self.settled.clear()
        for symbol in functions:
            self.simplify(symbol.op)
        mergeable = {each: self.recursive_calls(each) for each in functions if each.may_be_merged}
        self.copies.merge(mergeable)

    def trim_parameters(self, functions: list[Symbol]) -> bool:
        """Return whether anything went. In a settled function, only a parameter can be dead."""
        if all(each.op in self.settled and not _parameters(each) for each in functions):
            return False
        units = [self.unit_of(each.op) for each in functions]
        return remove_unused_parameters(units, functions, self.signatures) > 0

    def recursive_calls(self, symbol: Symbol) -> dict[Operation, Symbol]:
        """Its calls of recursive functions, whose copies and orders may not be known yet."""
        ops = walk.all_ops(symbol.op) if self.recursive else []
        keys = {
            op: (symbol.table, referenced_name(op))
            for op in ops
            if op.signature.facts.symbols.calls
        }
        return {op: self.recursive[key] for op, key in keys.items() if key in self.recursive}
