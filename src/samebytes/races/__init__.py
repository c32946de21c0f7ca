"""Proving that the threads of a block neither race nor hang, or showing how they do.

In: a `Kernel` of `kernels`, which a plug-in describes and which knows no IR. Out: `findings`, which
`suite` gathers for a whole command.

Shared memory is small, and its threads may each go their own way. For that, `verdicts.examine` has
`induction` run the `block` for all arguments at once, and `witnesses` turns what it suspects into
arguments for a plain run. Global memory has no end, and is for `tiles`.
"""
