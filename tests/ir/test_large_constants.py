"""The data of a large constant is kept out of the IR's text, and nothing shows that."""

import random

import numpy as np
import pytest

from samebytes import InputError, Reader, diff, fingerprint, optimize
from tests.support import lowering, tools

COUNT = 10_000
DATA = random.Random(0).randbytes(4 * COUNT)
DIGITS = DATA.hex().upper()
TYPE = f"tensor<{COUNT}xi32>"


def program(*values, type=TYPE):
    lines = [
        f'%{n} = "arith.constant"() <{{value = {each} : {type}}}> : () -> {type}\n'
        f'"my.use"(%{n}) : ({type}) -> ()\n'
        for n, each in enumerate(values)
    ]
    return "".join(lines)


def dense(digits):
    return f'dense<"0x{digits}">'


def test_it_comes_out_whole_in_every_syntax(tmp_path):
    text = program(dense(DIGITS))
    assert dense(DIGITS) in optimize(text)
    assert dense(DIGITS) in optimize(tools.mlir_opt(text))
    (path := tmp_path / "a.mlirbc").write_bytes(Reader().read(text).bytecode())
    assert dense(DIGITS) in optimize(path)
    (path := tmp_path / "a.mlir").write_text(text)
    assert tools.samebytes("opt", path, path, "-j", "2").stdout.count(DIGITS) == 2


def test_all_spellings_have_one_hash_and_merge():
    numbers = [int.from_bytes(DATA[at : at + 4], "little") for at in range(0, len(DATA), 4)]
    spellings = [dense(DIGITS), dense(DIGITS.lower()), f"dense<{numbers}>"]
    spellings.append(dense(f"\\{ord(DIGITS[0]):02X}{DIGITS[1:]}"))
    assert len({fingerprint(program(each)) for each in spellings}) == 1
    assert optimize(program(*spellings)).count(DIGITS) == 1
    assert fingerprint(program(dense("07000000" * COUNT))) == fingerprint(program("dense<7>"))


def test_the_last_digit_counts():
    other = DIGITS[:-1] + ("0" if DIGITS[-1] != "0" else "1")
    old, new = program(dense(DIGITS)), program(dense(other))
    assert fingerprint(old) != fingerprint(new)
    assert other in diff(old, new)
    assert optimize(program(dense(DIGITS), dense(other))).count("arith.constant") == 2


def test_a_resource_comes_out_whole_and_counts():
    def with_blob(digits):
        blobs = f'{{-# dialect_resources: {{builtin: {{w: "0x04000000{digits}"}}}} #-}}'
        return program("dense_resource<w>") + blobs

    assert DIGITS in optimize(with_blob(DIGITS))
    assert optimize(tools.mlir_opt(with_blob(DIGITS))).count(DIGITS) == 1
    assert fingerprint(with_blob(DIGITS)) != fingerprint(with_blob(DIGITS[:-2] + "00"))


def test_an_alias_of_one_counts_in_full_towards_the_limit():
    uses = '"my.use"() {a = #w} : () -> ()\n' * 2000
    with pytest.raises(InputError, match="aliases expand to more than"):
        optimize(f"#w = {dense(DIGITS)} : {TYPE}\n{uses}")


def test_a_kernel_reads_a_large_table():
    memref = f"memref<{COUNT}xi32>"
    table = f'memref.global "private" constant @t : {memref} = {dense(DIGITS)}'
    body = f"""%i = gpu.block_id x  %t = memref.get_global @t : {memref}
        %v = memref.load %t[%i] : {memref}  memref.store %v, %out[%i] : {memref}"""
    text = lowering.kernel(f"%out: {memref}", body, table)
    assert lowering.run(text, np.zeros(COUNT, "i4"), grid=COUNT)[0].tobytes() == DATA


def test_one_in_a_type_is_the_same_in_a_function_and_its_values():
    type = f"tensor<4xf32, {dense(DIGITS)} : {TYPE}>"

    def returning(result):
        return f""""func.func"() <{{function_type = ({type}) -> {result}, sym_name = "f"}}> ({{
        ^b(%a: {type}): "func.return"(%a) : ({type}) -> () }}) : () -> ()"""

    assert optimize(returning(type)).count(DIGITS) == 4
    with pytest.raises(InputError) as raised:
        optimize(returning("i32"))
    assert str(raised.value).isprintable()
