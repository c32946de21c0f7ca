"""Laying out buffers in one arena. Knows no IR."""

from samebytes.memory.problem import Buffer, Layout, Problem
from samebytes.memory.solver import solve

__all__ = ["Buffer", "Layout", "Problem", "solve"]
