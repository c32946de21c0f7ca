"""Describing a kernel to `samebytes.races`.

In: a `TirKernel` whose buffers have their offsets. Out: a `Kernel` of `steps`, whose terms are made
of `variables`, and which have their `source_lines`. It checks our layout and our barriers, and so
imports only `read`.
"""
