"""The guilty line or call stack, in small programs of our own."""

import re
import sys

import pytest

from samebytes.check import Command, check
from tests.check.support import CASES
from tests.support import tools


def test_the_guilty_allocation_is_named_with_its_line(compiler):
    location = check([compiler, "heap"]).locations[-1]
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
    assert f"{tmp_path}/emit.py:2\n            print(names.pop())\n" in str(report)


def test_a_set_of_python_objects_is_blamed_on_the_heap(tmp_path):
    (tmp_path / "main.py").write_text(
        "class Op:\n"
        "    def __init__(self, number): self.number = number\n"
        "print([op.number for op in {Op(number) for number in range(9)}])\n"
    )
    report = check([sys.executable, tmp_path / "main.py"])
    assert "heap" in report.causes
    assert report.locations == [f"{tmp_path}/main.py:3"]


@pytest.mark.parametrize(
    "line",
    [
        "print([node.name for node in sorted(nodes, key=id)])",
        "print(f'const_{id(nodes[0])}')",
        "print('const_%d' % id(nodes[0]), hex(id(nodes[1])))",
        "print(hash('name') % 1000)",
        "print(nodes[0])",
        "print(f'config={dict(names=names)}')",
        "order = []; order += names; print(order)",
        "first, *rest = names; print(first, rest)",
        "print(list(graphlib.TopologicalSorter({'out': names}).static_order()))",
        "print([node.name for node in weakref.WeakSet(nodes)])",
    ],
)
def test_each_way_for_an_order_or_an_id_to_show_has_its_line_and_no_other(line, tmp_path):
    (tmp_path / "main.py").write_text(
        "import graphlib, weakref\n"
        "class Node:\n"
        "    def __init__(self, name): self.name = name\n"
        "nodes, names = [Node(name) for name in 'abcdef'], {'load', 'store', 'add', 'jump'}\n"
        "seen = {id(node): [len(name) for name in names] for node in set(nodes)}\n"
        "assert all(id(node) in seen for node in nodes)\n"
        f"{line}\n"
    )
    assert check([sys.executable, tmp_path / "main.py"]).locations == [f"{tmp_path}/main.py:7"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    program = tmp_path_factory.mktemp("tables") / "tables"
    tools.output_of("g++", "-g", "-O1", CASES / "tables.cpp", "-o", program)
    return program


def test_the_guilty_loop_comes_first_and_a_harmless_one_is_not_named(tables):
    loop, allocation = check([tables, "order"]).locations
    line = 1 + (CASES / "tables.cpp").read_text().partition("// Guilty.")[0].count("\n")
    assert re.match(rf"emit \(.*tables\.cpp:{line}\) <- main", loop)
    assert allocation.startswith("parse (")


@pytest.mark.parametrize(("mode", "function"), [("hashed", "emit_uses"), ("twice", "complain")])
def test_a_loop_that_never_visits_the_object_and_the_one_of_two_that_prints(tables, mode, function):
    assert check([tables, mode]).locations[0].startswith(f"{function} (")


def test_no_line_of_python_is_blamed_for_an_order_in_a_native_library(tmp_path):
    source = """#include <stdlib.h>
        int coin(void) { return (unsigned long)malloc(56) * 0x9E3779B97F4A7C15 >> 63; }"""
    tools.output_of("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "coin.so", input=source)
    (tmp_path / "main.py").write_text(
        "import ctypes\n"
        "names = {f'name {number}' for number in range(50)}\n"
        "kept = [name * 2 for name in list(names)[:25] if hash(name) % 3]\n"
        "print(ctypes.CDLL('./coin.so').coin())\n"
    )
    report = check(Command([sys.executable, "main.py"], cwd=tmp_path))
    assert report.causes == ["heap"]
    assert [each.split()[0] for each in report.locations] == ["coin"]


def test_the_loop_is_found_in_a_library_that_python_loads(tmp_path):
    library = tmp_path / "tables.so"
    tools.output_of("g++", "-g", "-O1", "-shared", "-fPIC", CASES / "tables.cpp", "-o", library)
    words = "(ctypes.c_char_p * 2)(b'', b'order')"
    script = f"import ctypes; ctypes.CDLL('{library}').main(2, {words})"
    assert check([sys.executable, "-c", script]).locations[0].startswith("emit (")


def test_a_key_that_outlives_its_object_has_its_own_cause_and_place(tables):
    report = check([tables, "stale"])
    assert report.causes == ["address-reuse"]
    assert report.locations[0].startswith("erase (")


def test_a_stripped_binary_is_said_to_be_so(tables, tmp_path):
    tools.output_of("strip", tables, "-o", stripped := tmp_path / "stripped")
    assert any("stripped is stripped" in note for note in check([stripped, "order"]).notes)
