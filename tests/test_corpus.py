"""The promises, on other projects' files."""

import pytest

from samebytes import InputError, Reader, fingerprint, optimize
from tests.support import tools
from tests.support.corpus import corpus_files
from tests.support.forms import ANY_ORDER, normalize
from tests.support.scramble import scramble

PASSES = ["none", "sort-commutative", "cse", ANY_ORDER, "normalize"]
PROJECTS = corpus_files("mlir/projects/*.mlir")
FRAMEWORKS = corpus_files("mlir/jax/*.generic.mlir") + corpus_files("mlir/triton/*.mlir")


def check_generic(text):
    outputs = [optimize(text, name) for name in PASSES]
    tools.mlir_opt("// -----\n".join(outputs), "--split-input-file")
    for name, output in zip(PASSES, outputs, strict=True):
        assert optimize(output, name) == output, name
    for seed, any_order in enumerate([False, False, True, True]):
        pair = text, scramble(text, seed, any_order=any_order)
        first, second = [optimized(Reader(strip_debug=True), e, normalize(any_order)) for e in pair]
        assert first == second, seed
    assert fingerprint(outputs[-1]) == fingerprint(text)


def optimized(reader, source, passes):
    program = reader.read(source)
    program.run(passes)
    return program.text()


def check_custom(reader, path, passes):
    for name in passes:
        output = optimized(reader, path, name)
        assert optimized(reader, output, name) == output, name
    assert reader.read(output).fingerprint() == reader.read(path).fingerprint()
    return output


@pytest.mark.parametrize("path", PROJECTS)
def test_generic_form(path):
    check_generic(tools.generic(path.read_text()))


@pytest.mark.parametrize("path", FRAMEWORKS)
def test_generic_form_of_jax_and_triton(path):
    check_generic(path.read_text())
    tools.mlir_opt(optimized(Reader(locations=True), path, "normalize"))


@pytest.mark.parametrize("path", PROJECTS)
def test_normalize_and_cse_leave_no_more_ops_than_mlir(path):
    text = tools.generic(path.read_text())
    theirs = len(tools.op_names(tools.mlir_opt(text, "--cse", "--mlir-print-op-generic")))
    assert len(tools.op_names(optimize(text, "cse"))) <= theirs
    program = Reader().read(text)
    (counts,) = program.run("normalize")
    assert program.op_count() <= theirs or counts["inlined calls"]


@pytest.mark.parametrize("path", PROJECTS)
def test_custom_syntax_with_the_users_tool(path):
    check_custom(Reader(mlir_opt=tools.require(tools.MLIR_OPT)), path, ["normalize"])


@pytest.mark.parametrize("path", corpus_files("mlir/jax/*[!c].mlir"))
def test_custom_syntax_of_jax(path):
    check_custom(Reader(), path, PASSES[1:])


@pytest.mark.parametrize("path", PROJECTS)
def test_the_built_in_mlir_reads_custom_syntax_or_advises_another(path):
    """The next test limits how many files it may refuse."""
    try:
        Reader().read(path)
    except InputError as error:
        assert "--mlir-opt" in error.message
        assert error.line
        return
    tools.mlir_opt(check_custom(Reader(), path, PASSES[1:]))
    tools.mlir_opt(optimize(path, generic=True))


@pytest.mark.parametrize("folder", corpus_files("mlir/projects"))
def test_the_built_in_mlir_reads_nine_files_in_ten(folder):
    paths = sorted(folder.glob("*.mlir"))
    assert len(tools.samebytes("hash", *paths).stdout.splitlines()) >= 0.9 * len(paths)
