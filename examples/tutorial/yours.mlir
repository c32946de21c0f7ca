func.func @area(%w: i32, %h: i32) -> i32 {
  %unused = arith.addi %w, %h : i32
  %product = arith.muli %h, %w : i32
  return %product : i32
}
