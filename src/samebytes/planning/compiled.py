"""Making a plan for Vulkan agree with the shader that `compile` gives."""

from collections.abc import Sequence
from dataclasses import replace

from samebytes.errors import InputError
from samebytes.ir.cloning import clone_module
from samebytes.lowering import Vulkan, compile_kernels
from samebytes.lowering.target.vulkan import FEATURES, PRESERVE_NAN, RELAXED_FLOATS, SPIRV_VERSIONS
from samebytes.planning.shader_usage import EntryPoints
from samebytes.planning.usage import Usage
from samebytes.program import Program
from samebytes.spirv.dialect import shader_of

# Those two exclude each other, and concern only arithmetic.
_FEATURES = [each for each in FEATURES if each not in (PRESERVE_NAN, RELAXED_FLOATS)]


def as_compiled(
    program: Program, estimates: list[Usage], workgroup_size: int | Sequence[int] | None
) -> list[Usage]:
    """An estimate has the user's names and reasons, so it stays wherever it is right. The compiler
    can do better, since it inlines calls and merges globals too."""
    try:
        vulkan = Vulkan(list(SPIRV_VERSIONS)[-1], _FEATURES)
        copy = Program(clone_module(program.module), program.format)  # Compiling changes it.
        shader = compile_kernels(copy, vulkan, workgroup_size, checks_limits=False).shader
    except InputError as error:
        fault = error.message.partition("\n")[0].rstrip(".")
        place = f" at line {error.line}" if error.line else ""
        why = f"`samebytes compile` refuses the file{place}: {fault}"
        return [replace(each, only_estimate=why) for each in estimates]
    root = shader_of(shader.module)
    assert root is not None
    entry_points = EntryPoints(shader.module, root, {})
    # Names would not do: a launch has none, and two kernels may have the same.
    compiled = {each.position: each for each in entry_points.as_declared()}
    return [_corrected(each, compiled.get(each.position)) for each in estimates]


def _corrected(estimate: Usage, exact: Usage | None) -> Usage:
    if exact is None:
        return replace(estimate, only_estimate="`samebytes compile` leaves this kernel out")
    is_open = any(each.why_open for each in estimate.buffers)
    if not is_open and exact.heights() == estimate.heights():
        return replace(estimate, uncounted={})
    note = "These are the arrays that `samebytes compile` makes of its buffers."
    return replace(exact, title=estimate.title, notes=[note])
