"""Before any rule: finding the kernels, and the hosts that launch them.

In: a normalised module. Out: the same, with a function of one block for each kernel. It may import
`emit`, `checks` and `target`.
"""
