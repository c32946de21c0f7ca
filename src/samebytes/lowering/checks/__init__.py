"""Whether an op is one that its rules understand. No MLIR has verified a file in generic form.

In: a signature, and what a row declares. Out: a reason to refuse the op, or none. It may import
`target`.
"""
