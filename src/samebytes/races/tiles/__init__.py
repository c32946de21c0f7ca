"""Races in global memory, where all threads go one way and each access is of a whole tile.

In: a `TileKernel` of `description`. Out: findings, from `verdicts`. Each two accesses to a buffer
make a few `pairs`. z3 is asked whether their `addresses` can meet with nothing `between` them. If
so, `witnesses` chooses values, and only what `replay` then sees happen is a fault.
"""
