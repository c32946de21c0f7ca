"""How the threads of a workgroup go through a kernel.

In: a module. Out: its kernels, which ops all threads reach together, and what index arithmetic
gives each thread. It imports `ir` and `dataflow`, and knows nothing of shared memory's liveness.
"""
