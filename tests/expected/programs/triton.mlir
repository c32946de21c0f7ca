// Loads that merge and that do not, a base with offsets, and an assumption under a guard.
!pointers = tensor<64x!tt.ptr<f32>>
"tt.func"() <{function_type = (!tt.ptr<f32>, i32, i1) -> (), sym_name = "kernel"}> ({
^bb0(%base: !tt.ptr<f32>, %n: i32, %c: i1):
  %zero = "arith.constant"() <{value = 0 : i32}> : () -> i32
  %range = "tt.make_range"() <{end = 64 : i32, start = 0 : i32}> : () -> tensor<64xi32>
  %start = "tt.splat"(%n) : (i32) -> tensor<64xi32>
  %offsets = "arith.addi"(%range, %start) : (tensor<64xi32>, tensor<64xi32>) -> tensor<64xi32>
  %bases = "tt.splat"(%base) : (!tt.ptr<f32>) -> !pointers
  %at = "tt.addptr"(%bases, %offsets) : (!pointers, tensor<64xi32>) -> !pointers
  %x = "tt.load"(%at) <{isVolatile = false}> : (!pointers) -> tensor<64xf32>
  %y = "tt.load"(%at) : (!pointers) -> tensor<64xf32>
  %sum = "arith.addf"(%y, %x) : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
  %positive = "arith.cmpi"(%zero, %n) <{predicate = 2 : i64}> : (i32, i32) -> i1
  "scf.if"(%positive) ({
    %assumed = "arith.cmpi"(%n, %zero) <{predicate = 4 : i64}> : (i32, i32) -> i1
    "llvm.intr.assume"(%assumed) : (i1) -> ()
    %z = "tt.load"(%at) <{cache = 7 : i32}> : (!pointers) -> tensor<64xf32>
    %product = "arith.mulf"(%z, %sum) : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
    "tt.store"(%at, %product) : (!pointers, tensor<64xf32>) -> ()
    "scf.yield"() : () -> ()
  }, {
  }) : (i1) -> ()
  "tt.return"() : () -> ()
}) : () -> ()
