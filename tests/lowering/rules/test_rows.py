"""A row is all that it takes to lower an op, and it is held to what it declares."""

import importlib
import pkgutil

import numpy as np
import pytest

from samebytes import InputError
from samebytes.lowering import rules
from samebytes.lowering.checks.constraints import FLOAT_UNARY
from samebytes.lowering.emit.formulas import operands
from samebytes.lowering.rules.common_ways import formula
from samebytes.lowering.rules.op_table import TABLE
from samebytes.lowering.rules.rows import Row
from tests.support import lowering


@pytest.fixture(autouse=True)
def square(monkeypatch):
    x, _, _ = operands(is_real=True)
    row = Row("my.square", FLOAT_UNARY, formula(x * x), attributes=["hint"])
    monkeypatch.setitem(TABLE, row.name, row)


def applying(op, type="vector<5xf32>"):
    body = f"""%x = memref.load %m[] : memref<{type}>  %y = {op} : ({type}) -> {type}
        memref.store %y, %m[] : memref<{type}>"""
    return lowering.kernel(f"%m: memref<{type}>", body)


def test_a_new_row_lowers_its_op_for_wide_vectors_too():
    (found,) = lowering.run(applying('"my.square"(%x) {hint}'), np.arange(5, dtype="f4"))
    assert found.tolist() == [0, 1, 4, 9, 16]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (applying('"my.square"(%x)', "i32"), r"its type cannot be \(i32\)"),
        (applying('"my.square"(%x) {twice}'), "its attribute 'twice' is unknown"),
        (applying('"my.square"(%x) ({})'), "wrong number of regions"),
        (applying('"formula.as_single"(%x)', "f32"), "its type cannot be"),
    ],
    ids=["type", "attribute", "region", "internal op"],
)
def test_what_a_row_does_not_declare_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        lowering.compiled(text)


def test_the_table_has_the_rows_of_every_file():
    files = pkgutil.walk_packages(rules.__path__, f"{rules.__name__}.")
    rows = [
        row for each in files for row in getattr(importlib.import_module(each.name), "ROWS", [])
    ]
    assert sorted(row.name for row in rows) == sorted(TABLE.keys() - {"my.square"})
