"""The whole pipeline."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from samebytes.analysis.simt.kernels import kernels
from samebytes.errors import InputError
from samebytes.ir.attributes import SpellingError
from samebytes.ir.building import holding, new_op
from samebytes.ir.core import Module, Operation
from samebytes.ir.facts import FactBook
from samebytes.ir.launch import LAUNCHES
from samebytes.ir.locations import place_of
from samebytes.ir.signature import Signatures
from samebytes.legalize import Outcome, Rule, legalize
from samebytes.lowering.assemble.assembly import Assembly
from samebytes.lowering.assemble.entry_point import EntryPointBuilder
from samebytes.lowering.assemble.shared_order import put_strided_arrays_first
from samebytes.lowering.checks.known_attributes import foreign_attributes
from samebytes.lowering.checks.op_types import FORMS
from samebytes.lowering.emit import constant_values, element_access
from samebytes.lowering.emit.sanitizer import Checks
from samebytes.lowering.prepare.hosts import HostLaunch, Hosts, give_kernels_distinct_names
from samebytes.lowering.prepare.outlining import keep_hosts, outline_launches
from samebytes.lowering.prepare.structuring import BRANCHES, structure_blocks
from samebytes.lowering.rules import (
    affine,
    arith_float,
    arith_integer,
    bfloat,
    common_ways,
    fma,
    math_float,
    memref,
    memref_global,
    scf,
)
from samebytes.lowering.rules.gpu import all_reduce, matrices, printing, subgroups, threads
from samebytes.lowering.rules.op_table import Guard
from samebytes.lowering.rules.vector import (
    by_lanes,
    lane_moves,
    masking,
    reductions,
    short_vectors,
    transfers,
)
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.features import device_extensions, features_for
from samebytes.lowering.target.interface import Interface
from samebytes.lowering.target.limits import beyond_environment, demands, shared_bytes
from samebytes.lowering.target.vulkan import Vulkan
from samebytes.mlir.debug import strip_debug_information
from samebytes.program import Program, collector_paused
from samebytes.program.formats import Spirv


@dataclass(frozen=True)
class Compiled:
    """`capabilities` and `extensions` are SPIR-V's names for what the device must have, and
    `features` and `device_extensions` are Vulkan's. Each warning is a line, with its place, and so
    is each of `host_work`, which the shader leaves out. `launches` are those of its hosts.
    `checked_ops` has the name, line and column of each op that it checks."""

    shader: Program
    interfaces: list[Interface]
    capabilities: list[str]
    extensions: list[str]
    outcome: Outcome
    features: list[str]
    device_extensions: list[str]
    warnings: list[str]
    host_work: list[str]
    launches: list[HostLaunch]
    checked_ops: list[tuple[str, int, int]]

    def interface_json(self) -> str:
        described = {
            "entry_points": [asdict(each) for each in self.interfaces],
            "capabilities": self.capabilities,
            "extensions": self.extensions,
            "features": self.features,
            "device_extensions": self.device_extensions,
            "launches": [asdict(each) for each in self.launches],
        }
        return json.dumps(described, indent=2) + "\n"


def compile_kernels(
    program: Program,
    vulkan: Vulkan | None = None,
    workgroup_size: Sequence[int] | None = None,
    rules: Iterable[Rule] = (),
    explain: bool = False,
    *,
    no_alias: bool = False,
    checks_limits: bool = True,
    only: str | None = None,
    any_order: bool = False,
) -> Compiled:
    """One shader with an entry point for each kernel. `program` is left normalised.

    `workgroup_size` is for kernels that state none. `rules` join the built-in ones. `no_alias`
    promises that no two arguments are one buffer. Without `checks_limits`, a kernel that no device
    could run is compiled all the same, to be measured. If a kernel is called `only`, the
    others are left out. With `any_order`, ops are scheduled anew.
    """
    prepare(program, any_order)
    return lower_kernels(
        program,
        vulkan or Vulkan(),
        workgroup_size,
        rules,
        explain,
        no_alias=no_alias,
        checks_limits=checks_limits,
        only=only,
        any_order=any_order,
    )


def lower_kernels(
    prepared: Program,
    vulkan: Vulkan,
    workgroup_size: Sequence[int] | None,
    rules: Iterable[Rule] = (),
    explain: bool = False,
    *,
    no_alias: bool,
    checks_limits: bool,
    only: str | None,
    checks_itself: bool = False,
    any_order: bool = False,
) -> Compiled:
    """As `compile_kernels`, after `prepare`. With `checks_itself`, it is a shader for `run`."""
    with collector_paused():
        size, author = list(workgroup_size or []), prepared.format.author
        context = Context(prepared.module, vulkan, size, author, no_alias, only)
        checks = Checks(prepared.module, checks_itself)
        module = _holding(list(context.kernels), prepared.module)
        all_rules = [*built_in_rules(context, checks), *rules]
        outcome = legalize(module, all_rules, vulkan.target(), explain=explain)
        context.check_allocations()

        assembly = Assembly(module, context)
        functions = module.root.regions[0].blocks[0].operations
        widths = [sorted(context.exact_widths[kernel]) for kernel in context.kernels]
        interfaces = [
            EntryPointBuilder(function, interface, exact, assembly).assemble()
            for function, interface, exact in zip(
                functions, context.interfaces, widths, strict=True
            )
        ]
        assembly.finish()
        shader = Program(module, Spirv(keeps_debug=True))
        shader.run("merge-shared-memory,normalize", any_order=any_order)
        put_strided_arrays_first(module.root.regions[0].blocks[0].operations[0])
    shared = shared_bytes(module)
    interfaces = [replace(each, shared_bytes=shared[each.name]) for each in interfaces]
    capabilities = sorted(assembly.capabilities)
    extensions = assembly.spirv_extensions()
    features = sorted({*features_for(capabilities), *assembly.features})
    needed = device_extensions(features + extensions, vulkan)
    warnings = _dropped_attributes(context)
    if checks_limits:
        warnings += _check_limits(context, interfaces, capabilities)
    host_work, launches = _of_the_hosts(context)
    places = [(op.signature.name, *place_of(prepared.module, op)) for op in checks.accesses]
    return Compiled(
        shader,
        interfaces,
        capabilities,
        extensions,
        outcome,
        features,
        needed,
        warnings,
        host_work,
        launches,
        places,
    )


def built_in_rules(context: Context, checks: Checks | None = None) -> list[Rule]:
    checks = checks or Checks(context.module, is_on=False)
    guard = Guard(context.uses)
    rules = [
        *common_ways.rules(),
        *arith_integer.rules(checks),
        *math_float.rules(),
        *fma.rules(context.vulkan),
        *arith_float.rules(),
        *constant_values.rules(),
        *short_vectors.rules(),
        *lane_moves.rules(),
        *transfers.rules(checks),
        *reductions.rules(),
        *masking.rules(checks),
        *element_access.rules(),
        *memref_global.rules(context, checks.is_on),
        *subgroups.rules(context),
        *all_reduce.rules(context),
        *matrices.rules(checks),
        *printing.rules(context),
        *affine.rules(),
        *memref.rules(context, checks),
        *scf.rules(context),
        *threads.rules(context, checks.epilogue),
    ]
    for_compounds = [*by_lanes.rules(), *bfloat.rules()]
    guarded = [guard.around(rule) for rule in rules]
    guarded += [guard.around(rule, takes_compounds=True) for rule in for_compounds]
    return guarded + checks.rules()


@collector_paused()
def prepare(program: Program, any_order: bool = False, outlines_all: bool = False) -> None:
    """Leave a normal form with a function of one block for each kernel."""
    module = program.module
    if isinstance(program.format, Spirv):
        raise InputError("this is SPIR-V already; give a kernel in MLIR", module.source.name)
    strip_debug_information(module)
    if _has_launches(module):
        keep_hosts(module)
    program.run("normalize", any_order=any_order)
    names = {each.name for each in module.signatures.all}
    is_changed = "gpu.launch" in names and outline_launches(module, outlines_all)
    is_changed |= not names.isdisjoint(BRANCHES) and structure_blocks(module)
    if is_changed:
        program.run("normalize", any_order=any_order)
    if sum(each.facts.symbols.table for each in module.signatures.all) > 2:
        give_kernels_distinct_names(module, [k.op for k in kernels(module) if not k.is_launch])


def _has_launches(module: Module) -> bool:
    return any(each.name in LAUNCHES for each in module.signatures.all)


def _of_the_hosts(context: Context) -> tuple[list[str], list[HostLaunch]]:
    """A warning for each kind of their other work, and their launches."""
    if not _has_launches(context.module):
        return [], []
    hosts, first = Hosts(context.module), dict[str, Operation]()
    for op in hosts.other_work():
        first.setdefault(op.signature.name, op)
    work = [_warning(context, op, f"the host's '{name}' is left out") for name, op in first.items()]
    try:
        return work, hosts.launches(list(context.kernels))
    except SpellingError as error:
        raise InputError(f"a launch cannot be read: {error}", context.module.source.name) from None


def _dropped_attributes(context: Context) -> list[str]:
    """A warning for each name. The ops that a user's own rules lower are left to those."""
    first: dict[str, Operation] = {}
    for op in sorted(context.uses.values(), key=lambda op: op.position):
        if op.signature.name in FORMS or op.signature.name == "memref.global":
            for key in foreign_attributes(op.signature):
                first.setdefault(key, op)
    return [_warning(context, op, f"the attribute '{key}' is ignored") for key, op in first.items()]


