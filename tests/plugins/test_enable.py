"""`samebytes enable`, around scripts that never mention samebytes."""

import sys

import pytest

from tests.support import tools

WORKERS = """
import multiprocessing, os, sys, tempfile

def work(lines):
    from tests.plugins.triton import kernels
    kernel = kernels.compiled("\\n" * lines + kernels.PRODUCTS, tempfile.mkdtemp(dir=sys.argv[1]))
    print(".py" in kernel.asm["ptx"], flush=True)

if __name__ == "__main__":
    sys.path.append(os.getcwd())
    work(0)
    for lines, method in enumerate(["fork", "spawn", "forkserver"], 1):
        worker = multiprocessing.get_context(method).Process(target=work, args=[lines])
        worker.start()
        worker.join()
    sys.exit(5)
"""


def enabled(*arguments):
    return tools.run(sys.executable, "-m", "samebytes", "enable", *arguments, cwd=tools.ROOT)


def test_the_hits_of_all_workers_are_added_up(tmp_path):
    (script := tmp_path / "serve.py").write_text(WORKERS)
    result = enabled("--", sys.executable, script, tmp_path)
    assert (result.returncode, result.stdout.split()) == (5, ["False"] * 4)
    assert "samebytes: Triton: 3 hits, 1 misses" in result.stderr


@pytest.mark.parametrize("first", ["", "import samebytes.triton;"])
def test_options_reach_the_plug_in(first, tmp_path):
    code = f"""{first}from tests.plugins.triton import kernels
print(".py" in kernels.compiled(kernels.PRODUCTS, "{tmp_path}").asm["ptx"])"""
    result = enabled("--line-info", "--verbose", "--", sys.executable, "-c", code)
    assert result.stdout == "True\n"
    assert "miss kernel" in result.stderr


@pytest.mark.parametrize(("only", "said"), [("jax", "JAX: 0 hits"), ("triton", "no compile")])
def test_jax_is_enabled_unless_it_is_left_out(only, said):
    code = "import jax; print(jax.jit(lambda x: x + x)(2))"
    result = enabled("--only", only, "--", sys.executable, "-c", code)
    assert result.stdout == "4\n"
    assert result.stderr.splitlines()[-1].startswith(f"samebytes: {said}")
