"""Laying out buffers in one arena. Knows no IR.

In: a `Problem`, of buffers and when they are live. Out: a `Layout`, which `validator` checks. It
imports `dataflow`.
"""

from samebytes.memory.problem import Buffer, Layout, Problem
from samebytes.memory.solver import solve

__all__ = ["Buffer", "Layout", "Problem", "solve"]
