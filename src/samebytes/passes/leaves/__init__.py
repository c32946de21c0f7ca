"""A canonical order for the leaves whose place in the input means nothing.

Leaves are ranked by position, and ranks order commutative operands. So declarations and carried
values must first be put in an order that no commutative operand has a say in.
"""
