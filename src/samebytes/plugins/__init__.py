"""What the plug-ins for other compilers share.

Patches that can be undone, the releases that each works with, a journal of hits and misses, and the
way into the Python processes of a command. It imports `program`. Only `stand_in_gpu` imports a
framework, and only within such a process.
"""
