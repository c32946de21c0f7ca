"""All the shared memory that an MLIR kernel can reach, through calls and symbols."""

import re

from samebytes.analysis.shared_memory.storage import Storage, asked_for_by
from samebytes.analysis.simt.kernels import ATTRIBUTION_COUNT
from samebytes.ir import walk
from samebytes.ir.attributes import number_in
from samebytes.ir.core import Operation
from samebytes.ir.facts import FactBook
from samebytes.ir.symbols import CallGraph, SymbolTable
from samebytes.planning.libraries import is_in_a_library
from samebytes.planning.source_names import reference_to

# What replaces a `weak_odr` or a `linkonce_odr` symbol must be its equal.
_REPLACEABLE = re.compile(r"\b(?:weak|linkonce|common)\b")
_CALLS = ("func.call", "func.call_indirect", "llvm.call", "llvm.invoke", "spirv.FunctionCall")
_ASSEMBLY = ("llvm.inline_asm", "nvvm.inline_ptx")
# As against `ld.shared`, which only uses it. A line may begin with an escape, such as \0A.
_DECLARES_OR_CALLS = re.compile(r"(?:\W|\\\w\w?)(?:\.shared|\.amdgpu_lds|call|s_swappc_b64)\b")


class Reach:
    """`storage` has each op or global that asks for some. `owners` has the function that each
    such op is in. `uncounted` names the code that may ask for more, and says why."""

    def __init__(
        self, kernel: Operation, symbols: SymbolTable, facts: FactBook, is_spirv: bool
    ) -> None:
        self.storage: dict[Operation, Storage] = {}
        self.owners: dict[Operation, Operation] = {}
        self.uncounted: dict[str, str] = {}
        graph = CallGraph(kernel, symbols)
        self._instances = graph.path_counts()
        for function in graph.callees:
            for op in walk.all_ops(function):
                used = symbols.used_by(op)
                self._visit(op, function, used, is_spirv)
                self.uncounted |= _hidden_in(op, used, facts)

    def copies(self, op: Operation) -> int | None:
        """How many of it there are once calls are inlined, or None if they recurse."""
        return self._instances.get(self.owners[op]) if op in self.owners else 1

    def _visit(self, op: Operation, owner: Operation, used: list[Operation], spirv: bool) -> None:
        for symbol in used:
            if (storage := asked_for_by(symbol, spirv)) is not None:
                self.storage[symbol] = storage
        is_explained = any(each in self.storage or walk.blocks_of(each) for each in used)
        if op.results and not is_explained and (storage := asked_for_by(op, spirv)):
            self.storage[op], self.owners[op] = storage, owner


def _hidden_in(op: Operation, used: list[Operation], facts: FactBook) -> dict[str, str]:
    """What `op` may run that cannot be looked into. `used` are the symbols that it names."""
    signature = op.signature
    name, symbols = signature.name, signature.facts.symbols
    hidden = {reference_to(each): why for each in used if (why := _why_hidden(each))}
    if not used and (symbols.refers or name in _CALLS):
        if reference := signature.attribute(symbols.refers or "callee"):
            hidden[reference] = "it is not in the file"
        else:
            hidden[name] = "what it calls is not known"
    elif name in _ASSEMBLY and _DECLARES_OR_CALLS.search(
        signature.properties + signature.attributes
    ):
        hidden[name] = "its assembly declares shared memory, or makes a call"
    elif not signature.facts.known and not facts.knows(name.partition(".")[0]):
        hidden[name] = "no facts describe it, and its lowering may need memory"
    return hidden


def _why_hidden(symbol: Operation) -> str:
    signature = symbol.signature
    if number_in(signature.attribute(ATTRIBUTION_COUNT)):
        return "it has workgroup attributions of its own"
    is_function = bool(signature.attribute("function_type"))
    is_declared = is_function and not walk.blocks_of(symbol)
    if is_declared and not is_in_a_library(reference_to(symbol).removeprefix("@")):
        return "its body is not in the file"
    linkage = signature.attribute("linkage") or signature.attribute("llvm.linkage") or ""
    if _REPLACEABLE.search(linkage) and (is_function or asked_for_by(symbol)):
        return "the linker may put another in its place"
    return ""
