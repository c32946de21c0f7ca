"""Saying what a check found.

Findings and their runs go in, and a `CheckReport` comes out, as text or JSON. Nothing here runs
the command. May import `locate` and what that may.
"""
