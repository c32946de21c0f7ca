"""An entry point as a `gpu.func`: a copy with MLIR's accesses, barriers and thread ids."""

from samebytes.analysis.shared_memory.shader_sizes import Shape
from samebytes.analysis.simt.kernels import Kernel, SharedBuffer
from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.building import holding, new_op
from samebytes.ir.core import Operation, Value
from samebytes.passes.shaders.promotion import Promotion, promotable
from samebytes.passes.shared_memory.shaders.inlined_copy import inlined_copy
from samebytes.spirv.dialect import ACCESS_CHAINS, WORKGROUP_SCOPE, items_of, type_parts
from samebytes.spirv.shader import Shader, constant_in

_UNIFORM_INPUTS: Final = ('"WorkgroupId"', '"NumWorkgroups"', '"NumSubgroups"')
_WORKGROUP_OR_WIDER: Final = (1, 2, 5)
_WORKGROUP_MEMORY: Final = 0x100
_ACQUIRES_AND_RELEASES: Final = 0x18


def kernel_copy(
    shader: Shader, entry_point: Operation, shapes: dict[Operation, Shape | None]
) -> Kernel | None:
    """Its buffers are the variables in `shapes`. None if its control flow cannot be followed."""
    body = inlined_copy(shader, entry_point)
    if body is None:
        return None
    name = "".join(items_of(entry_point.signature)[1:])
    function = holding(new_op(shader.signatures, "gpu.func", f"{{sym_name = {name}}}", []), body)
    promotion = Promotion(function, {each: each for each in promotable(function)})
    if promotion.is_affordable():  # Otherwise no loop's counter can be followed.
        promotion.apply(shader.signatures)

    speller = _Speller(shader, shapes)
    for block in walk.all_blocks(function):
        block.operations = [op for op in block.operations if not speller.is_chain(op)]
        for op in block.operations:
            speller.respell(op)
    kernel = Kernel(function)
    kernel.buffers = list(speller.buffers.values())
    kernel.block_size = shader.workgroup_size(entry_point)
    return kernel


def _buffer(shape: Shape | None) -> SharedBuffer:
    lengths = ["?" if each.value else str(each.default) for each in shape.lengths] if shape else "?"
    memref = Value(f"memref<{'x'.join([*lengths, 'i8'])}, 3>")
    return SharedBuffer(memref, shape.size() if shape else None, "3", 1)


@final
class _Speller:
    """`paths` has, for each pointer made by access chains, its variable and then its indices."""

    def __init__(self, shader: Shader, shapes: dict[Operation, Shape | None]) -> None:
        self.shader = shader
        self.buffers = {variable.results[0]: _buffer(shape) for variable, shape in shapes.items()}
        self.shapes = shapes
        self.paths: dict[Value, list[Value]] = {}
        self.thread_vectors: set[Value] = set()
        memory_models = [items_of(each.signature)[-1] for each in shader.all("spv.MemoryModel")]
        self.barriers_order_all = memory_models != ['"Vulkan"']

    def is_chain(self, op: Operation) -> bool:
        """A chain into a buffer is folded into the accesses that use it."""
        if op.signature.name not in ACCESS_CHAINS:
            return False
        path = self.paths[op.results[0]] = self.path(op.operands[0]) + op.operands[1:]
        return path[0] in self.buffers

    def path(self, pointer: Value) -> list[Value]:
        return self.paths.get(pointer, [pointer])

    def respell(self, op: Operation) -> None:
        name = op.signature.name
        if op.operands and self.path(op.operands[0])[0] in self.buffers and self.access(op):
            return
        if name == "spv.Load":
            self.load(op)
        elif name == "spv.CompositeExtract" and op.operands[0] in self.thread_vectors:
            self.thread_id(op, int("".join(items_of(op.signature)[:1]) or 3))
        elif name == "spv.ControlBarrier" and _orders_workgroup(op):
            self.become(op, "gpu.barrier", "", [])
        else:
            self.become(op, name, op.signature.properties, op.operands)

    def access(self, op: Operation) -> bool:
        """Return whether `op` is one that is done with its pointer when it ends."""
        name, (variable, *indices) = op.signature.name, self.path(op.operands[0])
        needed = "MakePointerAvailable" if "Store" in name else "NonPrivate"
        is_ordered = self.barriers_order_all or needed in op.signature.properties
        if name.startswith("spv.Atomic"):
            self.become(op, "memref.atomic_rmw", "", [variable])
        elif not is_ordered or any(self.path(each)[0] in self.buffers for each in op.operands[1:]):
            return False
        elif name == "spv.Load" or name == "spv.CooperativeMatrixLoadKHR":
            self.become(op, "memref.load" if name == "spv.Load" else "vector.load", "", [variable])
        elif name == "spv.Store":
            shape = self.shapes[variable.definer] if variable.definer else None
            is_element = shape is not None and len(indices) == len(shape.lengths)
            stored = Value("i8" if is_element else "none")
            self.become(op, "memref.store", "", [stored, variable, *indices])
        elif name == "spv.CooperativeMatrixStoreKHR":
            self.become(op, "vector.store", "", [Value("none"), variable])
        else:
            return False
        return True

    def load(self, op: Operation) -> None:
        variable, *indices = self.path(op.operands[0])
        if variable.definer is None or variable.definer.signature.name != "spv.Variable":
            return
        built_in = variable.definer.signature.attribute("BuiltIn")
        if built_in == '"LocalInvocationId"':
            if not indices:
                self.thread_vectors.add(op.results[0])
            elif (axis := constant_in(indices[0])) is not None:
                self.thread_id(op, axis)
        elif built_in == '"LocalInvocationIndex"':
            self.become(op, "gpu.thread_id", "{dimension = linear}", [])
        elif built_in in _UNIFORM_INPUTS or self.is_read_only(variable):
            self.become(op, "spv.CompositeConstruct", "", indices)  # Pure, yet never evaluated.

    def is_read_only(self, variable: Value) -> bool:
        _, storage, *pointee = type_parts(self.shader.spelled_out(variable.type))
        block = self.shader.spelled_out("".join(pointee[:1]))
        is_uniform_block = block.startswith("!spv.Struct") and "BufferBlock" not in block
        return storage == "PushConstant" or (storage == "Uniform" and is_uniform_block)

    def thread_id(self, op: Operation, axis: int) -> None:
        if 0 <= axis < 3:
            self.become(op, "gpu.thread_id", f"{{dimension = #gpu<dim {'xyz'[axis]}>}}", [])

    def become(self, op: Operation, name: str, properties: str, operands: list[Value]) -> None:
        op.operands = [self.operand(each) for each in operands]
        types, results = tuple([each.type for each in op.operands]), op.signature.result_types
        op.signature = self.shader.signatures.get(name, properties, "", types, results)

    def operand(self, value: Value) -> Value:
        buffer = self.buffers.get(self.path(value)[0])
        return value if buffer is None else buffer.value


def _orders_workgroup(barrier: Operation) -> bool:
    execution, memory, semantics = [constant_in(each) or 0 for each in barrier.operands]
    is_wide = execution == WORKGROUP_SCOPE and memory in _WORKGROUP_OR_WIDER
    return is_wide and bool(semantics & _WORKGROUP_MEMORY and semantics & _ACQUIRES_AND_RELEASES)
