"""Which attributes the built-in rules understand. An op with any other is not lowered."""

from collections.abc import Iterable
from typing import Final

from samebytes.ir import syntax
from samebytes.ir.attributes import spellings
from samebytes.ir.signature import Signature
from samebytes.legalize import DeclinedError


def _spelled(keys: str) -> list[str]:
    return [each for key in keys.split() for each in spellings(key)]


# Hints, bookkeeping, and promises that only allow more results. To ignore one is always right.
_HARMLESS: Final = _spelled(
    """fastmath overflowFlags isExact nonNeg nontemporal alignment upper_bound uniform no_inline
    operandSegmentSizes sym_name sym_visibility res_attrs loop_annotation llvm.loop_annotation
    spirv.loop_control spirv.selection_control llvm.emit_c_interface llvm.linkage nvvm.kernel
    nvvm.maxntid nvvm.minctasm nvvm.maxnreg rocdl.kernel rocdl.max_flat_work_group_size
    llvm.align llvm.noalias llvm.nocapture llvm.nofree llvm.nonnull llvm.noundef llvm.readnone
    llvm.readonly llvm.writeonly llvm.dereferenceable llvm.dereferenceable_or_null llvm.inreg
    llvm.signext llvm.zeroext SCFToGPU_visited"""
)

_SLICE: Final = "static_offsets static_sizes static_strides"
_HONOURED: Final = {
    name: _spelled(keys)
    for names, keys in {
        "arith.constant index.constant index.bool.constant ub.poison": "value",
        "arith.cmpi arith.cmpf": "predicate",
        "arith.truncf": "roundingmode",
        "index.cmp": "pred",
        "affine.apply affine.min affine.max affine.load affine.store": "map",
        "affine.for": "lowerBoundMap upperBoundMap step",
        "scf.for": "unsignedCmp lowerBoundMap upperBoundMap step",  # Three left from affine.for.
        "scf.index_switch": "cases",
        "scf.parallel": "mapping",  # It is only for a pass that makes a launch of the loop.
        "func.call": "callee arg_attrs",
        "func.func gpu.func": """function_type arg_attrs gpu.kernel kernel known_block_size
            known_grid_size known_cluster_size spirv.entry_point_abi spirv.target_env
            workgroup_attributions workgroup_attrib_attrs private_attrib_attrs""",
        "gpu.thread_id gpu.block_id gpu.global_id gpu.block_dim gpu.grid_dim": "dimension",
        "gpu.barrier": "address_spaces scope",  # Every barrier orders all memory.
        "gpu.subgroup_reduce": "op cluster_size cluster_stride",
        "gpu.all_reduce": "op",
        "gpu.shuffle": "mode",
        "gpu.rotate": "offset width",
        "gpu.printf": "format",
        "cf.assert": "msg",
        "gpu.subgroup_mma_load_matrix gpu.subgroup_mma_store_matrix": "leadDimension transpose",
        "gpu.subgroup_mma_compute": "a_transpose b_transpose",  # They repeat what the loads say.
        "gpu.subgroup_mma_elementwise": "opType",
        "memref.atomic_rmw vector.reduction vector.outerproduct": "kind",
        "vector.multi_reduction": "kind reduction_dims",
        "vector.contract": "kind indexing_maps iterator_types",
        "vector.scan": "kind inclusive reduction_dim",
        "vector.constant_mask": "mask_dim_sizes",
        "vector.extract_strided_slice vector.insert_strided_slice": "offsets sizes strides",
        "memref.global": "type constant initial_value",
        "memref.get_global": "name",
        "memref.subview memref.reinterpret_cast": _SLICE,
        "memref.collapse_shape": "reassociation",
        "memref.expand_shape": "reassociation static_output_shape",
        "memref.transpose vector.transpose": "permutation",
        "vector.extract vector.insert": "static_position",
        "vector.shuffle": "mask",
        "vector.transfer_read vector.transfer_write": "permutation_map in_bounds",
    }.items()
    for name in names.split()
}
_OF_ARGUMENTS: Final = _spelled("spirv.interface_var_abi")
_LISTS: Final = ("arg_attrs", "workgroup_attrib_attrs", "private_attrib_attrs")

# MLIR's own lowerings act on the attributes of these. Those of any other dialect are, by MLIR's
# rules, notes for that dialect's passes.
_DIALECTS: Final = """affine amdgpu arith dlti func gpu index llvm math memref nvgpu nvvm rocdl scf
    spirv spv vector""".split()


def check_attributes(signature: Signature) -> None:
    for key in _unknown(signature):
        if not _is_foreign(key) or key in syntax.entries(signature.properties):
            raise DeclinedError(f"its attribute '{key}' is unknown, and may change what it means")


def foreign_attributes(signature: Signature) -> list[str]:
    """Those that are dropped, with a warning."""
    return [key for key in _unknown(signature) if _is_foreign(key)]


def argument_attributes(signature: Signature, key: str = "arg_attrs") -> list[dict[str, str]]:
    stated = syntax.split_list(signature.attribute(key) or "[]")
    return [syntax.entries(each) for each in stated]


def _unknown(signature: Signature) -> list[str]:
    own = [*syntax.entries(signature.properties), *syntax.entries(signature.attributes)]
    lists = [each for each in _LISTS if each in own]
    nested = [
        key for each in lists for entry in argument_attributes(signature, each) for key in entry
    ]
    return _outside(own, _HONOURED.get(signature.name, [])) + _outside(nested, _OF_ARGUMENTS)


def _outside(keys: Iterable[str], honoured: list[str]) -> list[str]:
    return [key for key in keys if key not in honoured and key not in _HARMLESS]


def _is_foreign(key: str) -> bool:
    dialect, dot, _ = key.strip('"').partition(".")
    return bool(dot) and dialect not in _DIALECTS
