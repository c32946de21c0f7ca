target triple = "amdgcn-amd-amdhsa"
@rows = external addrspace(3) global [0 x i32]
@columns = external addrspace(3) global [0 x i32]
define void @helper() {
  store i32 1, ptr addrspace(3) @rows
  store i32 2, ptr addrspace(3) @columns
  ret void
}
define amdgpu_kernel void @kernel() {
  call void @helper()
  ret void
}
