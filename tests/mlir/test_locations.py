"""A fault has its place in the user's file, whether or not the reader keeps locations."""

import pytest

from samebytes import InputError, Reader, compile_shader, plan
from samebytes.mlir.bridge import Bridge
from tests.support import tools

KERNEL = """#stride = affine_map<(i) -> (i * 2)>

gpu.module @m {
  func.func private @inner(%x: f32) -> f32 {
    %y = FAULT
    return %y : f32
  }
  gpu.func @k(%out: memref<64xf32>) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %t = gpu.thread_id x  %dead = arith.addi %t, %t : index
    %i = affine.apply #stride(%t)
    %x = memref.load %out[%i] : memref<64xf32>
    %y = func.call @inner(%x) : (f32) -> f32
    memref.store %y, %out[%t] : memref<64xf32>
    gpu.return
  }
}"""
GOOD = KERNEL.replace("FAULT", "arith.negf %x : f32")
BAD = KERNEL.replace("FAULT", '"my.op"(%x) : (f32) -> f32')


@pytest.mark.parametrize(
    "options", [{}, {"locations": True}, {"strip_debug": True}, {"mlir_opt": tools.MLIR_OPT}]
)
def test_an_op_that_cannot_be_compiled_has_its_line(options):
    with pytest.raises(InputError, match=r"my\.op") as caught:
        compile_shader(BAD, reader=Reader(**options))
    assert (caught.value.line, caught.value.column) == (5, 10)


@pytest.mark.parametrize("locations", [False, True])
def test_no_line_is_one_of_the_generic_form(locations):
    module = Reader(locations=locations).read(GOOD, "k.mlir", first_line=100).module
    (inside,) = module.root.regions[0].blocks[0].operations
    kernel = inside.regions[0].blocks[0].operations[1]
    assert str(module.source.error(kernel.position, "no")) == "k.mlir:107:3: error: no"


def test_a_launch_is_known_by_its_line():
    text = """func.func @f(%n: index) {

      gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
          threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) { gpu.terminator }
      return }"""
    assert plan(text, reader=Reader())[0].title == "the gpu.launch on line 3"


def test_good_input_is_converted_once_and_without_locations(monkeypatch):
    asked, to_generic = [], Bridge.to_generic

    def noted(self, data, name, first_line, locations):
        asked.append(locations)
        return to_generic(self, data, name, first_line, locations)

    monkeypatch.setattr(Bridge, "to_generic", noted)
    compile_shader(GOOD, reader=Reader())
    assert asked == [False]
