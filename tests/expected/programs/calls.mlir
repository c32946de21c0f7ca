// A helper that is inlined, two copies of one that is not, and carried values that say nothing.
func.func private @scaled(%a: i32, %b: i32) -> i32 {
  %0 = arith.muli %b, %a : i32
  return %0 : i32
}
func.func private @kept(%unused: f32, %a: i32, %b: i32) -> i32 attributes {no_inline} {
  %0 = arith.subi %b, %a : i32
  return %0 : i32
}
func.func private @copy(%unused: f32, %a: i32, %b: i32) -> i32 attributes {no_inline} {
  %0 = arith.subi %b, %a : i32
  return %0 : i32
}
func.func @main(%a: i32, %b: i32, %x: f32, %n: index) -> (i32, i32) {
  %early = func.call @scaled(%a, %b) : (i32, i32) -> i32
  %r:3 = scf.for %i = %n to %n step %n iter_args(%p = %a, %q = %a, %s = %b) -> (i32, i32, i32) {
    %0 = func.call @kept(%x, %p, %s) : (f32, i32, i32) -> i32
    %1 = func.call @copy(%x, %q, %s) : (f32, i32, i32) -> i32
    scf.yield %0, %1, %s : i32, i32, i32
  }
  %sum = arith.addi %r#0, %r#1 : i32
  return %sum, %early : i32, i32
}
