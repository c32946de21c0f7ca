"""MLIR text in and out: the generic form by ourselves, everything else through real MLIR."""
