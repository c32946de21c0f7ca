"""Lower a function whose shapes are computed from one size."""

import tvm
from tvm import relax

n = tvm.tirx.Var("n", "int64")
x = relax.Var("x", relax.TensorType([n], "float32"))
builder = relax.BlockBuilder()
with builder.function("main", [x], attrs={"relax.force_pure": True}):
    builder.emit_func_output(relax.ShapeExpr([n + 1, n * 2, n * 3, n * n]))
print(relax.transform.VMShapeLower()(builder.get()).script())
