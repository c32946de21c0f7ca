// The softmax of each row. Dispatch one workgroup for each. %peaks and %sums share their bytes.
!rows = memref<256x1024xf32>
!partial = memref<32xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @softmax(%in: !rows, %out: !rows) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    %peaks = memref.alloc() : !partial
    %sums = memref.alloc() : !partial
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %c1024 = arith.constant 1024 : index
    %zero = arith.constant 0.0 : f32
    %t = gpu.thread_id x
    %row = gpu.block_id x

    %first = memref.load %in[%row, %t] : !rows
    %own_peak = scf.for %i = %t to %c1024 step %c32 iter_args(%most = %first) -> f32 {
      %value = memref.load %in[%row, %i] : !rows
      %next = arith.maxnumf %most, %value : f32
      scf.yield %next : f32
    }
    memref.store %own_peak, %peaks[%t] : !partial
    gpu.barrier
    %peak = scf.for %i = %c0 to %c32 step %c1 iter_args(%most = %own_peak) -> f32 {
      %value = memref.load %peaks[%i] : !partial
      %next = arith.maxnumf %most, %value : f32
      scf.yield %next : f32
    }
    gpu.barrier

    %own_sum = scf.for %i = %t to %c1024 step %c32 iter_args(%so_far = %zero) -> f32 {
      %value = memref.load %in[%row, %i] : !rows
      %shifted = arith.subf %value, %peak : f32
      %weight = math.exp %shifted : f32
      %next = arith.addf %so_far, %weight : f32
      scf.yield %next : f32
    }
    memref.store %own_sum, %sums[%t] : !partial
    gpu.barrier
    %sum = scf.for %i = %c0 to %c32 step %c1 iter_args(%so_far = %zero) -> f32 {
      %value = memref.load %sums[%i] : !partial
      %next = arith.addf %so_far, %value : f32
      scf.yield %next : f32
    }

    scf.for %i = %t to %c1024 step %c32 {
      %value = memref.load %in[%row, %i] : !rows
      %shifted = arith.subf %value, %peak : f32
      %weight = math.exp %shifted : f32
      %share = arith.divf %weight, %sum : f32
      memref.store %share, %out[%row, %i] : !rows
    }
    gpu.return
  }
}
