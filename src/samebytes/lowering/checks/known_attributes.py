"""An op with an attribute that neither its row nor this file knows is not lowered."""

from collections.abc import Iterable
from typing import Final

from samebytes.ir import syntax
from samebytes.ir.attributes import spellings
from samebytes.ir.signature import Signature
from samebytes.legalize import DeclinedError


def all_spellings(keys: Iterable[str]) -> list[str]:
    return [each for key in keys for each in spellings(key)]


# Hints, bookkeeping, and promises that only allow more results. To ignore one is always right.
_HARMLESS: Final = all_spellings(
    """fastmath overflowFlags isExact nonNeg nontemporal alignment upper_bound uniform no_inline
    operandSegmentSizes sym_name sym_visibility res_attrs loop_annotation llvm.loop_annotation
    spirv.loop_control spirv.selection_control llvm.emit_c_interface llvm.linkage nvvm.kernel
    nvvm.maxntid nvvm.minctasm nvvm.maxnreg rocdl.kernel rocdl.max_flat_work_group_size
    llvm.align llvm.noalias llvm.nocapture llvm.nofree llvm.nonnull llvm.noundef llvm.readnone
    llvm.readonly llvm.writeonly llvm.dereferenceable llvm.dereferenceable_or_null llvm.inreg
    llvm.signext llvm.zeroext SCFToGPU_visited""".split()
)

_OF_ARGUMENTS: Final = spellings("spirv.interface_var_abi")
_LISTS: Final = ("arg_attrs", "workgroup_attrib_attrs", "private_attrib_attrs")

# MLIR's own lowerings act on the attributes of these. Those of any other dialect are, by MLIR's
# rules, notes for that dialect's passes.
_DIALECTS: Final = """affine amdgpu arith dlti func gpu index llvm math memref nvgpu nvvm rocdl scf
    spirv spv vector""".split()


def check_attributes(signature: Signature, honoured: list[str]) -> None:
    """`honoured` has every spelling of those that the op's rules act on."""
    for key in _unknown(signature, honoured):
        if not _is_foreign(key) or key in syntax.entries(signature.properties):
            raise DeclinedError(f"its attribute '{key}' is unknown, and may change what it means")


def foreign_attributes(signature: Signature, honoured: list[str]) -> list[str]:
    """Those that are dropped, with a warning."""
    return [key for key in _unknown(signature, honoured) if _is_foreign(key)]


def argument_attributes(signature: Signature, key: str = "arg_attrs") -> list[dict[str, str]]:
    stated = syntax.split_list(signature.attribute(key) or "[]")
    return [syntax.entries(each) for each in stated]


def _unknown(signature: Signature, honoured: list[str]) -> list[str]:
    own = [*syntax.entries(signature.properties), *syntax.entries(signature.attributes)]
    lists = [each for each in _LISTS if each in own]
    nested = [
        key for each in lists for entry in argument_attributes(signature, each) for key in entry
    ]
    return _outside(own, honoured) + _outside(nested, _OF_ARGUMENTS)


def _outside(keys: Iterable[str], honoured: list[str]) -> list[str]:
    return [key for key in keys if key not in honoured and key not in _HARMLESS]


def _is_foreign(key: str) -> bool:
    dialect, dot, _ = key.strip('"').partition(".")
    return bool(dot) and dialect not in _DIALECTS
