"""The operands, results and regions that the built-in rules take for granted.

No MLIR has verified a file in generic form, and our own verifier knows far less than this.

A form has a letter for each type, and `*` repeats the last. Each of `I`, `F`, `T`, `V`, `M` and `X`
stands for one type throughout a form. The other letters only test a type.
"""

from collections.abc import Callable
from typing import Final

from samebytes.ir.core import Operation
from samebytes.ir.signature import Signature
from samebytes.ir.types import element, like, parse_memref
from samebytes.lowering.target.value_types import BOOL, is_float, width

_VARIABLES: Final = "IFTVMX"
_ANY_NUMBER: Final = -1

# A word that ends in a dot is the dialect of those after it.
_TABLE: Final = {
    "I I -> I": """arith. addi subi muli divsi divui remsi remui andi ori xori shli shrsi shrui
        minsi minui maxsi maxui floordivsi ceildivsi ceildivui  math. ipowi""",
    "I I -> I I": "arith. mului_extended mulsi_extended",
    "I I -> I B": "arith. addui_extended",
    "I I -> B": "arith. cmpi",
    "I -> I": "math. absi ctpop ctlz cttz",
    "F F -> F": """arith. addf subf mulf divf remf minnumf maxnumf minimumf maximumf minf maxf
        math. powf copysign atan2""",
    "F F -> B": "arith. cmpf",
    "F -> F": """arith. negf  math. abs absf ceil floor trunc round roundeven sqrt rsqrt cbrt exp
        exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
        erf erfc""",
    "F -> F F": "math. sincos",
    "F -> B": "math. isnan isinf isfinite isnormal",
    "F F F -> F": "math. fma clampf  vector. fma",
    "F i -> F": "math. fpowi",
    "I -> f": "arith. sitofp uitofp",
    "F -> i": "arith. fptosi fptoui",
    "I -> >": "arith. extsi extui",
    "F -> >": "arith. extf",
    "I -> <": "arith. trunci",
    "F -> <": "arith. truncf",
    "a -> =": "arith. bitcast",
    "a -> c": "arith. index_cast index_castui  index. casts castu",
    "? T T -> T": "arith. select",
    "-> s": "arith. constant",
    "-> a": "ub. poison",
    "-> b": "index. bool.constant",
    "-> n": """index. constant sizeof  gpu. thread_id block_id global_id block_dim grid_dim lane_id
        subgroup_id num_subgroups subgroup_size""",
    "n n -> n": """index. add sub mul divs divu rems remu ceildivs ceildivu floordivs maxs maxu mins
        minu shl shrs shru and or xor""",
    "n n -> b": "index. cmp",
    "n* -> n": "affine. apply min max",
    "M n* -> e": "affine. load  memref. load",
    "e M n* ->": "affine. store  memref. store",
    "e M n* -> e": "memref. atomic_rmw",
    "n* -> M": "memref. alloc alloca",
    "-> M": "memref. get_global",
    "M ->": "memref. dealloc",
    "M -> M*": "memref. assume_alignment",
    "r* -> r*": "memref. distinct_objects",
    "M -> r": "vector. type_cast",
    "M n -> n": "memref. dim",
    "M -> m": "memref. cast transpose collapse_shape",
    "M n* -> m": "memref. subview reinterpret_cast expand_shape",
    "M n n* -> r": "memref. view",
    "s -> V": "vector. broadcast splat",
    "-> V": "vector. step constant_mask",
    "n* -> V": "vector. create_mask",
    "V -> v": "vector. shape_cast transpose extract_strided_slice",
    "V -> w": "vector. bitcast",
    "v V -> V": "vector. insert_strided_slice",
    "V V -> v": "vector. interleave",
    "v -> V V": "vector. deinterleave",
    "w s -> s": "vector. multi_reduction",
    "V v -> V v": "vector. scan",
    "w w s -> s": "vector. contract",
    "w s s* -> V": "vector. outerproduct",
    "w s* -> s*": "vector. mask",
    "e* -> V": "vector. from_elements",
    "V -> e*": "vector. to_elements",
    "V n* -> s": "vector. extract",
    "s V n* -> V": "vector. insert",
    "V j* -> e": "vector. extractelement",
    "e V j* -> V": "vector. insertelement",
    "v v -> v": "vector. shuffle",
    "V e* -> e": "vector. reduction",
    "M n* -> V": "vector. load",
    "V M n* ->": "vector. store",
    "M s* -> V": "vector. transfer_read maskedload gather expandload",
    "V M s* ->": "vector. transfer_write",
    "M s s* ->": "vector. maskedstore scatter compressstore",
    "T -> T": "gpu. subgroup_reduce all_reduce",
    "T W W -> T b": "gpu. shuffle",
    "T W* -> T b": "gpu. rotate",
    "s* ->": "gpu. printf",
    "b ->": "cf. assert",
    "M n* -> X": "gpu. subgroup_mma_load_matrix",
    "X M n* ->": "gpu. subgroup_mma_store_matrix",
    "x x X -> X": "gpu. subgroup_mma_compute",
    "s -> X": "gpu. subgroup_mma_constant_matrix",
    "X X* -> x": "gpu. subgroup_mma_elementwise",
    "X n* -> s": "gpu. subgroup_mma_extract_thread_local",
    "s X n* -> X": "gpu. subgroup_mma_insert_thread_local",
    "->": "gpu. barrier func  func. func",
    "b -> a*": "scf. if",
    "n -> a*": "scf. index_switch",
    "j j j a* -> a*": "scf. for",
    "-> a*": "scf. execute_region",
    "a* -> a*": "scf. parallel while yield condition  affine. for  func. call",
}
_REGIONS: Final = {
    **dict.fromkeys(["scf.for", "scf.execute_region", "affine.for", "gpu.func", "func.func"], 1),
    **dict.fromkeys(["gpu.all_reduce", "vector.mask", "scf.parallel"], 1),
    **dict.fromkeys(["scf.if", "scf.while"], 2),
    "scf.index_switch": _ANY_NUMBER,
}


