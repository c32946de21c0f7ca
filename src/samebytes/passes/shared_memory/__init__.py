"""The rewrites of `merge-shared-memory`. docs/memory.md states the rules.

In: a kernel and the offset of each buffer. Out: the kernel with one arena. It imports
`analysis.shared_memory`, and names the ops that it makes.
"""
