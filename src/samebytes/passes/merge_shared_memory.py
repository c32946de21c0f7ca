"""One arena for a kernel's shared buffers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from samebytes.ir.core import Module
from samebytes.passes.base import Pass, option
from samebytes.spirv.dialect import shader_of

if TYPE_CHECKING:
    from samebytes.analysis.shared_memory.shader_buffers import ComputeEntryPoint
    from samebytes.spirv.shader import Shader


@dataclass(frozen=True)
class MergeSharedMemory(Pass):
    """Pack a kernel's shared buffers into one arena, unless that saves nothing.

    Two buffers share bytes only where a barrier that all threads reach separates them on every
    path. No barrier is added. Ties go by the structure of the conflicts and then to the buffer
    declared first, never to a name. Near linear in the kernel and quadratic in its buffers, plus
    a search of at most `steps` steps.

    SPIR-V gets one array for each type of element. With `explicit_layout`, these may overlap.
    """

    name: ClassVar[str] = "merge-shared-memory"
    summary: ClassVar[str] = "let shared buffers overlap that are never in use together"
    steps: int = option(10_000_000, "how long to search for a layout")
    explicit_layout: bool = option(False, "let SPIR-V variables of different types overlap")

    def run(self, module: Module) -> dict[str, int]:
        # Imported here, so that listing the passes does not load the solver.
        if (shader := shader_of(module)) is not None:
            from samebytes.passes.shared_memory.shaders.rewriting import merge_variables

            arenas = merge_variables(module, shader, self.explicit_layout, self.steps)
        else:
            from samebytes.passes.shared_memory.arena_views import merge_buffers

            arenas = merge_buffers(module, self.steps)
        return {
            "merged buffers": sum(len(each.buffers) for each in arenas),
            "bytes saved": sum(each.saving() for each in arenas),
        }


def analyze_shader(shader: "Shader") -> "list[ComputeEntryPoint]":
    """Its entry points, as the pass sees them."""
    from samebytes.analysis.shared_memory.shader_buffers import entry_points
    from samebytes.passes.shared_memory.shaders.kernel_copy import kernel_copy

    return entry_points(shader, kernel_copy, least_variables=0)
