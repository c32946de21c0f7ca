"""What the rules cannot see from one op: the kernels, and what their symbols name."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Final, final

from samebytes.analysis.simt.kernels import ALLOCATIONS, Kernel, kernels
from samebytes.errors import InputError
from samebytes.ir import walk
from samebytes.ir.atomics import Author, atomic_numberings
from samebytes.ir.core import Block, Module, Operation
from samebytes.ir.launch import (
    Launch,
    TargetEnvironment,
    descriptor,
    index_width,
    launch_of,
    target_environment,
)
from samebytes.ir.locations import place_of
from samebytes.ir.signature import Signature
from samebytes.ir.symbols import SymbolTable, symbol_name
from samebytes.ir.types import is_workgroup_space, parse_memref
from samebytes.legalize import DeclinedError, KnockOnError
from samebytes.lowering.checks.known_attributes import argument_attributes
from samebytes.lowering.emit.sanitizer import Sanitizer
from samebytes.lowering.survey.convergence import convergent_ops
from samebytes.lowering.survey.growth import Growth
from samebytes.lowering.survey.lent_globals import lent_globals
from samebytes.lowering.survey.special_values import kept_widths
from samebytes.lowering.target.interface import Interface, interface_of
from samebytes.lowering.target.value_types import FLOAT_WIDTHS
from samebytes.lowering.target.vulkan import SUBGROUP_SIZE, SUBGROUP_SIZES, Vulkan

_REFERENCES: Final = {"func.call": "callee", "memref.get_global": "name"}
_DECLARATIONS: Final = {"callee": ("func.func", "gpu.func"), "name": ("memref.global",)}
_BRANCHES: Final = ("scf.if", "scf.index_switch")
_SEEING_SUBGROUPS: Final = ("gpu.lane_id", "gpu.num_subgroups", "gpu.subgroup_")


@final
class Context:
    """`symbols` has the op that each call or `get_global` names, or why it cannot be used.
    `uses` has an op for each signature that the kernels reach. `exact_widths` has, for each
    kernel, the widths of the floats in which it keeps NaN, infinity and -0.
    """

    def __init__(
        self,
        module: Module,
        vulkan: Vulkan,
        workgroup_size: list[int] | None,
        op_sizes: Mapping[str, int] | None = None,
        author: Author = None,
        no_alias: bool = False,
        only: str | None = None,
        is_sanitized: bool = False,
    ) -> None:
        """`op_sizes` has about how many instructions an op becomes, if that is not one."""
        self.module = module
        self.vulkan = vulkan
        self.workgroup_size = workgroup_size
        self.sanitizer = Sanitizer(module, is_sanitized)
        found = [each for each in kernels(module) if not each.is_launch]
        chosen = [each for each in found if symbol_name(each.op) == only] or found
        self.kernels = {each.op: each for each in chosen}
        self.interfaces: list[Interface] = []
        self.environments: list[TargetEnvironment | None] = []
        self.symbols: dict[Operation, Operation | str] = {}
        self.uses: dict[Signature, Operation] = {}
        self.exact_widths: dict[Operation, set[int]] = {}
        self.numberings = atomic_numberings(module.signatures.all, author)
        self._no_alias = no_alias
        self._kernel: Kernel | None = None  # The one that is being lowered.
        self._convergent: set[Operation] | None = None  # Among its ops, once that is asked.
        self._sees_subgroups = False  # Whether it depends on those of the device.
        self._named: dict[Operation, list[Operation]] = {}  # By each function that was visited.
        self._table = SymbolTable(module.root)
        self._growth = Growth(op_sizes or {})
        self._lent: set[Operation] | None = None  # Among the globals, once that is asked.
        self._open: set[Operation] = set()  # The functions that are being visited.
        self._allocating: set[Operation] = set()  # Callees that allocate shared memory.
        self._repeating: set[Operation] = set()  # Functions with a callee's allocation in a loop.
        self._names: set[str] = set()
        for op in self.kernels:
            if op not in self._named:
                walk.run(self._visit(op))
            # Not a rule's objection: the engine would still convert the body, for its errors.
            if excess := self._growth.add_kernel(op):
                raise self.error(op, excess)

    def named_by(self, op: Operation, noun: str) -> Operation:
        """The function or the global. An op that a rule has built names none."""
        named = self.symbols.get(op, f"its {noun} is unknown")
        if isinstance(named, str):
            raise DeclinedError(named)
        return named

    def never_changes(self, declared: Operation) -> bool:
        """Of a `memref.global`."""
        if declared.signature.attribute("constant") is not None:
            return True
        if self._lent is None:
            self._lent = lent_globals(self.module.root)
        is_private = declared.signature.attribute("sym_visibility") == '"private"'
        return is_private and declared not in self._lent

    def describe(self, op: Operation) -> Interface:
        kernel, self._kernel = self.kernels.get(op), None
        if kernel is None:
            raise DeclinedError("a function cannot be inside another")
        name = symbol_name(op)
        if not name or "\0" in name:
            raise DeclinedError("it needs a name, and one without a null character")
        if name in self._names:
            raise DeclinedError(f"two kernels are called {name}")
        self._names.add(name)
        types = [each.type for each in kernel.entry.arguments[: kernel.first_attribution]]
        promises = argument_attributes(op.signature)
        apart = [n for n, each in enumerate(promises) if "llvm.noalias" in each]
        apart = list(range(len(types))) if self._no_alias else apart
        stated = [descriptor(each) for each in promises]
        descriptors = {argument: each for argument, each in enumerate(stated) if each}
        environment = self._environment_of(op)
        launch = self._launch_of(op, environment)
        signatures = {
            each.signature: None
            for function in [op, *self._callees_of(op)]
            for each in walk.all_ops(function)
        }
        self._sees_subgroups = any(_sees_subgroups(each) for each in signatures)
        self.exact_widths[op] = kept_widths(signatures, self.vulkan)
        if launch.exact_width:
            self.exact_widths[op].add(launch.exact_width)
        self.interfaces.append(interface_of(name, launch, types, descriptors, apart, self.vulkan))
        self._kernel, self._convergent = kernel, None
        self.environments.append(environment)
        return self.interfaces[-1]

    def interface(self) -> Interface:
        """That of the kernel that is being lowered."""
        if self._kernel is None:
            raise KnockOnError("its kernel could not be lowered")
        return self.interfaces[-1]

    def keeps_special_values(self, bits: int) -> bool:
        """Whether NaN, infinity and -0 of that width matter in the kernel that is being lowered."""
        return self._kernel is not None and bits in self.exact_widths[self._kernel.op]

    def threads(self) -> int:
        return prod(self.interface().workgroup_size)

    def subgroup_size(self) -> int:
        """The least that its subgroups can have, or 0. One that states a size can use no other."""
        if stated := self.interface().subgroup_size:
            return stated if SUBGROUP_SIZE in self.vulkan.features else 0
        return self.vulkan.subgroup_size

    def is_convergent(self, op: Operation) -> bool:
        """Whether all threads of the workgroup are proved to come to an input op together."""
        if self._kernel is None:
            raise KnockOnError("its kernel could not be lowered")
        if self._convergent is None:
            callees = self._callees_of(self._kernel.op)
            self._convergent = convergent_ops(self._kernel, callees, self.symbols)
        return op in self._convergent

    def may_have_barrier(self, op: Operation) -> bool:
        """Whether shared memory can stand in for subgroups there."""
        return not self._sees_subgroups and self.is_convergent(op)

    def check_allocations(self) -> None:
        """One variable serves all the trips of a loop. Ask this only once the rules have found the
        kernels well formed, as `Liveness` needs them to be."""
        for op, kernel in self.kernels.items():
            if op in self._repeating:
                raise self.error(op, "a function that it calls allocates shared memory in a loop")
            if any(each.value.definer for each in kernel.buffers) and _reallocates(kernel):
                message = "it allocates shared memory in a loop, with no barrier between trips"
                raise self.error(op, message)

    def _environment_of(self, kernel: Operation) -> TargetEnvironment | None:
        """The nearest that it, or a module around it, states."""
        around = [kernel]
        while around[-1] in self._table.parents:
            around.append(self._table.parents[around[-1]])
        widths = [bits for op in around if (bits := index_width(op.signature))]
        if widths and widths[0] != 32:
            raise DeclinedError(f"its data layout gives an index {widths[0]} bits, and not 32")
        stated = [target_environment(op.signature) for op in around]
        return next((each for each in stated if each), None)

    def _launch_of(self, kernel: Operation, environment: TargetEnvironment | None) -> Launch:
        launch = launch_of(kernel.signature)
        size = launch.workgroup_size or self.workgroup_size
        if not size or min(size) < 1:
            raise DeclinedError(
                "it has no workgroup size; state known_block_size, or pass --workgroup-size"
            )
        limits = environment.limits if environment else {}
        subgroup_size = launch.subgroup_size or limits.get("subgroup_size", 0)
        if subgroup_size not in SUBGROUP_SIZES:
            raise DeclinedError(f"no device has subgroups of {subgroup_size}")
        if launch.exact_width and launch.exact_width not in FLOAT_WIDTHS.values():
            raise DeclinedError(f"Vulkan has no floats of {launch.exact_width} bits")
        return replace(launch, workgroup_size=[*size, 1, 1][:3], subgroup_size=subgroup_size)

    def _visit(self, function: Operation) -> walk.Task:
        self._open.add(function)
        self.uses.setdefault(function.signature, function)
        self._named[function] = []
        for op in walk.all_ops(function):
            name = op.signature.name
            if op.signature not in self.uses:
                self.uses[op.signature] = op
                if name.startswith(("spv.", "lowering.")):  # They would pass for our own.
                    raise self.error(op, f"cannot legalize '{name}': no rule converts it")
            if name in _REFERENCES:
                named = self.symbols[op] = self._resolve(function, op, _REFERENCES[name])
                if not isinstance(named, str):
                    self._named[function].append(named)
                    if named not in self._named:
                        yield self._visit(named)
        self._open.remove(function)
        self._growth.measure(function, self.symbols)
        self._note_allocations(function)

    def _callees_of(self, kernel: Operation) -> list[Operation]:
        """At any depth."""
        found, seen = [kernel], {kernel}
        for function in found:  # Grows as it is read.
            for named in self._named[function]:
                if named.regions and named not in seen:
                    seen.add(named)
                    found.append(named)
        return found[1:]

    def _resolve(self, function: Operation, op: Operation, key: str) -> Operation | str:
        symbol = op.signature.attribute(key) or "@"
        named = self._table.look_up(function, symbol)
        if named and self._table.parents[named] is not self._table.parents[function]:
            named = None  # MLIR looks no further than the nearest module.
        if named and key == "callee" and not (named.regions and named.regions[0].blocks):
            named = None
        if named is None or named.signature.name not in _DECLARATIONS[key]:
            return f"{symbol} is not defined here"
        return f"{symbol} calls itself, which Vulkan cannot" if named in self._open else named

    def error(self, op: Operation, message: str) -> InputError:
        return InputError(message, self.module.source.name, *place_of(self.module, op))

    def _note_allocations(self, function: Operation) -> None:
        """`Liveness` judges a kernel's own allocations, but does not look into calls."""
        in_loop: set[Block] = set()
        for block in walk.all_blocks(function):
            for op in block.operations:
                if op.regions and (block in in_loop or op.signature.name not in _BRANCHES):
                    in_loop.update(walk.blocks_of(op))
                callee = self.symbols.get(op)
                if callee in self._allocating or (_is_shared(op) and function not in self.kernels):
                    self._allocating.add(function)
                    if block in in_loop or callee in self._repeating:
                        self._repeating.add(function)


def _reallocates(kernel: Kernel) -> bool:
    from samebytes.analysis.shared_memory.liveness import Liveness  # Slow to import.

    return bool(Liveness(kernel).reallocated)


def _sees_subgroups(signature: Signature) -> bool:
    return signature.name.startswith(_SEEING_SUBGROUPS) and not signature.attribute("cluster_size")


def _is_shared(op: Operation) -> bool:
    allocates = op.signature.name in ALLOCATIONS
    memref = parse_memref(op.results[0].type) if allocates and op.results else None
    return memref is not None and is_workgroup_space(memref.space)
