"""Merging the Workgroup variables of SPIR-V.

In: a shader. Out: a copy of each entry point to analyse, and then the shader with its variables
merged. It imports `analysis`, `spirv` and the transforms that simplify the copy.
"""
