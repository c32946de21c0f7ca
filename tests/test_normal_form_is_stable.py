"""Users keep hashes as cache keys. `tools/test --update-expected` rewrites the expected file."""

from hashlib import sha256

from samebytes import fingerprint, optimize
from samebytes.program import NORMAL_FORM_VERSION
from tests.spirv import test_whole_shader
from tests.support import pressure, shaders, tools
from tests.support.programs import random_function
from tests.support.random_programs import random_program
from tests.support.random_stablehlo import random_stablehlo


def programs():
    paths = [tools.ROOT / "examples/saxpy.mlir", *tools.ROOT.glob("tests/expected/programs/*")]
    found = {path.name: path for path in sorted(paths)}
    for generate in random_function, random_program, random_stablehlo:
        found |= {f"{generate.__name__} {seed}": generate(seed) for seed in range(8)}
    for path in sorted(tools.ROOT.glob("tests/spirv/cases/*.spvasm")):
        found[path.name] = shaders.assemble(path.read_text())
    found["a shader with helpers"] = test_whole_shader.built(test_whole_shader.SOURCE)
    return found | {name: shaders.glsl(source) for name, source in pressure.SOURCES.items()}


def test_hashes_change_only_with_the_version_of_the_normal_form(expected):
    """A key must go on meaning the bytes that it meant, so those are pinned too."""
    lines = []
    for name, source in programs().items():
        for any_order in False, True:
            output = optimize(source, generic=True, any_order=any_order)
            digests = fingerprint(source, any_order=any_order), sha256(output.encode()).hexdigest()
            form = "any order" if any_order else "default"
            lines.append(f"{digests[0][:16]}  {digests[1][:16]}  {name}, {form}\n")
    expected(f"hashes-{NORMAL_FORM_VERSION}.txt", "".join(lines))
