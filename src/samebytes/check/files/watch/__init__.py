"""Seeing changes to files: the command's through seccomp, and everybody's through inotify.

In goes a process, and out come calls of an `Observer`. May import `system`.
"""
