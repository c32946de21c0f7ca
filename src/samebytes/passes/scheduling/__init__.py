"""Choosing each term's block and position, so that the normal form is good to compile.

In: a ranked term graph. Out: the ops of each block. `weights` models registers, and `code_motion`
chooses blocks. `pressure` and then `latency` order each block's `dependences`. `checker` proves the
result. Of `passes`, it imports only `terms`. docs/scheduling.md has the reasoning.
"""
