"""Which symbols a program can reach, and which of them it alone can name."""

from samebytes.hints import Final, final
from samebytes.ir import syntax, walk
from samebytes.ir.control.carried_values import returns_of
from samebytes.ir.core import Block, Module, Operation
from samebytes.ir.signature import Signature
from samebytes.ir.symbols import SymbolTable, symbol_name, unquoted
from samebytes.patterns import lazy_pattern
from samebytes.spirv.dialect import shader_of

_STRING_OR_REFERENCE: Final = lazy_pattern(r'("[^"]*")|@([\w.$-]+)')
_WORD: Final = lazy_pattern(r"[\w.$-]+")
_DIALECT: Final = lazy_pattern(r"[#!](\w+)")
_PIECE: Final = lazy_pattern(r"\w+")  # As in the `$f` or `f-4` of assembly.
_NAMING_NOTHING: Final = ("jax.arg_info", "jax.result_info", "sym_name", "sym_visibility")


@final
class Symbol:
    """A function or a global. `users` name it where their facts say, and `uses` are those that the
    ops inside it name. It `is_anonymous` if nothing else can name it, and it is defined here."""

    def __init__(self, op: Operation, table: Operation) -> None:
        self.op = op
        self.table = table
        self.name = symbol_name(op)
        self.is_private = is_private(op.signature)
        defined_by = op.signature.facts.symbols.defined_by
        is_stated = bool(defined_by) and defined_by in op.signature.entries()
        self.is_defined = is_stated or bool(walk.blocks_of(op))
        has_body = len(op.regions) == 1 and bool(op.regions[0].blocks)
        self.is_function = op.signature.facts.symbols.defines == "function" and has_body
        self.is_anonymous = self.is_private and self.is_defined
        self.may_be_merged = False
        self.is_live = False
        self.users: list[Operation] = []
        self.uses: list[Symbol] = []

    def calls(self) -> list[Operation]:
        return [op for op in self.users if op.signature.facts.symbols.calls]

    def is_only_called(self) -> bool:
        """Whether all its uses are in sight, and none takes its address."""
        return self.is_anonymous and len(self.calls()) == len(self.users)

    def has_free_signature(self) -> bool:
        """Whether its parameters and results may change, along with its calls."""
        signature = self.op.signature
        if not (self.is_function and self.is_only_called() and signature.is_neutral()):
            return False
        types = types_of(self.op)
        return all(op.signature.is_neutral() and fits(op, types) for op in self.users)


@final
class SymbolUses:
    """`all` are in the order of the input. `of[op]` is the one that `op` names. `names` has all
    that some symbol may be known by, other than the anonymous ones."""

    def __init__(self, module: Module) -> None:
        self.all: list[Symbol] = []
        self.of: dict[Operation, Symbol] = {}
        self.names: set[str] = set()
        self.table = table = SymbolTable(module.root, is_sparse=True)
        self._facts = module.signatures.facts
        self.symbols: dict[Operation, Symbol] = {}
        self._named: dict[str, list[Symbol]] = {}
        self._foreign: set[str] = set()  # Of symbols that no facts describe.
        self._has_text = shader_of(module) is None  # A shader names its functions only by ids.
        self._seen: set[Signature] = set()
        self._pending: list[Operation] = [module.root]
        for op in table.ops:
            if (
                op.signature.facts.symbols.defines
                and table.parents[op].signature.facts.symbols.table
            ):
                self.all.append(symbol := Symbol(op, table.parents[op]))
                self.symbols[op] = symbol
                self._named.setdefault(symbol.name, []).append(symbol)
        for symbol in self.all:
            if not symbol.is_private or _is_annotated(symbol.op.signature):
                self._reach(symbol)
        for (section, _, _), text in module.resources.items():
            self._mention([] if section == "dialect_resources" else _WORD.findall(text))
        for holder in self._pending:  # Grows as it is read.
            self._scan(holder)
        kept = [each for each in self.all if each.is_live and not each.is_anonymous]
        self.names.update([each.name for each in kept])
        for symbol in self.all:  # Another of its name could hide it from the users of its copy.
            symbol.may_be_merged = (
                symbol.is_anonymous
                and symbol.name not in self._foreign
                and not _is_annotated(symbol.op.signature)
                and not _is_specialized(symbol.op.signature)
            )

    def bottom_up(self) -> list[list[Symbol]]:
        """The live symbols' strongly connected components, each after all that it uses."""
        components = _Components()
        for symbol in self.all:
            if symbol.is_live:
                walk.run(components.visit(symbol))
        return components.found

    def anonymous_units(self) -> list[walk.Unit]:
        """Those that are, define or use an anonymous symbol, the outer ones first."""
        parents, seen = self.table.parents, set[Operation]()
        for symbol in [each for each in self.all if each.is_anonymous and each.is_live]:
            for op in [symbol.op, symbol.table, *symbol.users]:
                while op not in seen:
                    seen.add(op)
                    op = op if op.signature.is_unit else parents.get(op, op)
        ops = [self._pending[0], *parents] if seen else []
        return [walk.Unit(op) for op in ops if op.signature.is_unit and op in seen]

    def _scan(self, holder: Operation) -> None:
        ops, user = [holder], self.symbols.get(holder)
        for op in ops:  # Grows as it is read.
            signature = op.signature
            if self._has_text and signature not in self._seen:
                self._seen.add(signature)
                self._mention(self._words(signature))
                if op not in self.symbols and (name := symbol_name(op)):
                    self.names.add(name)
                    self._foreign.add(name)
            if signature.facts.symbols.refers:
                self._refer(op, user)
            for region in op.regions:
                for block in region.blocks:
                    if signature.facts.symbols.table:
                        ops += [each for each in block.operations if each not in self.symbols]
                    else:
                        ops += block.operations

    def _refer(self, op: Operation, user: Symbol | None) -> None:
        reference = op.signature.attribute(op.signature.facts.symbols.refers) or ""
        found = self.table.look_up(op, reference) if "::" not in reference else None
        if found is None or found not in self.symbols:
            self._mention(_names_in(reference))
            return
        symbol = self.of[op] = self.symbols[found]
        symbol.users.append(op)
        self._reach(symbol)
        if user is not None:
            user.uses.append(symbol)

    def _words(self, signature: Signature) -> list[str]:
        """A symbol may be named in a string too, or by a bare word in a dialect's own syntax."""
        texts = [*signature.operand_types, *signature.result_types]
        for key, text in signature.entries().items():
            if key in ("arg_attrs", "res_attrs"):
                listed = [syntax.entries(each) for each in syntax.split_list(text)]
                texts += [
                    each[key] for each in listed for key in each if key not in _NAMING_NOTHING
                ]
            elif key != signature.facts.symbols.refers and key not in _NAMING_NOTHING:
                texts.append(text)
        words: list[str] = []
        for text in [each for each in texts if not each.startswith("dense")]:
            words += _names_in(text)
            if not all(self._facts.knows(each) for each in _DIALECT.findall(text)):
                words += _WORD.findall(text)
        return words

    def _mention(self, words: list[str]) -> None:
        self.names.update(words)
        for word in words:
            for symbol in self._named.pop(word, []):
                symbol.is_anonymous = False
                self._reach(symbol)

    def _reach(self, symbol: Symbol) -> None:
        if not symbol.is_live:
            symbol.is_live = True
            self._pending.append(symbol.op)


