"""Finding out whether runs differ, and which causes are to blame.

A `Runner` goes in, and a `Triage` with its findings comes out. May import `runs` and what that may.
"""
