"""One arena for a kernel's shared buffers."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.core import Module
from samebytes.passes.base import Pass


@dataclass(frozen=True)
class MergeSharedMemory(Pass):
    """Pack a kernel's shared buffers into one arena, unless that saves nothing.

    Two buffers share bytes only where a barrier that all threads reach separates them on every
    path. No barrier is added. Ties go by the structure of the conflicts and then to the buffer
    declared first, never to a name. Near linear in the kernel and quadratic in its buffers, plus
    a search of at most `steps` steps.
    """

    name: ClassVar[str] = "merge-shared-memory"
    summary: ClassVar[str] = "make each kernel's shared buffers views of one smaller arena"
    steps: int = 10_000_000
    explicit_layout: bool = False

    def run(self, module: Module) -> dict[str, int]:
        # Imported here, so that listing the passes does not load the solver.
        from samebytes.passes.shared_memory.arena import plan_arena, replace_with_views
        from samebytes.passes.shared_memory.kernels import kernels
        from samebytes.passes.shared_memory.liveness import Liveness

        counts = {"merged buffers": 0, "bytes saved": 0}
        for kernel in kernels(module):
            if len(kernel.buffers) > 1:
                liveness = Liveness(kernel)
                arena = plan_arena(kernel, liveness, self.steps)
                if arena.saving() > 0:
                    replace_with_views(kernel, liveness, arena, module.signatures)
                    counts["merged buffers"] += len(arena.members)
                    counts["bytes saved"] += arena.saving()
        return counts
