"""What the scrambler believes about ops, kept apart from the facts that it tests.

An op that is not listed may do anything. The first list that names an op decides. A call has the
effects of its callee's body.
"""

import re
from enum import Flag, auto
from fnmatch import fnmatchcase
from functools import cache
from graphlib import CycleError, TopologicalSorter

from tests.support import symbols
from tests.support.editing import BRANCHES


class Effect(Flag):
    NONE = 0
    STAYS_IN_BLOCK = auto()
    MAY_TRAP = auto()
    READS = auto()
    WRITES = auto()
    MAY_NOT_RETURN = auto()
    ORDERED = auto()  # Keeps its place among such ops, and a copy would be a different thing.


PURE = Effect.STAYS_IN_BLOCK
TRAP = PURE | Effect.MAY_TRAP
READ = TRAP | Effect.READS
IN_ORDER = TRAP | Effect.ORDERED
WRITE = READ | Effect.WRITES | Effect.ORDERED
ENDLESS = IN_ORDER | Effect.MAY_NOT_RETURN
ANYTHING = ~Effect.NONE

_CONFLICTS = [
    (Effect.ORDERED, Effect.ORDERED),
    (Effect.WRITES, Effect.READS),
    (Effect.MAY_NOT_RETURN, Effect.MAY_TRAP),  # Every read may trap.
]

# These hand values to the op around them, so they stay where they are but add no effect to it.
_YIELDS = """
    affine.yield gpu.terminator linalg.yield scf.condition scf.forall.in_parallel scf.reduce
    scf.reduce.return scf.yield stablehlo.return tensor.parallel_insert_slice tensor.yield
    tt.reduce.return vector.yield
"""

_LISTS = {
    ENDLESS: "scf.while stablehlo.while",
    IN_ORDER: """
        bufferization.alloc_tensor gpu.alloc gpu.launch gpu.subgroup_mma_compute memref.alloc
        memref.alloca ttg.local_alloc xegpu.dpas
    """,
    WRITE: """
        affine.store amx.tile_store gpu.dealloc gpu.memcpy memref.copy memref.dealloc
        memref.prefetch memref.store tt.store vector.maskedstore vector.print vector.store
        vector.transfer_write
    """,
    READ: """
        affine.load bufferization.to_tensor memref.load tt.load ttg.local_load vector.gather
        vector.load vector.maskedload vector.transfer_read
    """,
    IN_ORDER | Effect.READS: "gpu.subgroup_mma_load_matrix xegpu.load xegpu.load_nd",
    TRAP: """
        arith.*div[su]i arith.rem[su]i index.*div[su] index.rem[su] math.ipowi
        affine.linearize_index amx.tile_mul? scf.for scf.forall scf.parallel
        llvm.intr.vp.and llvm.intr.vp.or llvm.intr.vp.f* llvm.intr.vp.reduce.* llvm.intr.vp.?ext
        llvm.intr.vp.trunc
        memref.*cast memref.*_shape memref.*view memref.assume_alignment memref.dim
        memref.extract_aligned_pointer_as_index
        spirv.AccessChain spirv.CL.exp spirv.CL.s_abs spirv.?Div spirv.?Mod spirv.?Negate
        spirv.mlir.addressof
        tensor.cast tensor.dim tensor.expand_shape tensor.extract* tensor.generate tensor.insert*
        tensor.pad
        tosa.add tosa.log tosa.mul tosa.reciprocal tosa.reduce_* tosa.reshape tosa.rsqrt
        tosa.sigmoid tosa.sub
        vector.mask vector.type_cast xegpu.create_nd_tdesc xegpu.update_nd_offset
    """,
    PURE: """
        affine.for affine.if scf.execute_region scf.if scf.index_switch stablehlo.case stablehlo.if
        builtin.unrealized_conversion_cast linalg.* memref.extract_strided_metadata
        memref.get_global tensor.concat tensor.empty tensor.from_elements tensor.splat tosa.const*
        spirv.CompositeExtract spirv.Constant spirv.[FI]Add spirv.[FI]Mul spirv.[FI]Sub
        spirv.*Equal spirv.*Than spirv.Select
        chlo.erf_inv stablehlo.add stablehlo.and stablehlo.*convert stablehlo.broadcast_in_dim
        stablehlo.compare stablehlo.concatenate stablehlo.constant stablehlo.divide
        stablehlo.dot_general stablehlo.*slice stablehlo.exponential stablehlo.gather stablehlo.iota
        stablehlo.maximum stablehlo.multiply stablehlo.or stablehlo.reduce stablehlo.reshape
        stablehlo.select stablehlo.shift_* stablehlo.sort stablehlo.subtract stablehlo.tanh
        stablehlo.transpose stablehlo.xor
        tt.dot tt.reduce ttg.convert_layout
        vector.contract vector.create_mask vector.extract vector.insert vector.*reduction
    """,
    Effect.NONE: """
        affine.apply affine.max affine.min arith.* index.* math.*
        gpu.block_dim gpu.block_id gpu.grid_dim gpu.thread_id llvm.fadd llvm.fmul llvm.mlir.constant
        tt.addptr tt.broadcast tt.expand_dims tt.get_program_id tt.make_range tt.splat
        vector.bitcast vector.broadcast vector.fma vector.*_strided_slice vector.shape_cast
        vector.shuffle vector.step vector.transpose
    """,
}

