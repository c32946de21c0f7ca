"""What no rule can see from its one op.

In: a prepared module. Out: the `Context` that rules ask about their kernel, its callees and where
its threads run together. It changes nothing, and may import `emit`, `checks` and `target`.
"""
