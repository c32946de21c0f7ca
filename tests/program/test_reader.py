"""What users hand to a `Reader` by mistake."""

import pytest

from samebytes import InputError, Reader


def test_a_name_in_place_of_a_text_is_told_from_a_program():
    with pytest.raises(InputError, match=r"pass Path\('my kernels/k.mlir'\)"):
        Reader().read("my kernels/k.mlir")
    assert "builtin.module" in Reader().read("module {} // k.mlir").text(generic=True)


def test_a_shaders_source_is_told_from_a_program(tmp_path):
    (path := tmp_path / "blur.comp").write_text("#version 450\nvoid main() {}\n")
    with pytest.raises(InputError, match="source to SPIR-V first"):
        Reader().read(path)
    path.write_text("module {}")
    assert "builtin.module" in Reader().read(path).text(generic=True)
