"""Symbols, their uses, and the call graph."""

import re
from functools import lru_cache

from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.core import Operation
from samebytes.ir.signature import Signature, Signatures
from samebytes.ir.syntax import quoted, unquoted_bytes
from samebytes.patterns import lazy_pattern

_NAME: Final = r'@("[^"]*"|[\w.$-]+)'
_BARE_NAME: Final = lazy_pattern(r"[A-Za-z_][\w.$]*", re.ASCII)
_STRING_OR_REFERENCE: Final = lazy_pattern(rf'"[^"]*"|({_NAME}(?:::{_NAME})*)')


@lru_cache(4096)
def _names_in(reference: str) -> list[str]:
    return [unquoted(each) for each in re.findall(_NAME, reference)] or [""]


@final
class SymbolTable:
    """`ops` are all those below the root, the outer ones first. A reference is looked up among the
    neighbours of the op that makes it, and then outwards. A table that `is_sparse` has `parents`
    only for the ops that have regions, or whose facts say that they define or name a symbol."""

    def __init__(self, root: Operation, is_sparse: bool = False) -> None:
        self.ops: list[Operation] = []
        self.parents: dict[Operation, Operation] = {}
        self._tables: dict[Operation, dict[str, Operation]] = {}
        parents = [root]
        for parent in parents:  # Grows as it is read.
            ops = walk.ops_of(parent)
            for op in ops:
                if op.signature.attribute("sym_name") and (name := symbol_name(op)):
                    self._tables.setdefault(parent, {})[name] = op
                if op.regions:
                    parents.append(op)
                facts = op.signature.facts.symbols
                if op.regions or facts.defines or facts.refers or not is_sparse:
                    self.parents[op] = parent
            self.ops += ops

    def used_by(self, op: Operation) -> list[Operation]:
        """What any of its attributes refers to."""
        text = op.signature.properties + op.signature.attributes
        matches = _STRING_OR_REFERENCE.finditer(text) if "@" in text else ()
        found = [self.look_up(op, match[1]) for match in matches if match[1]]
        return [each for each in found if each is not None]

    def look_up(self, user: Operation, reference: str) -> Operation | None:
        """For such as `@module::@function`."""
        first, *nested = _names_in(reference)
        found, scope = None, self.parents.get(user)
        while scope is not None and found is None:
            if scope in self._tables:
                found = self._tables[scope].get(first)
            scope = self.parents.get(scope)
        for name in nested:
            found = self._tables.get(found, {}).get(name) if found else None
        return found


@final
class CallGraph:
    """`callees[f]` has a symbol with a body for each use that `f` makes of one. Its keys are all
    that `root` leads to, the nearest first."""

    def __init__(self, root: Operation, symbols: SymbolTable) -> None:
        self.root = root
        self.callees: dict[Operation, list[Operation]] = {}
        pending = [root]
        for function in pending:  # Grows as it is read.
            if function not in self.callees:
                used = [each for op in walk.all_ops(function) for each in symbols.used_by(op)]
                self.callees[function] = [each for each in used if walk.blocks_of(each)]
                pending += self.callees[function]

    def path_counts(self) -> dict[Operation, int]:
        """How many chains of calls lead to each function, callers first. Those in or below a cycle
        are left out."""
        waiting = dict.fromkeys(self.callees, 0)
        for callees in self.callees.values():
            for callee in callees:
                waiting[callee] += 1
        paths = dict.fromkeys(self.callees, 0) | {self.root: 1}
        ready = [] if waiting[self.root] else [self.root]
        for function in ready:  # Grows as it is read.
            for callee in self.callees[function]:
                paths[callee] += paths[function]
                waiting[callee] -= 1
                if not waiting[callee]:
                    ready.append(callee)
        return {function: paths[function] for function in ready}


def referenced_name(user: Operation) -> str:
    return unquoted((user.signature.attribute(user.signature.facts.symbols.refers) or "")[1:])


def rename(symbol: Operation, users: list[Operation], name: str, signatures: Signatures) -> None:
    symbol.signature = signatures.with_attribute(symbol.signature, "sym_name", quoted(name))
    for user in users:
        user.signature = with_reference(user.signature, name, signatures)


def with_reference(user: Signature, name: str, signatures: Signatures) -> Signature:
    text = name if _BARE_NAME.fullmatch(name) else quoted(name)
    return signatures.with_attribute(user, user.facts.symbols.refers, f"@{text}")


def symbol_name(op: Operation) -> str:
    return unquoted(op.signature.attribute("sym_name") or "")


def unquoted(text: str) -> str:
    return unquoted_bytes(text).decode(errors="surrogateescape") if text.startswith('"') else text
