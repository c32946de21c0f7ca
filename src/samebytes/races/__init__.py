"""Proving that the threads of a block neither race nor hang, or showing how they do.

In: a `Kernel` of `kernels`, which a plug-in describes and which knows no IR. Out: `findings`, from
`verdicts.examine`. `induction` runs the `block` for all arguments at once, and `witnesses` turns
what it suspects into arguments for a plain run. `suite` gathers the findings of a whole command.
"""
