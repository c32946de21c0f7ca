"""From words to ops: declarations, instructions, and the structurizer.

In: a binary. Out: a module of the `spv` dialect. It imports `ir` and the files of `spirv`.
"""