_TIE_TENSORS_TO_BUFFERS = "bufferization.dealloc_tensor bufferization.to_*"
_GIVE_TENSORS_AWAY = "bufferization.dealloc_tensor bufferization.to_buffer"

_DYNAMIC_TENSOR = re.compile(r"tensor<[\dx]*[?*]")
_VARIABLE_DIVISOR = re.compile(r"(div|mod) [^1-9]")


@cache
def _is_among(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


@cache
def _listed_effect(name):
    return next((effect for effect, names in _LISTS.items() if _is_among(name, names)), ANYTHING)


def _takes(op, kind):
    return any(each.type.startswith(kind) for each in op.operands)


def _usual_effect(op):
    if _is_among(op.name, _YIELDS):
        return Effect.NONE
    if op.properties.get("isVolatile") == "true":
        return ANYTHING
    if op.name.startswith("linalg.") and _takes(op, "memref<"):
        return WRITE
    if op.name.startswith("vector.transfer_") and not _takes(op, "memref<"):
        return TRAP
    return _listed_effect(op.name)


def is_known(op):
    return _usual_effect(op) != ANYTHING


def _has_cycle(blocks):
    try:
        TopologicalSorter({block: block.ops[-1].successors for block in blocks}).prepare()
    except CycleError:
        return True
    return False


class Effects:
    """The effects of the ops of one module. Without `infer_calls`, a call may do anything."""

    def __init__(self, module, infer_calls=True):
        self._known = {}  # No respelling changes what an op does by itself.
        self.tensors_are_buffers = any(
            _is_among(op.name, _TIE_TENSORS_TO_BUFFERS) for op in module.walk()
        )
        self._gives_tensors_away = any(
            _is_among(op.name, _GIVE_TENSORS_AWAY) for op in module.walk()
        )
        self._has_partitions = module.attributes.get("mhlo.num_partitions", "1 : i32") != "1 : i32"
        self._symbols = symbols.Symbols(module)
        self._infer_calls = infer_calls
        self._of_calling = {}
        for function in self._symbols.functions():
            self.of_calling(function)  # Before dead ops make it seem worse.

    def is_sharded(self, op):
        types = [each.type for each in op.operands + op.results]
        return self._has_partitions and any(re.match(r"tensor<[\d?]", each) for each in types)

    def _has_identity(self, op):
        if any("#sparse_tensor" in each.type for each in op.operands + op.results):
            return True
        return self._gives_tensors_away and (
            _is_among(op.name, _GIVE_TENSORS_AWAY)
            or any(each.type.startswith("tensor<") for each in op.results)
        )

    def of_calling(self, function):
        if function not in self._of_calling:
            self._of_calling[function] = ANYTHING  # This is what a recursive call finds.
            if self._infer_calls and function and symbols.is_ordinary(function):
                self._of_calling[function] = self._of_body(function.blocks())
        return self._of_calling[function]

    def _of_body(self, blocks):
        effect = ENDLESS if _has_cycle(blocks) else PURE
        for op in [op for block in blocks for op in block.ops]:
            if op.name not in BRANCHES and op.name not in symbols.RETURNS:
                effect |= self.of(op)
        return effect

    def of(self, op):
        """Those of `op` and of everything inside it."""
        effect = Effect.ORDERED if _is_among(op.name, _YIELDS) else Effect.NONE
        for each in op.walk():
            if each not in self._known:
                self._known[each] = self._own(each)
            effect |= self._known[each]
        return effect

    def _own(self, op):
        is_call = op.name in symbols.CALLS and not op.attributes
        effect = self.of_calling(self._symbols.callee(op)) if is_call else _usual_effect(op)
        if any(len(region) > 1 for region in op.regions):
            effect |= ENDLESS  # Its branches may form a loop.
        if self.tensors_are_buffers and _takes(op, "tensor<"):
            effect |= READ
        if self.is_sharded(op) or self._has_identity(op):
            effect |= IN_ORDER
        if any(_DYNAMIC_TENSOR.match(each.type) for each in op.operands + op.results):
            effect |= TRAP  # The shapes may not fit.
        if op.name.startswith("affine.") and _VARIABLE_DIVISOR.search(str(op.properties)):
            effect |= TRAP
        return effect


@cache
def keep_their_order(first, second):
    """Whether two ops with these effects must, even if neither uses the other."""
    return any((a in first and b in second) or (b in first and a in second) for a, b in _CONFLICTS)
