"""What `check` needs of the operating system: processes, signals, trees of files, other tools.

Nothing here knows of runs or causes, and it imports nothing else of `check`.
"""
