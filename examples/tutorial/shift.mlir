// Shift each row of 64 numbers left, square it, shift it again, and store the first %n numbers.
gpu.module @kernels {
  gpu.func @shift(%data: memref<?xf32>, %n: index)
      workgroup(%first: memref<64xf32, 3>, %second: memref<64xf32, 3>)
      kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %one = arith.constant 1 : index
    %width = arith.constant 64 : index
    %thread = gpu.thread_id x
    %row = gpu.block_id x
    %start = arith.muli %row, %width : index
    %i = arith.addi %start, %thread : index
    %after = arith.addi %thread, %one : index
    %next = arith.remsi %after, %width : index
    %x = memref.load %data[%i] : memref<?xf32>
    memref.store %x, %first[%thread] : memref<64xf32, 3>
    gpu.barrier
    %y = memref.load %first[%next] : memref<64xf32, 3>
    %square = arith.mulf %y, %y : f32
    gpu.barrier
    memref.store %square, %second[%thread] : memref<64xf32, 3>
    gpu.barrier
    %start_again = arith.muli %width, %row : index
    %i_again = arith.addi %thread, %start_again : index
    %is_wanted = arith.cmpi ult, %i_again, %n : index
    scf.if %is_wanted {
      %z = memref.load %second[%next] : memref<64xf32, 3>
      memref.store %z, %data[%i_again] : memref<?xf32>
    }
    gpu.return
  }
}
