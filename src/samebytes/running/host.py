"""Running a host function: its launches, allocations, copies and fills, in their order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from samebytes.analysis.effects import hands_over
from samebytes.errors import InputError
from samebytes.ir import attributes, walk
from samebytes.ir.core import Block, Module, Operation, Value
from samebytes.ir.facts import PINNED
from samebytes.ir.launch import launched_with
from samebytes.ir.locations import place_of
from samebytes.ir.symbols import CallGraph, symbol_name
from samebytes.legalize import DeclinedError
from samebytes.lowering.prepare.hosts import ALLOCATIONS, BOOKKEEPING, LAUNCH, Hosts
from samebytes.lowering.rules.memref_global import initial_bytes
from samebytes.lowering.rules.memref_views import RESHAPINGS
from samebytes.lowering.target.memref_types import ranked_memref, static_layout, static_sizes
from samebytes.running import memrefs, scalars
from samebytes.running.device import Device, Resident
from samebytes.running.memrefs import MemRef

# It is given a kernel, the sizes of the grid and of a workgroup, and the arguments. It returns the
# seconds that the device took.
Launcher = Callable[[Operation, list[int], list[int], list[Any]], float]

_COPIES = ("memref.copy", "linalg.copy", "gpu.memcpy")
_FILLS = ("linalg.fill", "gpu.memset")
_CONTROL = ("scf.for", "scf.if", "affine.for", "func.call")
_KNOWN = (*_COPIES, *_FILLS, *_CONTROL, *ALLOCATIONS, *BOOKKEEPING, LAUNCH, "memref.store")
_UNCHANGED = ("memref.cast", "memref.assume_alignment", "memref.memory_space_cast")
_TOKEN = "!gpu.async.token"


@dataclass(frozen=True)
class _Unknown:
    """What `op` gives. That matters only once something needs it."""

    op: Operation
    reason: str = "'run' cannot work it out on the host"


def check_runnable(module: Module, hosts: Hosts, function: Operation) -> None:
    """Refuse, before anything runs, each effect that `HostRun` would not have."""
    graph = CallGraph(function, hosts.table)
    kernels = set(hosts.kernels.values())
    pending, seen = [function], {function}
    for each in pending:  # Grows as it is read.
        if each not in graph.path_counts():
            raise _error(module, each, "'run' cannot run a host that calls itself")
        ops = [each]
        for op in ops:  # Likewise.
            if reason := _objection(op, hosts) if op is not each else "":
                advice = "name a kernel with --kernel to run it alone"
                raise _error(module, op, f"'run' {reason}; {advice}")
            if any(len(region.blocks) > 1 for region in op.regions):
                raise _error(module, op, "'run' cannot run a host of several blocks; use scf")
            if op is each or op.signature.name not in (*_COPIES, *_FILLS):
                ops += walk.ops_of(op)
            callees = [c for c in hosts.table.used_by(op) if c in graph.callees and c not in seen]
            pending += [callee for callee in callees if callee not in kernels]
            seen.update(callees)


def _objection(op: Operation, hosts: Hosts) -> str:
    signature, name = op.signature, op.signature.name
    if name == "func.call" and not any(map(walk.blocks_of, hosts.table.used_by(op))):
        return f"cannot call {signature.attribute('callee')}, which is not defined here"
    if name == LAUNCH and op not in hosts.kernels:
        return f"cannot launch {signature.attribute('kernel')}, which is no kernel of this file"
    if name in (*_COPIES, *_FILLS):
        types = [each for each in signature.operand_types if each != _TOKEN]
        elements = {ranked_memref(t).element if t.startswith("memref<") else t for t in types}
        is_plain = len(types) == 2 and len(elements) == 1
        return "" if is_plain else f"cannot convert types in the host's '{name}'"
    if name in _KNOWN or hands_over(op):
        return ""
    inside = [each for each in walk.all_ops(op) if not hands_over(each)]
    has_effects = any(each.signature.effects & PINNED for each in [op, *inside])
    return f"cannot do the host's '{name}'" if has_effects else ""


def _sizes_of(type: str, dynamic: Sequence[int]) -> list[int]:
    pending = iter(dynamic)
    sizes = [next(pending) if each is None else each for each in static_sizes(type)]
    if min(sizes, default=0) < 0 or static_layout(type) is not None:
        raise InputError(f"it needs a row-major memref of a possible shape, unlike {sizes}")
    return sizes


def _bytes_viewed(type: str, source: MemRef, shift: int, *dynamic: int) -> list[MemRef] | None:
    dense = memrefs.row_major(source.buffer, memrefs.item_size(type), _sizes_of(type, dynamic))
    start, rest = divmod(source.offset + shift, dense.item)
    return None if rest else [replace(dense, offset=start, start=start)]


def _error(module: Module, op: Operation, message: str) -> InputError:
    return InputError(message, module.source.name, *place_of(module, op))


class HostRun(ExitStack):
    """One call of a host. Its buffers last until it is closed. `seconds` is the device's time."""

    def __init__(self, device: Device, module: Module, hosts: Hosts, launcher: Launcher) -> None:
        super().__init__()
        self.seconds = 0.0
        self._device = device
        self._module = module
        self._hosts = hosts
        self._launcher = launcher
        self._values: dict[Value, Any] = {}
        self._globals: dict[Operation, MemRef] = {}

    def call(self, function: Operation, arguments: Sequence[Any]) -> list[Any]:
        block = function.regions[0].blocks[0]
        walk.run(self._run(block, arguments))
        returned = block.operations[-1].operands
        with self._about(block.operations[-1]):
            for type in [each.type for each in returned if each.type not in scalars.TYPES]:
                if not type.startswith(("memref<", "vector<")) or "<*" in type:
                    raise InputError(f"no array can hold {type}")
            return self._needed(returned)

    def buffer(self, size: int, data: bytes = b"") -> Resident:
        buffer = self.enter_context(self._device.allocate(size))
        self._device.write(buffer, data)
        return buffer

    def global_memref(self, declared: Operation) -> MemRef:
        if declared not in self._globals:
            type = declared.signature.attribute("type") or ""
            sizes, item = (
                [n or 0 for n in static_sizes(type)],
                memrefs.item_size(type),
            )
            unit = initial_bytes(declared) or bytes(item)
            buffer = self.buffer(size := prod(sizes) * item, unit * (size // len(unit)))
            self._globals[declared] = memrefs.row_major(buffer, item, sizes)
        return self._globals[declared]

    def _run(self, block: Block, arguments: Sequence[Any]) -> walk.Task:
        self._values.update(zip(block.arguments, arguments, strict=True))
        for op in block.operations[:-1]:
            if op.signature.name in _CONTROL:
                yield self._control(op)
            elif op.signature.name in _KNOWN:
                with self._about(op):
                    self._give(op, self._effect(op))
            else:
                self._give(op, self._pure(op))

    def _give(self, op: Operation, results: Sequence[Any]) -> None:
        """Any further result is a token, and all is done in order anyway."""
        padded = [*results, *[None] * len(op.results)]
        self._values.update(zip(op.results, padded, strict=False))

    def _control(self, op: Operation) -> walk.Task:
        name, carried = op.signature.name, [self._values[each] for each in op.operands]
        if name in ("scf.for", "affine.for"):
            carried, body = carried[len(carried) - len(op.results) :], op.regions[0].blocks[0]
            with self._about(op):
                trips = self._trips(op)
            for index in trips:
                yield self._run(body, [index, *carried])
                carried = self._yielded(body)
        else:
            if name == "scf.if":
                with self._about(op):
                    blocks = op.regions[0 if self._needed(op.operands)[0] else 1].blocks
                carried = []
            else:
                blocks = walk.blocks_of(self._hosts.table.used_by(op)[0])
            for block in blocks:
                yield self._run(block, carried)
                carried = self._yielded(block)
        self._give(op, carried)

    def _yielded(self, block: Block) -> list[Any]:
        return [self._values[each] for each in block.operations[-1].operands]

    def _trips(self, loop: Operation) -> range:
        signature = loop.signature
        bounds = self._needed(loop.operands[: len(loop.operands) - len(loop.results)])
        if signature.name == "affine.for":
            lower, upper = [
                attributes.affine_map(signature, f"{e}BoundMap") for e in ("lower", "upper")
            ]
            ends = (
                max(lower.evaluate(bounds[: lower.inputs])),
                min(upper.evaluate(bounds[lower.inputs :])),
            )
            bounds = [*ends, attributes.integer(signature, "step")]
        if bounds[2] < 1 or (min(bounds) < 0 and signature.attribute("unsignedCmp") is not None):
            raise InputError("its step must be positive, and unsigned bounds too")
        return range(*bounds)

    def _effect(self, op: Operation) -> list[Any]:
        name, device = op.signature.name, self._device
        if name == LAUNCH:
            launch = launched_with(op)
            grid, size, arguments = map(self._needed, (launch.grid, launch.block, launch.arguments))
            self.seconds += self._launcher(self._hosts.kernels[op], grid, size, arguments)
            return []
        if name in BOOKKEEPING and not name.endswith("dealloc"):
            return []
        given = [each for each in op.operands if each.type != _TOKEN]
        operands = self._needed(given)
        if name in ALLOCATIONS:
            return [self._allocated(op.results[0].type, operands)]
        if name.startswith("gpu."):  # They name their target first.
            given, operands = given[::-1], operands[::-1]
        if name.endswith("dealloc"):
            operands[0].checked().buffer.free()
        elif name in _COPIES:
            self.seconds += memrefs.copy(device, *operands)
        else:
            target = operands[1].at(operands[2:]) if name == "memref.store" else operands[1]
            self.seconds += memrefs.fill(
                device, scalars.to_bytes(operands[0], given[0].type), target
            )
        return []

    def _allocated(self, type: str, dynamic: list[int]) -> MemRef:
        sizes, item = _sizes_of(type, dynamic), memrefs.item_size(type)
        return memrefs.row_major(self.buffer(prod(sizes) * item), item, sizes)

    def _pure(self, op: Operation) -> list[Any]:
        operands = [self._values[each] for each in op.operands]
        unknown = next((each for each in operands if isinstance(each, _Unknown)), None)
        try:
            results = None if unknown else self._computed(op, operands)
        except (InputError, DeclinedError, ValueError) as error:
            results, unknown = None, _Unknown(op, getattr(error, "message", str(error)))
        return results or [unknown or _Unknown(op)] * len(op.results)

    def _computed(self, op: Operation, operands: list[Any]) -> list[Any] | None:
        name = op.signature.name
        if name == "memref.get_global":
            return [self.global_memref(each) for each in self._hosts.table.used_by(op)]
        if name in _UNCHANGED:
            return operands[:1]
        if name == "memref.dim":
            sizes, axis = operands[0].sizes, operands[1]
            return [sizes[axis]] if 0 <= axis < len(sizes) else None
        if name == "memref.load" and op.results[0].type in scalars.TYPES:
            data = memrefs.contents(self._device, operands[0].at(operands[1:]))
            return [scalars.from_bytes(data, op.results[0].type)]
        if name == "memref.extract_strided_metadata":
            whole = operands[0]
            base = replace(whole, offset=whole.start, sizes=[], strides=[], bounds=None)
            return [base, whole.offset - whole.start, *whole.sizes, *whole.strides]
        if name == "memref.view":
            return _bytes_viewed(op.results[0].type, *operands)
        if name in RESHAPINGS:
            return [memrefs.reshaped(op, operands[0], operands[1:])]
        number = scalars.computed(op, operands) if len(op.results) == 1 else None
        return None if number is None else [number]

    def _needed(self, values: list[Value]) -> list[Any]:
        found = [self._values[each] for each in values]
        for each in found:
            if isinstance(each, _Unknown):
                message = f"the host needs this '{each.op.signature.name}', but {each.reason}"
                raise _error(self._module, each.op, message)
        return found

    @contextmanager
    def _about(self, op: Operation) -> Iterator[None]:
        """Give its place to an error that has none."""
        try:
            yield
        except (InputError, DeclinedError, attributes.SpellingError) as error:
            if isinstance(error, InputError) and error.file:
                raise
            what = symbol_name(self._hosts.kernels[op]) if op in self._hosts.kernels else ""
            reason = getattr(error, "message", str(error))
            raise _error(self._module, op, f"'{what or op.signature.name}': {reason}") from None
