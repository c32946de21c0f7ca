// y = a * x + y, one element per thread. The index is computed twice, in two spellings.
gpu.module @kernels {
  gpu.func @saxpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>, %n: index) kernel {
    %block = gpu.block_id x
    %width = gpu.block_dim x
    %thread = gpu.thread_id x
    %start = arith.muli %block, %width : index
    %i = arith.addi %start, %thread : index
    %inside = arith.cmpi ugt, %n, %i : index
    scf.if %inside {
      %xi = memref.load %x[%i] : memref<?xf32>
      %yi = memref.load %y[%i] : memref<?xf32>
      %scaled = arith.mulf %a, %xi : f32
      %sum = arith.addf %yi, %scaled : f32
      %start_again = arith.muli %width, %block : index
      %i_again = arith.addi %thread, %start_again : index
      memref.store %sum, %y[%i_again] : memref<?xf32>
    }
    gpu.return
  }
}
