"""The functions that launch kernels: what they launch, with what, and what else they do."""

from dataclasses import dataclass
from typing import Final, final

from samebytes.analysis.effects import hands_over
from samebytes.ir import syntax, walk
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.facts import WRITES
from samebytes.ir.launch import LAUNCHES, is_kernel, launched_with
from samebytes.ir.symbols import SymbolTable, rename, symbol_name

LAUNCH: Final = "gpu.launch_func"
ALLOCATIONS: Final = ("memref.alloc", "memref.alloca", "gpu.alloc")

# These change no element, so a host that only binds buffers loses nothing with them.
BOOKKEEPING: Final = (
    *("memref.dealloc", "gpu.dealloc", "gpu.wait", "gpu.host_register", "gpu.host_unregister"),
    *("gpu.set_default_device", "memref.prefetch"),
)


@final
@dataclass(frozen=True)
class HostLaunch:
    """`arguments` say what the `function` passes to the `entry_point`: its "argument 0", its
    "allocation 1" or a "global NAME", a "view of" one of those, or a "value" that it works out."""

    function: str
    entry_point: str
    arguments: list[str]


@final
class Hosts:
    """`functions` launch a kernel, or call one that does. `outermost` are those that no other
    calls, and `kernels` has the kernel of each launch."""

    def __init__(self, module: Module) -> None:
        self.table = table = SymbolTable(module.root)
        self.kernels: dict[Operation, Operation] = {}
        callers: dict[Operation, list[Operation]] = {}
        launches = [op for op in table.ops if op.signature.name in (LAUNCH, "gpu.launch")]
        for op in table.ops if launches else []:
            if op.signature.name == LAUNCH or op.signature.facts.symbols.calls:
                for named in table.used_by(op)[:1]:
                    callers.setdefault(named, []).append(self.function_of(op))
                    if op.signature.name == LAUNCH and is_kernel(named.signature):
                        self.kernels[op] = named
        found = dict.fromkeys([self.function_of(op) for op in launches])
        pending = list(found)
        for function in pending:  # Grows as it is read.
            pending += [each for each in callers.get(function, []) if each not in found]
            found.update(dict.fromkeys(callers.get(function, [])))
        self.functions = sorted(found, key=_position)
        self.outermost = [each for each in self.functions if each not in callers]

    def function_of(self, op: Operation) -> Operation:
        """Or the root, if it is in none."""
        while op in self.table.parents and not op.signature.facts.symbols.defines:
            op = self.table.parents[op]
        return op

    def other_work(self) -> list[Operation]:
        """What changes memory besides their launches of kernels, in the order of the input."""
        work: list[Operation] = []
        for function in self.functions:
            ops = walk.ops_of(function)
            for op in ops:  # Grows as it is read.
                if self._is_work(op):
                    work.append(op)
                elif not op.signature.is_unit:
                    ops += walk.ops_of(op)
        return sorted(work, key=_position)

    def launches(self, kernels: list[Operation]) -> list[HostLaunch]:
        """Of those kernels, in the order of the input."""
        names: dict[Value, str] = {}
        for function in self.functions:
            names.update(_buffers_of(function))
        return [
            HostLaunch(
                symbol_name(self.function_of(op)),
                symbol_name(self.kernels[op]),
                [_described(each, names) for each in launched_with(op).arguments],
            )
            for op in sorted(self.kernels, key=_position)
            if self.kernels[op] in kernels
        ]

    def _is_work(self, op: Operation) -> bool:
        signature = op.signature
        if op in self.kernels or signature.name in BOOKKEEPING + ALLOCATIONS:
            return False
        if signature.is_unit or hands_over(op):
            return False
        if signature.facts.symbols.calls:
            return not any(each in self.functions for each in self.table.used_by(op))
        return bool(signature.effects & WRITES) or signature.name == "gpu.launch"


def give_kernels_distinct_names(module: Module, kernels: list[Operation]) -> None:
    """MLIR's outlining gives each launch of `@f` a module of its own, and calls every kernel
    `f_kernel`. The later ones become `f_kernel_1` and so on, as in our own."""
    names = {symbol_name(each) for each in kernels}
    if len(names) == len(kernels):
        return
    hosts, signatures = Hosts(module), module.signatures
    first_homes: dict[str, Operation] = {}
    for kernel in kernels:
        stem, home = symbol_name(kernel), hosts.table.parents[kernel]
        if stem and first_homes.setdefault(stem, home) is not home:
            rename(kernel, [], name := unused_name(stem, names), signatures)
            for op in [op for op, launched in hosts.kernels.items() if launched is kernel]:
                path = (op.signature.attribute("kernel") or "").rpartition("::")[0]
                reference = f"{path}::@{syntax.quoted(name)}"
                op.signature = signatures.with_attribute(op.signature, "kernel", reference)


def unused_name(stem: str, names: set[str]) -> str:
    """It joins `names`."""
    name, count = stem, 0
    while name in names:
        count += 1
        name = f"{stem}_{count}"
    names.add(name)
    return name


def _buffers_of(function: Operation) -> dict[Value, str]:
    arguments = [each for block in walk.blocks_of(function)[:1] for each in block.arguments]
    ops = sorted(walk.all_ops(function), key=_position)
    allocated = [op.results[0] for op in ops if op.signature.name in ALLOCATIONS and op.results]
    names = {each: f"argument {number}" for number, each in enumerate(arguments)}
    names.update({each: f"allocation {number}" for number, each in enumerate(allocated)})
    for op in ops:
        if op.signature.name == "memref.get_global" and op.results:
            names[op.results[0]] = f"global {(op.signature.attribute('name') or '')[1:]}"
    return names


def _described(value: Value, names: dict[Value, str]) -> str:
    source = value
    while source not in names and (viewed := _viewed(source)) is not None:
        source = viewed
    if source not in names:
        return "value"
    return names[source] if source is value else f"view of {names[source]}"


def _viewed(value: Value) -> Value | None:
    op = value.definer
    if op is None or not (op.operands and value.type.startswith("memref<")):
        return None
    return op.operands[0] if op.signature.name.startswith("memref.") else None


def _position(op: Operation) -> int:
    return op.position


def has_launches(module: Module) -> bool:
    return any(each.name in LAUNCHES for each in module.signatures.all)
