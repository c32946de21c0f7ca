"""Reading a kernel.

In: a TIR function of any supported release. Out: a `TirKernel`, which is a tree of `statements`
with the `accesses` of each, whose addresses are `expressions` that NumPy computes for all threads
at once. It imports nothing else of the plug-in.
"""
