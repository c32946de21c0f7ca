"""What `samebytes diff` shows: two normal forms, aligned by structure.

In: two modules. Out: their unified diff. It imports `analysis`, `mlir` and `ir`.
"""
