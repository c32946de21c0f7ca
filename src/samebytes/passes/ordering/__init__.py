"""A canonical order for the values whose place in the input means nothing.

Block arguments and pinned results are ranked by position, and ranks order commutative operands. So
symbols, declarations and carried values must first be put in an order that no such operand has a
say in. Each is a node of a `ValueGraph`, and a `Partition` of its nodes tells them apart.
"""
