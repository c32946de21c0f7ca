"""The term graph that `sort-commutative`, `cse` and `normalize` share.

`graph` builds it, `numbering` merges and ranks its terms, and `placement` turns it back into
blocks. docs/normal-form.md has the reasoning.
"""
