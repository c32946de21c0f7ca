"""Making a kernel of each `gpu.launch`."""

from typing import Final

from samebytes.analysis.simt.kernels import Kernel, kernels
from samebytes.errors import InputError
from samebytes.ir import properties, syntax, walk
from samebytes.ir.attributes import SpellingError, constant_of, spellings
from samebytes.ir.building import new_op
from samebytes.ir.cloning import clone
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.launch import launched_with
from samebytes.ir.locations import place_of
from samebytes.ir.signature import Signatures
from samebytes.ir.symbols import SymbolTable, symbol_name, unquoted
from samebytes.ir.types import is_workgroup_space, parse_memref
from samebytes.lowering.prepare.hosts import LAUNCH, Hosts, unused_name

_IDS: Final = "block_id thread_id grid_dim block_dim cluster_id cluster_dim".split()
_TAKING_APART: Final = "memref.extract_strided_metadata"
_NAMING: Final = ("function", "kernelFunc")
_OF_THE_LAUNCH: Final = [*_NAMING, "module", "kernelModule", *spellings("operandSegmentSizes")]

# What a kernel works out for itself, so that its host need not pass it.
_REPEATED: Final = (
    *("arith.", "math.", "index.", "affine.apply", "affine.min", "affine.max", "ub.poison"),
    *[
        f"memref.{each}"
        for each in """dim cast subview view reinterpret_cast collapse_shape expand_shape transpose
            assume_alignment""".split()
    ],
)


def keep_hosts(module: Module) -> None:
    """A kernel takes its name and the order of its arguments from the function that launches it,
    and `run` is asked for that function. So normalising must not inline, rename or drop it."""
    for host in Hosts(module).functions:
        host.signature = module.signatures.without(host.signature, ["sym_visibility"])


def outline_launches(module: Module, is_forced: bool) -> bool:
    """Unless it has kernels of another kind and this is not forced. Each goes beside the function
    that it is in, as `NAME_kernel`, `NAME_kernel_1` and so on, and a `gpu.launch_func` takes its
    place. Its arguments are what it needs from there, in the order in which that is defined."""
    found = kernels(module)
    launches = [each for each in found if each.is_launch]
    if not launches or (len(launches) < len(found) and not is_forced):
        return False
    table = SymbolTable(module.root)
    names = {symbol_name(op) for op in table.ops}
    places: dict[Value, int] = {}
    walk.run(_number_values(module.root, places))
    calls: dict[Operation, Operation] = {}
    for launch in launches:
        host = _host_of(launch, table)
        stated = [text for key in _NAMING if (text := launch.op.signature.attribute(key))]
        stem = unquoted(stated[0].lstrip("@")) if stated else f"{symbol_name(host)}_kernel"
        name = unused_name(stem, names)
        repeated, passed = _needs(launch.op, table)
        passed.sort(key=lambda each: places[each])
        kernel = _outlined(launch, name, repeated, passed, module.signatures)
        blocks = walk.blocks_of(table.parents[host])
        next(each for each in blocks if each.operations).operations.insert(0, kernel)
        calls[launch.op] = _launch_func(launch.op, name, passed, module)
    for block in walk.all_blocks(module.root):
        block.operations = [calls.get(op, op) for op in block.operations]
    return True


def _launch_func(launch: Operation, kernel: str, passed: list[Value], module: Module) -> Operation:
    try:
        given = launched_with(launch)
    except SpellingError as error:
        raise InputError(str(error), module.source.name, *place_of(module, launch)) from None
    stated = properties.launch_func(kernel, len(given.tokens), len(passed))
    operands = [*given.tokens, *given.grid, *given.block, *passed]
    types = launch.signature.result_types
    call = new_op(module.signatures, LAUNCH, stated, operands, types, "", launch.position)
    call.location, call.results = launch.location, launch.results
    for result in call.results:
        result.definer = call
    return call


def _host_of(launch: Kernel, table: SymbolTable) -> Operation:
    host = launch.op
    while table.parents[host] in table.parents and not symbol_name(host):
        host = table.parents[host]
    return host


