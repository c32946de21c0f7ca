module attributes {transform.with_named_sequence} {
  transform.named_sequence @first(%op: !transform.any_op {transform.readonly}) {
    transform.yield
  }
}
