"""What `compile` says of a shader that it has made: what it left out, and what devices lack."""

from samebytes.errors import InputError
from samebytes.ir.attributes import SpellingError
from samebytes.ir.core import Operation
from samebytes.ir.locations import place_of
from samebytes.lowering.prepare.hosts import HostLaunch, Hosts, has_launches
from samebytes.lowering.rules.op_table import ignored_attributes
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target.interface import Interface
from samebytes.lowering.target.limits import beyond_environment, demands


def of_the_hosts(context: Context) -> tuple[list[str], list[HostLaunch]]:
    """A warning for each kind of their other work, and their launches."""
    if not has_launches(context.module):
        return [], []
    hosts, first = Hosts(context.module), dict[str, Operation]()
    for op in hosts.other_work():
        first.setdefault(op.signature.name, op)
    work = [_warning(context, op, f"the host's '{name}' is left out") for name, op in first.items()]
    try:
        return work, hosts.launches(list(context.kernels))
    except SpellingError as error:
        raise InputError(f"a launch cannot be read: {error}", context.module.source.name) from None


def dropped_attributes(context: Context) -> list[str]:
    """A warning for each name."""
    first: dict[str, Operation] = {}
    for op in sorted(context.uses.values(), key=lambda op: op.position):
        for key in ignored_attributes(op.signature):
            first.setdefault(key, op)
    return [_warning(context, op, f"the attribute '{key}' is ignored") for key, op in first.items()]


def check_limits(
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