def _check_limits(
    context: Context, interfaces: list[Interface], capabilities: list[str]
) -> list[str]:
    """The warnings. Raises `InputError` for a kernel that no device could run."""
    warnings, vulkan = [], context.vulkan
    for op, interface, stated in zip(
        context.kernels, interfaces, context.environments, strict=True
    ):
        impossible, doubtful = [], []
        for each in demands(interface, vulkan):
            if each.amount > each.ceiling:
                impossible.append(each.excess(f"no device has over {each.ceiling:,}"))
            elif each.amount > each.guaranteed:
                doubtful.append(
                    each.excess(f"{vulkan.version} guarantees only {each.guaranteed:,}")
                )
        if impossible:
            raise context.error(op, f"'{interface.name}' " + "\n  and ".join(impossible))
        if stated and (beyond := beyond_environment(interface, capabilities, vulkan, stated)):
            doubtful.append(f"needs more than its spirv.target_env has: {', '.join(beyond)}")
        warnings += [_warning(context, op, f"'{interface.name}' {each}") for each in doubtful]
    return warnings


def _warning(context: Context, op: Operation, message: str) -> str:
    name, (line, column) = context.module.source.name, place_of(context.module, op)
    return f"{name}:{line}:{column}: warning: {message}" if line else f"{name}: warning: {message}"


def _holding(functions: list[Operation], original: Module) -> Module:
    """A module of the kernels alone. Code for the host is left behind."""
    if not functions:
        message = "found no kernel: a threads.launch, a threads.func marked 'kernel', or one with "
        message += "spirv.entry_point_abi"
        raise InputError(message, original.source.name)
    signatures = Signatures(FactBook())  # The input's facts may mean another dialect by `spv`.
    root = holding(new_op(signatures, "builtin.module", "", []), functions)
    module = Module(root, signatures, original.source)
    module.aliases = original.aliases
    return module
