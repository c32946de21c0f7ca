"""A row for each op that is lowered, in a file for its dialect. `rows` says what a row is.

In: one op that has passed its row's checks. Out: `spv` ops, simpler ops that have rows, or requests
to `assemble`. It may import `survey`, `emit`, `checks` and `target`.
"""
