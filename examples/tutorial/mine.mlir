func.func @area(%width: i32, %height: i32) -> i32 {
  %area = arith.muli %width, %height : i32
  return %area : i32
}
