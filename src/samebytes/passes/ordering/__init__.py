"""A canonical order for the values whose place in the input means nothing.

In: units. Out: their symbols, declarations and carried values, in an order that no commutative
operand has a say in, since those are sorted by it. Each is a node of a `ValueGraph`, and a
`Partition` of its nodes tells them apart. It imports `analysis` and `ir`.
"""
