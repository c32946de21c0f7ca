"""Reading a kernel's TTGIR, to describe it to `samebytes.races.tiles`.

In: a `Ttgir` of `function`, and perhaps a `Launch`. Out: a `TileKernel`, from `steps.described`.
Triton itself is asked for its `layouts`, and for the waits that its `lowering` adds.
"""
