"""SPIR-V binaries in and out. docs/spirv.md describes the `spv` dialect.

`decode` makes a module of a binary, and `encode` a binary of a module. The files here are the
grammar, and views of the dialect's ops and types. It imports `ir`.
"""
