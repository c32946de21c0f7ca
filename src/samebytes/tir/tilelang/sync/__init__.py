"""Adding the barriers and waits that a kernel lacks.

In: a function after TileLang's `ThreadSync`. Out: that function, with `barriers` between the
accesses that `hazards` finds unordered, and with waits for asynchronous copies that have none. It
imports `read` and `solve`.
"""
