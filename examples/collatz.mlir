// A compute shader as text. Each thread counts the steps of the Collatz sequence of its number.
"builtin.module"() ({
  "spv.module"() <{version = "1.3"}> ({
    "spv.Capability"() <{literals = ["Shader"]}> : () -> ()
    "spv.MemoryModel"() <{literals = ["Logical", "GLSL450"]}> : () -> ()
    "spv.define"() <{id = !spv.Struct<distinct[0]>, members = [{Offset = 0}], type = !spv.Struct<!spv.RuntimeArray<i32, {ArrayStride = 4}>, {Block}>}> : () -> ()
    %0 = "spv.Variable"() <{literals = ["StorageBuffer"]}> {Binding = 0, DescriptorSet = 0} : () -> !spv.Pointer<StorageBuffer, !spv.Struct<distinct[0]>>
    %1 = "spv.Variable"() <{literals = ["Input"]}> {BuiltIn = "GlobalInvocationId"} : () -> !spv.Pointer<Input, vector<3xi32>>
    %2 = "spv.Constant"() <{value = 64}> : () -> i32
    %3 = "spv.Constant"() <{value = 1}> : () -> i32
    %4 = "spv.ConstantComposite"(%2, %3, %3) {BuiltIn = "WorkgroupSize"} : (i32, i32, i32) -> vector<3xi32>
    %5 = "spv.Constant"() <{value = 0}> : () -> i32
    %6 = "spv.Constant"() <{value = 0}> : () -> si32
    %7 = "spv.Constant"() <{value = 2}> : () -> i32
    %8 = "spv.Constant"() <{value = 3}> : () -> i32
    %9 = "spv.Constant"() <{value = 1}> : () -> si32
    "spv.Function"() <{literals = ["None"], result = none, sym_name = "function0", type = !spv.Function<none>}> ({
      %10 = "spv.AccessChain"(%1, %5) : (!spv.Pointer<Input, vector<3xi32>>, i32) -> !spv.Pointer<Input, i32>
      %11 = "spv.Load"(%10) : (!spv.Pointer<Input, i32>) -> i32
      %12 = "spv.AccessChain"(%0, %6, %11) : (!spv.Pointer<StorageBuffer, !spv.Struct<distinct[0]>>, si32, i32) -> !spv.Pointer<StorageBuffer, i32>
      %13 = "spv.Load"(%12) : (!spv.Pointer<StorageBuffer, i32>) -> i32
      %14 = "spv.loop"(%5, %13) <{literals = ["None"]}> ({
      ^bb0(%arg0: i32, %arg1: i32):
        %15 = "spv.UGreaterThan"(%arg1, %3) : (i32, i32) -> i1
        "spv.break_if"(%15, %arg0) <{negated}> : (i1, i32) -> ()
        %16 = "spv.BitwiseAnd"(%arg1, %3) : (i32, i32) -> i32
        %17 = "spv.IEqual"(%16, %5) : (i32, i32) -> i1
        %18 = "spv.selection"(%17) <{literals = ["None"]}> ({
          %19 = "spv.UDiv"(%arg1, %7) : (i32, i32) -> i32
          "spv.yield"(%19) : (i32) -> ()
        }, {
          %20 = "spv.IMul"(%arg1, %8) : (i32, i32) -> i32
          %21 = "spv.IAdd"(%20, %3) : (i32, i32) -> i32
          "spv.yield"(%21) : (i32) -> ()
        }) : (i1) -> i32
        %22 = "spv.IAdd"(%arg0, %9) : (i32, si32) -> i32
        "spv.continue"(%22, %18) : (i32, i32) -> ()
      }, {
      ^bb0(%arg2: i32, %arg3: i32):
        "spv.repeat"(%arg2, %arg3) : (i32, i32) -> ()
      }) : (i32, i32) -> i32
      "spv.Store"(%12, %14) : (!spv.Pointer<StorageBuffer, i32>, i32) -> ()
      "spv.Return"() : () -> ()
    }) : () -> ()
    %23 = "spv.reference"() <{function = @function0}> : () -> !spv.id
    "spv.EntryPoint"(%23, %1) <{literals = ["GLCompute", "main"]}> : (!spv.id, !spv.Pointer<Input, vector<3xi32>>) -> ()
    "spv.ExecutionMode"(%23) <{literals = ["LocalSize", 64, 1, 1]}> : (!spv.id) -> ()
  }) : () -> ()
}) : () -> ()
