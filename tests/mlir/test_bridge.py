import resource
import sys

import pytest

from samebytes import InputError, Reader, fingerprint, optimize
from tests.support import tools

EXAMPLE = tools.ROOT / "examples/saxpy.mlir"


@pytest.fixture(params=["built-in", "tool"])
def options(request):
    return {"mlir_opt": tools.require(tools.MLIR_OPT)} if request.param == "tool" else {}


def test_custom_syntax_comes_out_as_custom_syntax(options):
    program = Reader(**options).read(EXAMPLE)
    program.run("normalize")
    assert program.text().count("arith.muli %") == 1
    assert program.text(generic=True).count('"arith.muli"') == 1
    tools.mlir_opt(program.text())


def test_both_syntaxes_of_a_program_have_one_hash():
    assert fingerprint(EXAMPLE) == fingerprint(tools.generic(EXAMPLE.read_text()))
    assert fingerprint(EXAMPLE) == fingerprint(optimize(EXAMPLE))


def test_bytecode_comes_out_as_text(options, tmp_path):
    tools.mlir_opt(EXAMPLE.read_text(), "--emit-bytecode", "-o", tmp_path / "k.mlirbc")
    reader = Reader(**options)
    assert reader.read(tmp_path / "k.mlirbc").text() == reader.read(EXAMPLE).text()


def test_truncated_bytecode_is_an_input_error(options, tmp_path):
    tools.mlir_opt(EXAMPLE.read_text(), "--emit-bytecode", "-o", tmp_path / "k.mlirbc")
    with pytest.raises(InputError, match=r"^<string>: error: \w"):
        Reader(**options).read((tmp_path / "k.mlirbc").read_bytes()[:200])


def test_a_byte_order_mark_and_crlf_change_nothing(options):
    saved = "\ufeff// é\n" + EXAMPLE.read_text().replace("\n", "\r\n")
    assert Reader(**options).read(saved).text() == Reader(**options).read(EXAMPLE).text()


def test_errors_cite_the_users_file_and_line(options):
    with pytest.raises(InputError, match=r"^k\.mlir:12:10: error: use of undeclared SSA value"):
        Reader(**options).read("func.func @f() {\n  return %x : i32\n}", "k.mlir", first_line=11)


def test_locations_cite_the_users_file(options):
    program = Reader(locations=True, **options).read("func.func @f() {\n  return\n}", "k.mlir")
    assert 'loc("k.mlir":2:3)' in program.text()


def test_resources_survive(options, capfd):
    text = """
        func.func @f() attributes {w = dense_resource<blob> : tensor<1xi8>} { return }
        {-# dialect_resources: { builtin: { blob: "0x0100000007" } },
            external_resources: { mlir_reproducer: { pipeline: "cse", verify_each: true } } #-}"""
    reader = Reader(**options)
    output = reader.read(text).text()
    assert 'blob: "0x0100000007"' in output
    assert output.count('pipeline: "cse"') == 1
    assert reader.read(output).fingerprint() == reader.read(text).fingerprint()
    assert capfd.readouterr().err == ""


def test_a_dialect_that_the_built_in_mlir_lacks_is_named_with_the_flag():
    text = "func.func @f() { %0 = amx.tile_zero : !amx.tile<16x16xi32>  return }"
    with pytest.raises(InputError, match=r"(?s)`amx' not found.*--mlir-opt TOOL"):
        Reader().read(text)
    assert "amx.tile_zero" in Reader(mlir_opt=tools.require(tools.MLIR_OPT)).read(text).text()


@pytest.mark.parametrize(
    ("tool", "expected"),
    [("no-such-tool", "cannot run 'no-such-tool'"), ("true", "'true' printed no MLIR")],
)
def test_a_tool_that_does_not_work_is_named(tool, expected):
    with pytest.raises(InputError, match=expected):
        Reader(mlir_opt=tool).read(EXAMPLE)


def test_an_alias_inside_an_unregistered_attribute_keeps_its_meaning(options):
    text = """#map = affine_map<(d0, d1) -> (d1, d0)>
        #inner = #my.inner<#map>
        func.func @f(%a: tensor<4x4xf32, #my.layout<{parent = #inner}>>, %i: index) -> index {
          %0 = affine.apply affine_map<(d0) -> (d0 + 7)>(%i)
          return %0 : index
        }"""
    output = Reader(**options).read(text).text()
    assert "#my.layout<{parent = #my.inner<affine_map<(d0, d1) -> (d1, d0)>>}>" in output


