"""From ops back to words, blocks, merge instructions and phis.

In: a module of the `spv` dialect. Out: a binary. It imports `ir` and the files of `spirv`.
"""
