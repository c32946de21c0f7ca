"""After the rules: the shader around the kernels.

In: a function of `spv` ops and requests for each kernel. Out: one `spv.module`, with its variables,
capabilities and interfaces. It knows no rule, and may import `survey`, `emit` and `target`.
"""
