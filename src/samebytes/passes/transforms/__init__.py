"""Rewrites of the IR that passes are made of.

In: a module or a unit. Out: the same, changed in place. They learn about ops from facts, and name
none. They import the other packages of `passes`.
"""
