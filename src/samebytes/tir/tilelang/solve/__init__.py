"""Questions about a kernel that has been read.

In: a statement or a condition. Out: what its expressions mean in each trip (`contexts`), whether
`conditions` can hold together, and how long an asynchronous access lasts. It imports `read`.
"""
