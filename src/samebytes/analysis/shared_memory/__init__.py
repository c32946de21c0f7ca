"""Which shared buffers of a kernel may share bytes. docs/memory.md states the rules.

In: an MLIR kernel (`kernel_buffers`) or a shader's entry point (`shader_buffers`). Out: a list of
`memory.sharing.LiveBuffer`, with each buffer's size and the phases in which it is live. It imports
`analysis.simt`, and nothing else in `analysis` imports it.
"""
