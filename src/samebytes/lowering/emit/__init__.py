"""What rules build with: indices, views, accesses, formulas, branches and the `sanitizer`.

In: a builder and values. Out: new ops. What only a whole shader can give is asked for by one of the
`requests`. It has no rule, and may import `target`.
"""