def test_an_error_after_an_alias_has_the_users_column(options):
    with pytest.raises(InputError, match=r"^<string>:2:31: error: "):
        Reader(**options).read("!t = i32\nfunc.func @f(%a: !t) { return %b : !t }")


@pytest.mark.parametrize("end", ["exit 3", "kill -ABRT $$"])
def test_a_failing_tool_shows_its_last_lines(end, tmp_path):
    tool = tmp_path / "my-opt"
    words = "seq 50; echo 'error: no licence'; echo ' #0 0x00007f0012345678 main'; echo 'ask Kim'"
    tool.write_text(f"#!/bin/sh\nulimit -c 0; ({words}) >&2; {end}\n")
    tool.chmod(0o755)
    with pytest.raises(InputError, match=r"(?s)my-opt' .*\n  50\n  error: no licence\n  ask Kim$"):
        Reader(mlir_opt=str(tool)).read(EXAMPLE)


def limited(name, amount):
    return lambda: resource.setrlimit(getattr(resource, name), (amount, amount))


@pytest.mark.parametrize(("name", "amount"), [("RLIMIT_FSIZE", 0), ("RLIMIT_AS", 8 << 30)])
def test_the_built_in_mlir_needs_no_disk_and_works_under_limits(name, amount):
    result = tools.samebytes("opt", EXAMPLE, preexec_fn=limited(name, amount))
    assert (result.returncode, result.stdout) == (0, tools.samebytes("opt", EXAMPLE).stdout)
    result = tools.samebytes(
        "opt", "-", input="\nfunc.return %x : i32", preexec_fn=limited(name, amount)
    )
    assert result.stderr.startswith("<stdin>:2:13: error: use of undeclared SSA value")


@pytest.mark.parametrize("megabytes", [150, 400, 1000])
def test_too_little_memory_is_an_error_and_no_abort(megabytes):
    text = "".join(f"%c{n} = arith.constant {n} : i16777215\n" for n in range(600))  # 2 MB each.
    result = tools.samebytes(
        "hash", "-", input=text, preexec_fn=limited("RLIMIT_AS", megabytes << 20)
    )
    assert result.returncode == 2
    assert "out of memory" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("text", "package"),
    [("module { tt.func @f() { tt.return } }", "triton"), ('sdy.mesh @m = <["x"=2]>', "jaxlib")],
)
def test_a_dialect_of_a_package_that_is_missing_says_what_to_install(text, package):
    with pytest.raises(InputError, match=f"^<string>: error: .*pip install {package}$"):
        Reader().read(text)


def test_a_mere_mention_of_such_a_dialect_needs_no_package():
    text = """// tt.func
        func.func @f(%p: !tt.ptr<f32> {tt.divisibility = 16, sdy.x}) attributes {a = "sdy.mesh"} {
          "tt.store"(%p) : (!tt.ptr<f32>) -> ()  return }"""
    assert "tt.store" in Reader().read(text).text()


def test_bytecode_is_written_where_the_name_asks_for_it(tmp_path):
    source, output = tools.ROOT / "examples/saxpy.mlir", tmp_path / "out.mlirbc"
    assert tools.samebytes("opt", source, "-o", output, "--mlir-opt", tools.MLIR_OPT).stderr == ""
    assert output.read_bytes().startswith(b"ML\xefR")
    assert Reader().read(output).fingerprint() == Reader().read(source).fingerprint()


SERVED = """
import os, sys
from samebytes import InputError, Reader
from samebytes.mlir import servers

started = []
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(event))

def read(number):
    return Reader().read(f"%0 = arith.constant {number} : i32").text(generic=True)

for number in range(5):
    assert f"value = {number} " in read(number)
    try:
        read("nothing")
    except InputError as error:
        assert error.line == 1
print(len(started), flush=True)

if (child := os.fork()) == 0:
    os._exit(0 if "value = 7 " in read(7) and len(started) == 2 else 1)
assert os.waitpid(child, 0)[1] == 0

((server,),) = servers._idle.values()
server._process.kill()
assert "value = 8 " in read(8)
print(len(started))
"""


def test_under_a_limit_one_process_serves_every_conversion_until_it_dies():
    limit = limited("RLIMIT_AS", 8 << 30)
    result = tools.run(sys.executable, "-X", "dev", "-c", SERVED, preexec_fn=limit)
    assert (result.returncode, result.stdout, result.stderr) == (0, "1\n2\n", "")
