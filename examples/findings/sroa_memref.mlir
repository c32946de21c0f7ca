func.func @f(%x: f32) {
  %m = memref.alloca() : memref<10xf32>
  %c0 = arith.constant 0 : index
  memref.store %x, %m[%c0] : memref<10xf32>
  %c1 = arith.constant 1 : index
  memref.store %x, %m[%c1] : memref<10xf32>
  %c2 = arith.constant 2 : index
  memref.store %x, %m[%c2] : memref<10xf32>
  %c3 = arith.constant 3 : index
  memref.store %x, %m[%c3] : memref<10xf32>
  %c4 = arith.constant 4 : index
  memref.store %x, %m[%c4] : memref<10xf32>
  %c5 = arith.constant 5 : index
  memref.store %x, %m[%c5] : memref<10xf32>
  %c6 = arith.constant 6 : index
  memref.store %x, %m[%c6] : memref<10xf32>
  %c7 = arith.constant 7 : index
  memref.store %x, %m[%c7] : memref<10xf32>
  %c8 = arith.constant 8 : index
  memref.store %x, %m[%c8] : memref<10xf32>
  %c9 = arith.constant 9 : index
  memref.store %x, %m[%c9] : memref<10xf32>
  return
}
