// Where shardings are inferred, copies of a function merge, and tensors stay as they are written.
!row = tensor<8xf32>
"builtin.module"() ({
  "func.func"() <{function_type = (!row) -> !row, sym_name = "one", sym_visibility = "private"}> ({
  ^bb0(%a: !row):
    %0 = "stablehlo.sine"(%a) : (!row) -> !row
    "func.return"(%0) : (!row) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (!row) -> !row, sym_name = "two", sym_visibility = "private"}> ({
  ^bb0(%a: !row):
    %0 = "stablehlo.sine"(%a) : (!row) -> !row
    "func.return"(%0) : (!row) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (!row) -> !row, sym_name = "main"}> ({
  ^bb0(%a: !row):
    %0 = "func.call"(%a) <{callee = @one}> : (!row) -> !row
    %1 = "func.call"(%a) <{callee = @two}> : (!row) -> !row
    %2 = "stablehlo.add"(%1, %0) : (!row, !row) -> !row
    "func.return"(%2) : (!row) -> ()
  }) : () -> ()
}) {mhlo.num_partitions = 4 : i32} : () -> ()
