"""Control flow, and the values that it carries.

In: a region or a unit. Out: the graph of its blocks (`cfg`) or of its regions (`region_flow`), and
its `carried_values`, which can be reordered or dropped as one. It imports only the rest of `ir`.
"""
