import os
import re
import sys
from pathlib import Path

import iree.compiler

from tests.support import shaders, tools


def test_the_recipe_from_a_jax_function_gives_its_result(tmp_path):
    (recipe,) = re.findall(
        r"(?s)```python\n(import jax.*?)```", (tools.ROOT / "docs/run.md").read_text()
    )
    assert "assert" in recipe
    (script := tmp_path / "recipe.py").write_text(recipe)
    programs = Path(iree.compiler.__file__).parent / "_mlir_libs"
    environment = os.environ | shaders.lavapipe_environment()
    environment["PATH"] += f"{os.pathsep}{programs}"
    tools.output_of(sys.executable, script, env=environment)
