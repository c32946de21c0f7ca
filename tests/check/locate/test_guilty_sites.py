"""The guilty line or call stack, in small programs of our own."""

import re
import sys

import pytest

from samebytes.check import Command, check


def test_the_guilty_allocation_is_named_with_its_line(compiler):
    (location,) = check([compiler, "heap"]).locations
    assert re.match(r"new_node \(.*compiler\.c:\d+\) <- heap \(", location)


def test_the_guilty_sort_is_told_from_harmless_ones(compiler):
    (location,) = check([compiler, "sort-ties"]).locations
    assert re.match(r"choose_pattern \(.*compiler\.c:\d+\) <- sort_ties", location)


@pytest.mark.parametrize("how", [["main.py"], ["-m", "main"]])
def test_the_guilty_lines_of_python_are_named(tmp_path, how):
    (tmp_path / "main.py").write_text(
        "import emit\n"
        "names = {'load', 'store', 'add', 'jump', 'call'}\n"
        "print(sorted(names), sum(len(name) for name in names))\n"
        "print(', '.join(names))\n"
        "emit.one_of(names)\n"
    )
    (tmp_path / "emit.py").write_text("def one_of(names):\n    print(names.pop())\n")
    report = check(Command([sys.executable, *how], cwd=tmp_path))
    assert report.causes == ["hash-seed"]
    assert report.locations == [f"{tmp_path}/emit.py:2", f"{tmp_path}/main.py:4"]


def test_a_set_of_python_objects_is_blamed_on_the_heap(tmp_path):
    (tmp_path / "main.py").write_text(
        "class Op:\n"
        "    def __init__(self, number): self.number = number\n"
        "print([op.number for op in {Op(number) for number in range(9)}])\n"
    )
    report = check([sys.executable, tmp_path / "main.py"])
    assert "heap" in report.causes
    assert report.locations == [f"{tmp_path}/main.py:3"]
