"""The term graph that `sort-commutative`, `cse` and `normalize` share.

In: a unit. `graph` builds its terms, and `numbering` merges and ranks them. Out: the unit, written
back `in_place` or by a new `placement`. It imports `analysis` and `ir`. docs/normal-form.md has the
reasoning.
"""