def _number_values(op: Operation, places: dict[Value, int]) -> walk.Task:
    for block in walk.blocks_of(op):
        places |= {each: len(places) + n for n, each in enumerate(block.arguments)}
        for inner in block.operations:
            yield _number_values(inner, places)
    places |= {each: len(places) + n for n, each in enumerate(op.results)}


def _outlined(
    launch: Kernel,
    name: str,
    repeated: list[Operation],
    passed: list[Value],
    signatures: Signatures,
) -> Operation:
    arguments = {each: Value(each.type) for each in passed}
    *prologue, copy = clone([*repeated, launch.op], arguments)
    entry = copy.regions[0].blocks[0]
    for number, argument in enumerate(entry.arguments[: launch.first_attribution]):
        axis = properties.gpu_dimension(number % 3)
        op = new_op(
            signatures, f"gpu.{_IDS[number // 3 % 6]}", axis, [], ["index"], "", copy.position
        )
        op.results, argument.definer = [argument], op
        prologue.append(op)
    entry.arguments[: launch.first_attribution] = list(arguments.values())
    entry.operations[:0] = prologue
    for op in walk.ops_of(copy):
        if op.signature.name == "gpu.terminator":
            op.signature = signatures.get("gpu.return", "", "", (), ())
    entries = {k: v for k, v in launch.op.signature.entries().items() if k not in _OF_THE_LAUNCH}
    type = syntax.function_type([each.type for each in passed], [])
    entries |= {"function_type": type, "sym_name": syntax.quoted(name), "gpu.kernel": ""}
    sizes = [constant_of(each) or 0 for each in launch.op.operands if each.type == "index"]
    for key, three in (("known_grid_size", sizes[:3]), ("known_block_size", sizes[3:6])):
        if len(three) == 3 and min(three) > 0:
            entries[key] = properties.integer_array(three, 32)
    kernel = new_op(signatures, "gpu.func", "", [], [], syntax.dictionary(entries), copy.position)
    kernel.regions, kernel.location = copy.regions, copy.location
    return kernel


def _needs(launch: Operation, table: SymbolTable) -> tuple[list[Operation], list[Value]]:
    """The host's ops that the kernel repeats, each after those that it uses, and its arguments."""
    blocks, ops = walk.all_blocks(launch), walk.all_ops(launch)
    known = {v for block in blocks for v in block.arguments} | {v for op in ops for v in op.results}
    repeated, passed = list[Operation](), list[Value]()
    named = {each for op in ops for each in table.used_by(op)}

    def is_own_global(op: Operation) -> bool:
        """Any other is the host's to fill, and so an argument."""
        declared = table.used_by(op) if op.signature.name == "memref.get_global" else []
        return any(each in named or _needs_no_host(each) for each in declared)

    def need(values: list[Value]) -> walk.Task:
        for value in values:
            definer = value.definer
            if value in known:
                continue
            if definer is not None and (_is_repeated(definer) or is_own_global(definer)):
                known.update(definer.results)
                yield need(definer.operands)
                repeated.append(definer)
            else:
                known.add(value)
                passed.append(value)

    walk.run(need([each for op in ops for each in op.operands]))
    return repeated, passed


def _needs_no_host(declared: Operation) -> bool:
    memref = parse_memref(declared.signature.attribute("type") or "")
    is_shared = memref is not None and is_workgroup_space(memref.space)
    return is_shared or declared.signature.attribute("constant") is not None


def _is_repeated(op: Operation) -> bool:
    """A base that the host has taken out of a memref has no size, so it cannot be passed."""
    sources = [each.definer.signature.name for each in op.operands[:1] if each.definer]
    if op.signature.name == "memref.reinterpret_cast" and _TAKING_APART in sources:
        return False
    types = " ".join(op.signature.operand_types + op.signature.result_types)
    name = op.signature.name
    is_pure = name.startswith(_REPEATED) or (
        name.startswith("vector.") and not op.signature.effects
    )
    return is_pure and "tensor<" not in types and "<*" not in types
