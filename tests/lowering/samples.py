"""A kernel for each family of rules that the examples do not reach."""

from tests.support.lowering import kernel

ROW = "memref<64xf32>"

TRADING = """%t = gpu.thread_id x  %v = memref.load %m[%t] : memref<64xf32>
    %one = arith.constant 1 : i32  %width = arith.constant 8 : i32
    %a, %p = gpu.shuffle down %v, %one, %width : f32  %b, %q = gpu.rotate %a, 3, 4 : f32
    %c = gpu.subgroup_reduce maxnumf %b cluster(size = 2, stride = 2) : (f32) -> f32
    %d = gpu.all_reduce add %c {} : (f32) -> f32  %e = arith.select %p, %d, %b : f32
    memref.store %e, %m[%t] : memref<64xf32>"""

NARROW = """%t = gpu.thread_id x  %v = memref.load %m[%t] : memref<8xbf16>
    %w = arith.mulf %v, %s : bf16  memref.store %w, %m[%t] : memref<8xbf16>
    %p = arith.cmpf olt, %w, %v : bf16  memref.store %p, %flags[%t] : memref<8xi1>
    cf.assert %p, "it grew"  gpu.printf "%d %f" , %t, %w : index, bf16"""

BRANCHING = """%z = index.constant 0  %one = index.constant 1
    %g = memref.get_global @g : memref<64xf32>  cf.br ^head(%z, %m, %g : index, !m, !m)
    ^head(%i: index, %from: !m, %to: !m): %more = index.cmp ult(%i, %n)
    cf.cond_br %more, ^body, ^end
    ^body: %v = memref.load %from[%i] : !m  memref.store %v, %to[%z] : !m
    %next = index.add %i, %one  cf.br ^head(%next, %to, %from : index, !m, !m)
    ^end:""".replace("!m", ROW)

LAUNCH = """func.func @scale(%unused: f64, %a: memref<?xf32>, %factor: f32) {
  %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index  %n = memref.dim %a, %c0 : memref<?xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1)
      workgroup(%tile: memref<4xf32, 3>) {
    %i = affine.apply affine_map<(b, t) -> (b * 4 + t)>(%bx, %tx)
    %j = affine.apply affine_map<(t)[s] -> (s - 1 - t)>(%tx)[%sx]
    %scaled = arith.mulf %factor, %factor : f32  memref.store %scaled, %tile[%tx] : memref<4xf32, 3>
    gpu.barrier  %in = arith.cmpi ult, %i, %n : index
    scf.if %in {
      %f = memref.load %tile[%j] : memref<4xf32, 3>  %v = memref.load %a[%i] : memref<?xf32>
      %w = arith.mulf %v, %f : f32  memref.store %w, %a[%i] : memref<?xf32>
    }
    gpu.terminator
  }
  return
}"""


def matrix_product(size, a="f16", c="f32", after="", transpose=""):
    """`after` may make %e of the sum %d and the accumulator %c."""
    types = [
        f'!gpu.mma_matrix<{size}x{size}x{t}, "{n}Op">'
        for t, n in zip((a, a, c), "ABC", strict=True)
    ]
    factor, total = f"memref<{size}x{2 * size}x{a.lstrip('su')}>", f"memref<{size}x{size}x{c}>"
    body = f"""%z = index.constant 0  %n = index.constant {size}  %end = index.constant {2 * size}
        %c = gpu.subgroup_mma_load_matrix %m[%z, %z] {{leadDimension = {size} : index}}
          : {total} -> !C
        %d = scf.for %i = %z to %end step %n iter_args(%sum = %c) -> !C {{
          %x = gpu.subgroup_mma_load_matrix %a[%z, %i] {{!lead}} : {factor} -> {types[0]}
          %y = gpu.subgroup_mma_load_matrix %b[%z, %i] {{!lead {transpose}}}
            : {factor} -> {types[1]}
          %r = gpu.subgroup_mma_compute %x, %y, %sum : {types[0]}, {types[1]} -> !C
          scf.yield %r : !C }}
        {after}
        gpu.subgroup_mma_store_matrix %{"e" if after else "d"}, %m[%z, %z]
          {{leadDimension = {size} : index}} : !C, {total}"""
    body = body.replace("!C", types[2]).replace("!lead", f"leadDimension = {2 * size} : index")
    return kernel(f"%a: {factor}, %b: {factor}, %m: {total}", body, size=size)


def newer_kernels():
    return [
        kernel(f"%m: {ROW}", TRADING, size=64),
        kernel("%m: memref<8xbf16>, %flags: memref<8xi1>, %s: bf16", NARROW, size=8),
        kernel(f"%m: {ROW}, %n: index", BRANCHING, f"memref.global @g : {ROW} = dense<2.0>"),
        matrix_product(8, after="%e = gpu.subgroup_mma_elementwise maxf %d, %c : (!C, !C) -> !C"),
        LAUNCH,
    ]