def has_symbols_to_settle(module: Module) -> bool:
    return bool(shader_of(module)) or any(ties_symbols(each) for each in module.signatures.all)


def ties_symbols(signature: Signature) -> bool:
    """Whether such an op makes the normal form of one symbol depend on another."""
    return signature.facts.symbols.calls or is_private(signature)


def is_cycle(component: list[Symbol]) -> bool:
    return len(component) > 1 or component[0] in component[0].uses


def is_private(signature: Signature) -> bool:
    facts = signature.facts.symbols
    if not facts.private or any(signature.attribute(key) is not None for key in facts.exported_by):
        return False
    return any(signature.attribute(key) in values for key, values in facts.private.items())


def types_of(function: Operation) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """Of its parameters and results, if its body agrees with its `function_type`."""
    stated = function.signature.attribute("function_type") or ""
    if not stated.startswith("("):
        return None
    inputs, results = syntax.split_list(stated), syntax.function_results(stated)
    if [each.type for each in function.regions[0].blocks[0].arguments] != inputs:
        return None
    if any(list(op.signature.operand_types) != results for op in returns_of(function)):
        return None
    if not all(_ends_as_known(block) for block in function.regions[0].blocks):
        return None
    return tuple(inputs), tuple(results)


def fits(call: Operation, types: tuple[tuple[str, ...], tuple[str, ...]] | None) -> bool:
    return (call.signature.operand_types, call.signature.result_types) == types


def _ends_as_known(block: Block) -> bool:
    """In a return, a branch, or an op that hands nothing to the caller."""
    last = block.operations[-1] if block.operations else None
    if last is None or not last.signature.facts.control.terminator:
        return False
    return bool(last.signature.facts.symbols.returns or last.successors or not last.operands)


def _is_annotated(signature: Signature) -> bool:
    """An attribute that we do not know may give it a use that we cannot see."""
    return any(key not in signature.facts.neutral for key in syntax.entries(signature.attributes))


def _is_specialized(signature: Signature) -> bool:
    """The next compiler builds it for what holds at all its calls, which more calls may weaken."""
    return signature.facts.symbols.specialized and signature.forbids_inlining()


def _names_in(text: str) -> list[str]:
    names: list[str] = []
    for string, bare in _STRING_OR_REFERENCE.findall(text) if '"' in text or "@" in text else []:
        inside = bare or unquoted(string)
        names += [inside] if bare else [inside, *_WORD.findall(inside), *_PIECE.findall(inside)]
    return names


@final
class _Components:
    """By Tarjan's method."""

    def __init__(self) -> None:
        self.found: list[list[Symbol]] = []
        self._lowest: dict[Symbol, int] = {}
        self._stack: list[Symbol] = []

    def visit(self, symbol: Symbol) -> walk.Task:
        if symbol in self._lowest:
            return
        depth = self._lowest[symbol] = len(self._stack)
        self._stack.append(symbol)
        for used in symbol.uses:
            yield self.visit(used)
            self._lowest[symbol] = min(self._lowest[symbol], self._lowest[used])
        if self._lowest[symbol] == depth:
            self.found.append(self._stack[depth:])
            self._lowest.update(dict.fromkeys(self._stack[depth:], 1 << 60))
            del self._stack[depth:]
