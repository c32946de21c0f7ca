// out = the transpose of in, through a padded tile. Dispatch 64 x 32 workgroups.
!tile = memref<16x17xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @transpose(%in: memref<512x1024xf32>, %out: memref<1024x512xf32>) kernel
      attributes {known_block_size = array<i32: 16, 16, 1>} {
    %tile = memref.alloc() : !tile
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %across = gpu.block_id x
    %down = gpu.block_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
    %value = memref.load %in[%row, %column] : memref<512x1024xf32>
    memref.store %value, %tile[%y, %x] : !tile
    gpu.barrier
    %turned = memref.load %tile[%x, %y] : !tile
    %out_row = affine.apply affine_map<(block, thread) -> (block * 16 + thread)>(%across, %y)
    %out_column = affine.apply affine_map<(block, thread) -> (block * 16 + thread)>(%down, %x)
    memref.store %turned, %out[%out_row, %out_column] : memref<1024x512xf32>
    gpu.return
  }
}
