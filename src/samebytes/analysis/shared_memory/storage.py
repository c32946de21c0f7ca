"""The shared memory that a type stands for, or that an op or a global asks for."""

from dataclasses import dataclass, replace

from samebytes.alignment import aligned
from samebytes.analysis.shared_memory.type_sizes import elements_spanned, size_and_alignment
from samebytes.analysis.simt.kernels import ALLOCATIONS, Kernel
from samebytes.hints import Final, final
from samebytes.ir.attributes import alignment_in, constant_of
from samebytes.ir.core import Operation, Value
from samebytes.ir.syntax import split_list
from samebytes.ir.types import is_workgroup_space, memory_space, parse_memref
from samebytes.patterns import lazy_pattern

_LLVM_POINTER: Final = lazy_pattern(r"!llvm\.ptr<(.*, )?3>")
_SPIRV_POINTER: Final = lazy_pattern(r"!(?:spirv|spv)\.ptr<(.*), Workgroup>")
_MBARRIERS: Final = lazy_pattern(r"num_barriers = (\d{1,19})")

_COPIES: Final = ("bufferization.clone", "memref.realloc")
_CASTS: Final = ("builtin.unrealized_conversion_cast", "ub.poison")
_MBARRIER_SIZE: Final = 8
_REDUCTION_SLOTS: Final = 32  # MLIR lowers gpu.all_reduce with one element for each subgroup.
_DYNAMIC_ALIGNMENT: Final = 16


@final
@dataclass(frozen=True)
class Storage:
    """Where `why_open` says why the size is not known, `size` is 0. What `is_dynamic` is a name for
    the one block whose size a launch gives."""

    size: int
    alignment: int
    why_open: str = ""
    is_dynamic: bool = False


DYNAMIC: Final = Storage(0, _DYNAMIC_ALIGNMENT, is_dynamic=True)


def storage_of(type: str, sizes: list[Value], is_spirv: bool = False) -> Storage:
    """Of a memref in whatever space, with these operands for its dynamic sizes."""
    memref = parse_memref(type)
    layout = size_and_alignment(memref.element if memref else type, is_spirv)
    if layout is None:
        return Storage(0, 1, f"the size of {memref.element if memref else type} is not known")
    stride, given = aligned(layout[0], layout[1]), [constant_of(each) for each in reversed(sizes)]
    if memref is None:
        return Storage(stride, layout[1])
    extents = [given.pop() if each is None and given else each for each in memref.extents]
    if any(each is None or each < 0 for each in extents):
        return Storage(0, layout[1], "its size is dynamic")
    count = elements_spanned(memref, [each or 0 for each in extents])
    if count is None:
        return Storage(0, layout[1], "its layout does not say how far it reaches")
    return Storage(count * stride, layout[1])


def pointed_to(type: str, is_spirv: bool = False) -> Storage | None:
    """What a memref or a pointer refers to, if that is in shared memory."""
    if (memref := parse_memref(type)) is not None:
        return storage_of(type, [], is_spirv) if is_workgroup_space(memref.space) else None
    if pointer := _SPIRV_POINTER.fullmatch(type):
        return storage_of(pointer[1], [], True)
    return Storage(0, 1, "it is only a pointer") if _LLVM_POINTER.fullmatch(type) else None


def asked_for_by(op: Operation, is_spirv: bool = False) -> Storage | None:
    """None if `op` is sure to need no shared memory of its own."""
    storage = _declared_by(op, is_spirv) if not op.results else _made_by(op, is_spirv)
    if storage is None:
        return None
    alignment = alignment_in(op.signature.attribute("alignment")) or 1
    return replace(storage, alignment=max(alignment, storage.alignment))


def _declared_by(op: Operation, is_spirv: bool) -> Storage | None:
    """As in CUDA, a global of no size stands for the dynamic shared memory."""
    signature, storage = op.signature, None
    if signature.name == "memref.global":
        storage = _allocated(signature.attribute("type") or "", [], is_spirv)
    elif signature.name == "llvm.mlir.global":
        space = signature.attribute("addr_space") or ""
        storage = _in_space(space, storage_of(signature.attribute("global_type") or "", []))
    elif signature.name in ("spirv.GlobalVariable", "spv.GlobalVariable"):
        storage = pointed_to(signature.attribute("type") or "")
    return DYNAMIC if storage is not None and not storage.size and not storage.why_open else storage


def _made_by(op: Operation, is_spirv: bool) -> Storage | None:
    name, type = op.signature.name, op.results[0].type
    indices = [each for each in op.operands if each.type == "index"]
    if name in ALLOCATIONS or name in _COPIES:
        return _allocated(type, indices, is_spirv)
    if name == "gpu.dynamic_shared_memory":
        return DYNAMIC
    if name == "gpu.all_reduce":
        return storage_of(f"memref<{_REDUCTION_SLOTS}x{type}>", [], is_spirv)
    if name == "nvgpu.mbarrier.create":
        count = _MBARRIERS.search(type)
        return Storage(_MBARRIER_SIZE * (int(count[1]) if count else 1), _MBARRIER_SIZE)
    if name == "bufferization.alloc_tensor":
        shape = "".join(split_list(type.removeprefix("tensor"))[:1])
        storage = storage_of(f"memref<{shape}>", indices, is_spirv)
        return _in_space(op.signature.attribute("memory_space") or "", storage)
    if name == "llvm.alloca":
        return pointed_to(type)
    # Any other op that gives shared memory without being given any memory must have allocated it.
    if op.regions or name in _CASTS or any("memref<" in each.type for each in op.operands):
        return None
    made = [pointed_to(v.type, is_spirv) for v in op.results if v.type.startswith("memref<")]
    found = [each for each in made if each is not None]
    return Storage(0, 1, "it has several parts") if len(found) > 1 else found[0] if found else None


def _allocated(type: str, sizes: list[Value], is_spirv: bool) -> Storage | None:
    memref = parse_memref(type)
    return _in_space(memref.space if memref else type, storage_of(type, sizes, is_spirv))


def _in_space(space: str, storage: Storage) -> Storage | None:
    if is_workgroup_space(space):
        return storage
    if memory_space(space) is not None:
        return None
    return Storage(0, storage.alignment, f"{space} may or may not be shared memory")


def captured_by(launch: Kernel) -> list[Value]:
    """The shared memory that it uses, and that is defined around it."""
    ops = launch.unit.ops()
    own = {value for block in launch.unit.blocks for value in block.arguments}
    own.update([value for op in ops for value in op.results])
    used = dict.fromkeys([value for op in ops for value in op.operands if value not in own])
    return [value for value in used if pointed_to(value.type) is not None]


def may_use_other_memory(kernel: Kernel) -> bool:
    """Whether any shared memory may lie beside its buffers."""
    own = {each.value.definer for each in kernel.buffers}
    for op in kernel.unit.ops():
        if op not in own and asked_for_by(op) is not None:
            return True
        may_call = "@" in op.signature.properties + op.signature.attributes
        if may_call and op.signature.name != "memref.get_global":
            return True
    arguments = kernel.entry.arguments[: kernel.first_attribution]
    return any(pointed_to(each.type) for each in arguments) or bool(captured_by(kernel))
