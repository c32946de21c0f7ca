"""Keeping the user's files safe, and each run's start the same.

In go a command and its runs' system calls. Out come the files to compare, and notes. A runner sees
only a `Workspace`. Its observers decide what is a run's to take back, and only `undo` takes it
back. May import `command` and `system`.
"""
