"""The rewrites that only SPIR-V needs, and so the ones that name its ops.

In: a shader whose functions are spelled as MLIR's. Out: that shader, with local variables as values
and one spelling for its entry points. It imports `ir` and `spirv`.
"""
