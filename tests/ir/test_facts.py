import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

from samebytes import InputError, Reader
from samebytes.ir.tables import DIALECTS
from tests.support import tools

TWINS = """%a, %b = "my.inputs"() : () -> (i32, i32)
    %0 = "my.add"(%a, %b) : (i32, i32) -> i32
    %1 = "my.add"(%b, %a) : (i32, i32) -> i32
    "my.use"(%0, %1) : (i32, i32) -> ()"""


def test_the_tables_are_what_the_generator_writes(tmp_path):
    if not Path("/usr/lib/llvm-22/include/mlir").is_dir():
        tools.missing("libmlir-22-dev")
    tools.output_of(sys.executable, tools.ROOT / "tools/generate_facts.py", tmp_path)
    tables = tools.ROOT / "src/samebytes/ir/tables"
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {
        each.name: each.read_text() for each in tables.glob("*.py")
    }


def test_the_manual_explains_every_fact():
    manual = (tools.ROOT / "docs/facts.md").read_text()
    documented = set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE))
    tables = [import_module(f"samebytes.ir.tables.{each}").OPS for each in DIALECTS]
    assert documented >= {key for table in tables for record in table.values() for key in record}


def adds_left(*facts):
    program = Reader(facts=facts).read(TWINS)
    program.run("normalize")
    return program.text().count("my.add")


def test_an_op_is_left_alone_until_the_user_describes_it(tmp_path):
    pure, commutative = tmp_path / "pure.toml", tmp_path / "commutative.toml"
    pure.write_text('\ufeff["my.add"]\r\neffect = "none"\r\n')
    commutative.write_text('["my.add"]\ncommutes = [0, 1]')
    assert [adds_left(), adds_left(pure), adds_left(pure, commutative)] == [2, 2, 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('["my.add"]\neffect = none', r"facts\.toml:2:10: error: Invalid value"),
        ('[my.add]\neffect = "none"', "quote its whole name"),
        ('["my.add"]\npure = true', "unknown key 'pure'"),
        ('["my.add"]\neffect = "pure"', 'effect must be one of "none"'),
        ('["my.add"]\ncommutes = true', "commutes must be two operand positions"),
        ('["my.add"]\ncommutes = [0, -1]', "commutes must be two operand positions"),
    ],
)
def test_a_mistake_in_a_facts_file_is_named(tmp_path, text, expected):
    (tmp_path / "facts.toml").write_text(text)
    with pytest.raises(InputError, match=expected):
        Reader(facts=[tmp_path / "facts.toml"])
