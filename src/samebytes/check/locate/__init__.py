"""Finding where a difference comes from, with one search to a file.

A `Runner` and a finding go in. The first pass that differs, the guilty places or a smaller input
come out. May import `blame` and what that may.
"""
