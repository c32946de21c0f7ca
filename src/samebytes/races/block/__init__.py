"""Running one block, with NumPy standing in for its threads.

In: a `Program`, which is the part of a kernel that bears on its faults, and a `State`. Out: a later
state, and `Suspicion`s. Only what steers the threads and their addresses is computed. It imports
the kernel's description, terms and footprints, and nothing of z3.
"""
