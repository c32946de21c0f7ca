"""What a small shader must not wait for."""

import sys

import pytest

from tests.support import shaders, tools

SOURCE = """#version 450
layout(binding = 0) buffer B { vec4 d[]; };
void main() { for (uint i = 0; i < 4; i++) d[i] += d[gl_GlobalInvocationID.x]; }"""


@pytest.mark.parametrize("command", ["opt", "hash"])
def test_a_small_shader_needs_none_of_the_slow_imports(command, tmp_path):
    (path := tmp_path / "a.spv").write_bytes(shaders.glsl(SOURCE))
    output = ["-o", str(tmp_path / "b.spv")] if command == "opt" else []
    script = f"""import sys; before = set(sys.modules); from samebytes.cli.main import main
status = main({[command, str(path), *output]!r}); print(status, *set(sys.modules) - before)"""
    status, *imported = tools.output_of(sys.executable, "-c", script).splitlines()[-1].split()
    assert status == "0"
    assert not {"argparse", "dataclasses", "json", "typing"} & set(imported)
