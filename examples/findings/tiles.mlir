func.func @f(%a: vector<[4]x[4]xf32>, %b: vector<[4]x[4]xf32>, %c: vector<[4]x[4]xf32>, %i: index) -> (vector<[4]xf32>, vector<[4]xf32>, vector<[4]xf32>) {
  %x = arm_sme.extract_tile_slice %a[%i] : vector<[4]xf32> from vector<[4]x[4]xf32>
  %y = arm_sme.extract_tile_slice %b[%i] : vector<[4]xf32> from vector<[4]x[4]xf32>
  %z = arm_sme.extract_tile_slice %c[%i] : vector<[4]xf32> from vector<[4]x[4]xf32>
  return %x, %y, %z : vector<[4]xf32>, vector<[4]xf32>, vector<[4]xf32>
}
