"""Finding races on shared memory by running a block, with no GPU.

In: a `TirKernel`. Out: `Findings`, which are races with their witnesses, and doubts. It checks our
layout and our barriers, and so imports only `read`: a kernel's statements, the value of an
expression, and the bytes that an instruction touches.
"""

from samebytes.tir.tilelang.races.findings import Doubt, Findings, Race
from samebytes.tir.tilelang.races.search import find_races

__all__ = ["Doubt", "Findings", "Race", "find_races"]
