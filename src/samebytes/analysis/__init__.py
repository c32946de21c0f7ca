"""Questions about a program. An analysis answers them, and changes nothing.

In: a module or a unit. Out: an object with the answers, which is made anew after a rewrite. It
imports `spirv`, `ir`, `memory` and `dataflow`.
"""
