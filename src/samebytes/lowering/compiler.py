"""The whole pipeline."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from samebytes.analysis.simt.kernels import kernels
from samebytes.errors import InputError
from samebytes.ir.building import holding, new_op
from samebytes.ir.core import Module, Operation
from samebytes.ir.facts import FactBook
from samebytes.ir.locations import place_of
from samebytes.ir.signature import Signatures
from samebytes.legalize import Outcome, Rule, legalize
from samebytes.lowering.assemble.assembly import Assembly
from samebytes.lowering.assemble.entry_point import EntryPointBuilder
from samebytes.lowering.assemble.shared_order import (
    has_several_shared_variables,
    put_strided_arrays_first,
)
from samebytes.lowering.diagnostics import check_limits, dropped_attributes, of_the_hosts
from samebytes.lowering.prepare.hosts import (
    HostLaunch,
    give_kernels_distinct_names,
    has_launches,
)
from samebytes.lowering.prepare.outlining import keep_hosts, outline_launches
from samebytes.lowering.prepare.structuring import BRANCHES, structure_blocks
from samebytes.lowering.rules.op_table import OP_SIZES, built_in_rules
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.dimensions import three_dimensions
from samebytes.lowering.target.features import device_extensions, features_for
from samebytes.lowering.target.interface import Interface
from samebytes.lowering.target.limits import shared_bytes
from samebytes.lowering.target.vulkan import Vulkan
from samebytes.mlir.debug import strip_debug_information
from samebytes.program import Program, collector_paused
from samebytes.program.formats import Spirv


@dataclass(frozen=True)
class Compiled:
    """`capabilities` and `extensions` are SPIR-V's names for what the device must have, and
    `features` and `device_extensions` are Vulkan's. Each warning is a line, with its place, and so
    is each of `host_work`, which the shader leaves out. `launches` are those of its hosts.
    `checks` has what each check under `run` finds, with its line and column."""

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
    checks: list[tuple[str, int, int]]

    def interface_json(self) -> str:
        import json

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
    workgroup_size: int | Sequence[int] | None = None,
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
    workgroup_size: int | Sequence[int] | None,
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
    size = [] if workgroup_size is None else three_dimensions("a workgroup's size", workgroup_size)
    with collector_paused():
        author = prepared.format.author
        context = Context(
            prepared.module, vulkan, size, OP_SIZES, author, no_alias, only, checks_itself
        )
        module = _holding(list(context.kernels), prepared.module)
        all_rules = [*built_in_rules(context), *rules]
        outcome = legalize(
            module, all_rules, vulkan.target(views_have_bounds=checks_itself), explain=explain
        )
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
        body = module.root.regions[0].blocks[0].operations[0]
        if has_several_shared_variables(body):  # The pass is slow to import.
            shader.run("merge-shared-memory")
        shader.run("normalize", any_order=any_order)
        put_strided_arrays_first(body)
    shared = shared_bytes(module)
    interfaces = [replace(each, shared_bytes=shared[each.name]) for each in interfaces]
    capabilities = sorted(assembly.capabilities)
    extensions = assembly.spirv_extensions()
    features = sorted({*features_for(capabilities), *assembly.features})
    needed = device_extensions(features + extensions, vulkan)
    warnings = dropped_attributes(context)
    if checks_limits:
        warnings += check_limits(context, interfaces, capabilities)
    host_work, launches = of_the_hosts(context)
    places = [(finding, *place_of(prepared.module, op)) for op, finding in context.sanitizer.checks]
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


@collector_paused()
def prepare(program: Program, any_order: bool = False, outlines_all: bool = False) -> None:
    """Leave a normal form with a function of one block for each kernel."""
    module = program.module
    if isinstance(program.format, Spirv):
        raise InputError("this is SPIR-V already; give a kernel in MLIR", module.source.name)
    strip_debug_information(module)
    if has_launches(module):
        keep_hosts(module)
    program.run("normalize", any_order=any_order)
    names = {each.name for each in module.signatures.all}
    is_outlined = "gpu.launch" in names and outline_launches(module, outlines_all)
    is_structured = not names.isdisjoint(BRANCHES) and structure_blocks(module)
    if is_outlined or is_structured:
        program.run("normalize", any_order=any_order)
    if len([each for each in module.signatures.all if each.facts.symbols.table]) > 2:
        give_kernels_distinct_names(module, [k.op for k in kernels(module) if not k.is_launch])


def _holding(functions: list[Operation], original: Module) -> Module:
    """A module of the kernels alone. Code for the host is left behind."""
    if not functions:
        message = "found no kernel: a gpu.launch, a gpu.func marked 'kernel', or one with "
        message += "spirv.entry_point_abi"
        raise InputError(message, original.source.name)
    signatures = Signatures(FactBook())  # The input's facts may mean another dialect by `spv`.
    root = holding(new_op(signatures, "builtin.module", "", []), functions)
    module = Module(root, signatures, original.source)
    module.aliases = original.aliases
    return module
