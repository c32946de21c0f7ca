func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %sa = shape.shape_of %a : tensor<?xf32> -> tensor<1xindex>
  %sb = shape.shape_of %b : tensor<?xf32> -> tensor<1xindex>
  %x = math.absf %a : tensor<?xf32>
  %y = math.absf %b : tensor<?xf32>
  %wx = shape.with_shape %x, %sa : tensor<?xf32>, tensor<1xindex>
  %wy = shape.with_shape %y, %sb : tensor<?xf32>, tensor<1xindex>
  %vx = shape.value_of %wx : tensor<?xf32>
  %vy = shape.value_of %wy : tensor<?xf32>
  return %vx, %vy : tensor<?xf32>, tensor<?xf32>
}
