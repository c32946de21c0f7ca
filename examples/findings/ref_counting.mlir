func.func private @make() -> !async.token
func.func @f(%a: i1, %b: i1, %c: i1) {
  %token = call @make() : () -> !async.token
  cf.cond_br %a, ^second, ^done
^second:
  cf.cond_br %b, ^third, ^done
^third:
  cf.cond_br %c, ^wait, ^done
^wait:
  async.runtime.await %token : !async.token
  cf.br ^done
^done:
  return
}
