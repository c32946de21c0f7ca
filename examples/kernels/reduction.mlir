// The sum of each row. Dispatch one workgroup for each.
!partial = memref<64xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @reduction(%in: memref<512x1024xf32>, %sums: memref<512xf32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %partial = memref.alloc() : !partial
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c6 = arith.constant 6 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %c1024 = arith.constant 1024 : index
    %zero = arith.constant 0.0 : f32
    %t = gpu.thread_id x
    %row = gpu.block_id x
    %own = scf.for %i = %t to %c1024 step %c64 iter_args(%sum = %zero) -> f32 {
      %value = memref.load %in[%row, %i] : memref<512x1024xf32>
      %next = arith.addf %sum, %value : f32
      scf.yield %next : f32
    }
    memref.store %own, %partial[%t] : !partial
    gpu.barrier
    scf.for %level = %c0 to %c6 step %c1 {
      %half = arith.shrui %c32, %level : index
      %is_active = arith.cmpi ult, %t, %half : index
      scf.if %is_active {
        %other = arith.addi %t, %half : index
        %low = memref.load %partial[%t] : !partial
        %high = memref.load %partial[%other] : !partial
        %both = arith.addf %low, %high : f32
        memref.store %both, %partial[%t] : !partial
      }
      gpu.barrier
    }
    %is_first = arith.cmpi eq, %t, %c0 : index
    scf.if %is_first {
      %total = memref.load %partial[%c0] : !partial
      memref.store %total, %sums[%row] : memref<512xf32>
    }
    gpu.return
  }
}
