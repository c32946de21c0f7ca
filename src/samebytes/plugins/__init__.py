"""What the plug-ins for other compilers share.

Patches that can be undone, the releases that each works with, and a journal of hits and misses. It
imports `program`, and no compiler.
"""
