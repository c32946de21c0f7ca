"""Finding which of a kernel's shared buffers may share bytes, and rewriting them as one arena.

docs/memory.md states the rules. Sets of buffers are integers, with one bit for each.
"""
