// out = softmax(q * transpose(k) / 4) * v, with a running maximum. Dispatch 1 x 16 workgroups.
// Each trip rewrites %k_tile and %v_tile whole, and is done with one before it needs the other.
// So they share their bytes, and four tiles take the room of three.
!sequence = memref<256x16xf32>
!tile = memref<16x16xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @attention(%q: !sequence, %k: !sequence, %v: !sequence, %out: !sequence) kernel
      attributes {known_block_size = array<i32: 16, 16, 1>} {
    %q_tile = memref.alloc() : !tile
    %k_tile = memref.alloc() : !tile
    %v_tile = memref.alloc() : !tile
    %scores = memref.alloc() : !tile
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %c256 = arith.constant 256 : index
    %zero = arith.constant 0.0 : f32
    %scale = arith.constant 0.25 : f32
    %lowest = arith.constant -3.0e38 : f32
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %row = gpu.global_id y
    %query = memref.load %q[%row, %x] : !sequence
    %scaled = arith.mulf %query, %scale : f32
    memref.store %scaled, %q_tile[%y, %x] : !tile

    %all:3 = scf.for %start = %c0 to %c256 step %c16
        iter_args(%old_peak = %lowest, %old_sum = %zero, %old_mix = %zero) -> (f32, f32, f32) {
      %position = arith.addi %start, %y : index
      %key = memref.load %k[%position, %x] : !sequence
      memref.store %key, %k_tile[%y, %x] : !tile
      gpu.barrier
      %score = scf.for %i = %c0 to %c16 step %c1 iter_args(%dot = %zero) -> f32 {
        %left = memref.load %q_tile[%y, %i] : !tile
        %right = memref.load %k_tile[%x, %i] : !tile
        %next = math.fma %left, %right, %dot : f32
        scf.yield %next : f32
      }
      memref.store %score, %scores[%y, %x] : !tile
      gpu.barrier

      %value = memref.load %v[%position, %x] : !sequence
      memref.store %value, %v_tile[%y, %x] : !tile
      %peak = scf.for %i = %c0 to %c16 step %c1 iter_args(%most = %old_peak) -> f32 {
        %each = memref.load %scores[%y, %i] : !tile
        %next = arith.maxnumf %most, %each : f32
        scf.yield %next : f32
      }
      %drop = arith.subf %old_peak, %peak : f32
      %fade = math.exp %drop : f32
      %faded_sum = arith.mulf %old_sum, %fade : f32
      %faded_mix = arith.mulf %old_mix, %fade : f32
      gpu.barrier
      %new:2 = scf.for %i = %c0 to %c16 step %c1
          iter_args(%sum = %faded_sum, %mix = %faded_mix) -> (f32, f32) {
        %each = memref.load %scores[%y, %i] : !tile
        %shifted = arith.subf %each, %peak : f32
        %weight = math.exp %shifted : f32
        %part = memref.load %v_tile[%i, %x] : !tile
        %next_sum = arith.addf %sum, %weight : f32
        %next_mix = math.fma %weight, %part, %mix : f32
        scf.yield %next_sum, %next_mix : f32, f32
      }
      gpu.barrier
      scf.yield %peak, %new#0, %new#1 : f32, f32, f32
    }
    %result = arith.divf %all#2, %all#1 : f32
    memref.store %result, %out[%row, %x] : !sequence
    gpu.return
  }
}
