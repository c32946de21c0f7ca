target triple = "amdgcn-amd-amdhsa"
@shared = internal addrspace(3) global i32 poison
define amdgpu_kernel void @f() sanitize_address {
  store i32 1, ptr addrspace(3) @shared
  ret void
}
define amdgpu_kernel void @g() sanitize_address {
  store i32 2, ptr addrspace(3) @shared
  ret void
}
define amdgpu_kernel void @h() sanitize_address {
  store i32 3, ptr addrspace(3) @shared
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 4, !"nosanitize_address", i32 1}
