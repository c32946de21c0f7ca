"""One file per pass, and the pipeline.

In: a module. Out: the same, changed in place, and counts of what was done. The packages here hold
what passes are made of. They import `analysis`, `spirv`, `ir` and `memory`.
"""