def _by_name() -> dict[str, str]:
    forms, dialect = {}, ""
    for form, words in _TABLE.items():
        for word in words.split():
            if word.endswith("."):
                dialect = word
            else:
                forms[dialect + word] = form
    return forms


FORMS: Final = _by_name()

# Those that do the same in each lane.
ELEMENTWISE: Final = dict.fromkeys(
    [name for name in FORMS if name.startswith(("arith.", "math.")) and name != "arith.constant"]
    + ["vector.fma"]
)


def has_its_regions(op: Operation) -> bool:
    count = _REGIONS.get(op.signature.name, 0)
    return not op.successors and count in (len(op.regions), _ANY_NUMBER)


def has_its_types(signature: Signature) -> bool:
    """Each type must be a memref, or one that Vulkan has."""
    operands, _, results = FORMS[signature.name].partition("->")
    bound: dict[str, str] = {}
    for form, types in ((operands, signature.operand_types), (results, signature.result_types)):
        letters = form.split()
        if letters and letters[-1].endswith("*"):
            letters[-1:] = [letters[-1][0]] * (len(types) - len(letters) + 1)
        if len(letters) != len(types):
            return False
        for letter, type in zip(letters, types, strict=True):
            if not _TESTS[letter](type, signature):
                return False
            if letter in _VARIABLES and bound.setdefault(letter, type) != type:
                return False
    return True


def _is_memref(type: str) -> bool:
    return type.startswith("memref<")


def _is_number(type: str) -> bool:
    return not type.startswith(("memref<", "!"))


def _is_integer(type: str) -> bool:
    return _is_number(type) and not is_float(type)


def _elements_of(type: str) -> str:
    memref = parse_memref(type)
    return memref.element.removeprefix("*x") if memref else element(type)


def _held(signature: Signature) -> str:
    """The elements of its first memref, or else of its first vector."""
    types = signature.operand_types + signature.result_types
    shaped = [t for start in ("memref<", "vector<") for t in types if t.startswith(start)]
    return _elements_of(shaped[0]) if shaped else ""


def _is_alike(type: str, signature: Signature) -> bool:
    """Whether it has the shape of the first operand."""
    first = signature.operand_types[0]
    return _is_number(type) and _is_number(first) and like(first, element(type)) == type


def _growth(type: str, signature: Signature) -> int | None:
    """How many bits wider than the first operand it is, if that can be said."""
    first = signature.operand_types[0]
    is_sized = _is_alike(type, signature) and "index" not in first + type
    return width(type) - width(first) if is_sized else None


def _is_resized(type: str, signature: Signature, sign: int) -> bool:
    is_same_kind = is_float(type) == is_float(signature.operand_types[0])
    return is_same_kind and (_growth(type, signature) or 0) * sign > 0


def _are_memrefs(type: str, signature: Signature) -> bool:
    return _is_memref(type) and _is_memref(signature.operand_types[0])


def _is_integer_cast(type: str, signature: Signature) -> bool:
    are_integers = _is_integer(type) and _is_integer(signature.operand_types[0])
    return (are_integers and _is_alike(type, signature)) or _are_memrefs(type, signature)


_TESTS: Final[dict[str, Callable[[str, Signature], bool]]] = {
    "I": lambda type, _: _is_integer(type),
    "F": lambda type, _: is_float(type),
    "T": lambda type, _: True,
    "V": lambda type, _: type.startswith("vector<"),
    "M": lambda type, _: _is_memref(type),
    "X": lambda type, _: type.startswith("!gpu.mma_matrix<"),
    "x": lambda type, _: type.startswith("!gpu.mma_matrix<"),
    "w": lambda type, _: type.startswith("vector<"),
    "W": lambda type, _: type == "i32",
    "a": lambda type, _: True,
    "s": lambda type, _: _is_number(type),
    "r": lambda type, _: _is_memref(type),
    "n": lambda type, _: type == "index",
    "b": lambda type, _: type == BOOL,
    "j": lambda type, _: _is_integer(type) and element(type) == type,
    # Of the shape of the first operand:
    "i": lambda type, op: _is_integer(type) and _is_alike(type, op),
    "f": lambda type, op: is_float(type) and _is_alike(type, op),
    "B": lambda type, op: element(type) == BOOL and _is_alike(type, op),
    ">": lambda type, op: _is_resized(type, op, 1),
    "<": lambda type, op: _is_resized(type, op, -1),
    "=": lambda type, op: _growth(type, op) == 0 or _are_memrefs(type, op),
    "c": _is_integer_cast,
    # An element of what it accesses, and a memref or a vector of those:
    "e": lambda type, op: type == _held(op),
    "m": lambda type, op: _is_memref(type) and _elements_of(type) == _held(op),
    "v": lambda type, op: type.startswith("vector<") and element(type) == _held(op),
    # A condition for all of the last operand, or for each of its lanes:
    "?": lambda type, op: type in (BOOL, like(op.operand_types[-1], BOOL)),
}
