module attributes {transform.with_named_sequence} {
  transform.named_sequence @second(%op: !transform.any_op {transform.readonly}) {
    transform.yield
  }
}
