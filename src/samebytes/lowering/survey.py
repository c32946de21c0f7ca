"""What the rules cannot see from one op: the kernels, and what their symbols name."""

from typing import Final, final

from samebytes.ir import attributes, walk
from samebytes.ir.core import Block, Module, Operation
from samebytes.ir.types import parse_memref
from samebytes.legalize import DeclinedError
from samebytes.lowering.interface import Interface, interface_of
from samebytes.lowering.vulkan import Vulkan
from samebytes.passes.shared_memory.kernels import Kernel, is_workgroup_space, kernels
from samebytes.passes.shared_memory.liveness import Liveness

_MOST_OPS: Final = 2_000_000
_REFERENCES: Final = {"func.call": "callee", "memref.get_global": "name"}


@final
class Survey:
    """`symbols` has the op that each call or `get_global` names, or why it cannot be used."""

    def __init__(self, module: Module, vulkan: Vulkan, workgroup_size: list[int] | None) -> None:
        self.vulkan = vulkan
        self.workgroup_size = workgroup_size
        self.kernels = {each.op: each for each in kernels(module) if not each.is_launch}
        self.interfaces: list[Interface] = []
        self.symbols: dict[Operation, Operation | str] = {}
        self._tables: dict[Operation, dict[str, Operation]] = {}  # For each function.
        for block in walk.all_blocks(module.root):
            named = [op for op in block.operations if "sym_name" in op.signature.sort_key()]
            table = {name_of(op): op for op in named}
            self._tables.update(dict.fromkeys(named, table))
        self._sizes: dict[Operation, int | None] = {}  # With calls inlined. None while under way.
        self._allocating: set[Operation] = set()  # Callees that allocate shared memory.
        self._repeating: set[Operation] = set()  # Functions with a callee's allocation in a loop.
        self._names: set[str] = set()
        for op in self.kernels:
            walk.run(self._measure(op))

    def describe(self, op: Operation) -> tuple[Interface, int, int]:
        kernel = self.kernels[op]
        if name_of(op) in self._names:
            raise DeclinedError(f"two kernels are called {name_of(op)}")
        self._names.add(name_of(op))
        if op in self._repeating:
            raise DeclinedError("a function that it calls allocates shared memory in a loop")
        if (self._sizes[op] or 0) > _MOST_OPS:
            raise DeclinedError(f"with its calls inlined it has over {_MOST_OPS:,} ops, the limit")
        if any(each.value.definer for each in kernel.buffers) and Liveness(kernel).reallocated:
            raise DeclinedError(
                "it allocates shared memory in a loop, with no barrier between trips"
            )
        types = [each.type for each in kernel.entry.arguments[: kernel.first_attribution]]
        self.interfaces.append(interface_of(name_of(op), self._size_of(kernel), types, self.vulkan))
        return self.interfaces[-1], kernel.first_attribution, kernel.attributions

    def _size_of(self, kernel: Kernel) -> list[int]:
        size = kernel.block_size or self.workgroup_size
        if not size or min(size) < 1:
            raise DeclinedError(
                "it has no workgroup size; state known_block_size, or pass --workgroup-size"
            )
        return [*size, 1, 1][:3]

    def _measure(self, function: Operation) -> walk.Task:
        self._sizes[function], size = None, 0
        for op in [op for block in walk.all_blocks(function) for op in block.operations]:
            size += 1
            if (key := _REFERENCES.get(op.signature.name)) is None:
                continue
            symbol = op.signature.attribute(key) or "@"
            named = self._tables.get(function, {}).get(_unquoted(symbol[1:]))
            if named is None or (key == "callee" and not walk.blocks_of(named)):
                self.symbols[op] = f"{symbol} is not defined here"
            elif self._sizes.get(named, 0) is None:
                self.symbols[op] = f"{symbol} calls itself, which Vulkan cannot"
            else:
                self.symbols[op] = named
                if named not in self._sizes:
                    yield self._measure(named)
                size += self._sizes[named] or 0
        self._sizes[function] = size
        self._note_allocations(function)

    def _note_allocations(self, function: Operation) -> None:
        """`Liveness` judges a kernel's own allocations, but does not look into calls."""
        in_loop: set[Block] = set()
        for block in walk.all_blocks(function):
            for op in block.operations:
                if block in in_loop or op.signature.name not in ("scf.if", "scf.index_switch"):
                    in_loop.update(walk.blocks_of(op))
                callee = self.symbols.get(op)
                if callee in self._allocating or (_is_shared(op) and function not in self.kernels):
                    self._allocating.add(function)
                    if block in in_loop or callee in self._repeating:
                        self._repeating.add(function)


def _is_shared(op: Operation) -> bool:
    allocates = op.signature.name in ("memref.alloc", "memref.alloca")
    memref = parse_memref(op.results[0].type) if allocates and op.results else None
    return memref is not None and is_workgroup_space(memref.space)


def name_of(op: Operation) -> str:
    return _unquoted(op.signature.attribute("sym_name") or "")


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    return attributes.unquoted_bytes(text).decode(errors="surrogateescape")
