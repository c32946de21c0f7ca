"""Workgroup variables of SPIR-V.

Liveness is worked out on a sketch of each entry point: a copy with its calls inlined and its
local variables promoted, which is then spelled as an MLIR kernel.
"""
