"""Finding races on shared memory by running a block, with no GPU.

This is the checker of our layout and our barriers. With them it shares only the reading of a
kernel: its statements, the value of an expression, and the bytes that an instruction touches.
"""

from samebytes.tir.tilelang.races.findings import Doubt, Findings, Race
from samebytes.tir.tilelang.races.search import find_races

__all__ = ["Doubt", "Findings", "Race", "find_races"]
