"""MLIR text in and out: the generic form by ourselves, everything else through real MLIR.

In: text, bytecode or a log of passes. Out: a verified module, and back. It imports `spirv` and
`ir`.
"""
