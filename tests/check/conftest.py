import pytest

from tests.check.support import CASES
from tests.support import tools


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compile cases/compiler.c with some flags."""

    def compile_with(*flags):
        program = tmp_path_factory.mktemp("build") / "compiler"
        source = CASES / "compiler.c"
        tools.output_of("cc", "-g", "-pthread", source, "-o", program, *flags)
        return program

    return compile_with


@pytest.fixture(scope="session")
def compiler(build):
    return build()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
