"""Laying out a kernel's dynamic shared memory.

In: a `TirKernel`. Out: an `Arena`, with an offset for each buffer, from the buffers' `live_ranges`
and the solver in `samebytes.memory`. It imports `read` and `solve`.
"""
