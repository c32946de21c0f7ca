import random
import re

import pytest

from samebytes import Reader, diff, fingerprint, optimize
from tests.support import tools
from tests.support.programs import near_copy, random_function
from tests.support.scramble import scramble
from tests.support.snippets import function


def changed_ops(old, new):
    """Like `["-addi", "+subi"]`."""
    lines = diff(old, new).splitlines()[2:]
    return [line[0] + re.search(r'"\w+\.([\w.]+)"', line)[1] for line in lines if line[0] in "+-"]


def web(seed, inserted_after=None):
    """Three hundred ops whose ranks, and so whose order, depend on one another."""
    generator = random.Random(seed)
    lines, names = [], ["%a", "%b"]
    for number in range(300):
        name = generator.choice(["addi", "muli", "xori"])
        lines.append(f"%v{number} = arith.{name} {names[-1]}, {generator.choice(names[-9:])} : i32")
        names.append(f"%v{number}")
        if number == inserted_after:
            lines.append(f"%extra = math.absi %v{number} : i32")
            names[-1] = "%extra"
    users = sum("%extra" in line for line in lines) - 1
    return function("\n".join([*lines, f"use {names[-1]} : i32"])), users


def test_two_spellings_of_a_program_have_no_difference():
    assert diff(random_function(1), scramble(random_function(1), 1)) == ""


def test_comparing_and_hashing_leave_a_program_as_it_is():
    programs = [Reader().read(scramble(random_function(seed), 0)) for seed in (1, 2)]
    before = [each.text() for each in programs]
    assert programs[0].diff(programs[1])
    assert programs[0].fingerprint() != programs[1].fingerprint()
    assert [each.text() for each in programs] == before


@pytest.mark.parametrize("seed", range(8))
def test_an_inserted_op_shows_as_itself_and_its_users(seed):
    (old, _), (new, users) = web(seed), web(seed, inserted_after=30 * seed + 10)
    changes = changed_ops(old, new)
    assert changes.count("+absi") == 1
    assert len(changes) == 1 + 2 * users


def test_a_changed_constant_shows_alone():
    body = "%k = arith.constant {} : i32  %0 = arith.addi %a, %k : i32  use %0 : i32".format
    assert changed_ops(function(body(1)), function(body(2))) == ["-constant", "+constant"]


def test_a_changed_line_has_its_function_constants_and_source():
    text = """func.func @other() {{ return }}
        func.func @f(%a: i32 loc("count")) -> i32 {{
          %k = arith.constant 42 : i32
          %0 = arith.{} %a, %k : i32 loc("total"("kernel.py":7:1))
          return %0 : i32 }}""".format
    lines = diff(text("addi"), text("subi")).splitlines()
    assert lines[2].endswith("@@ f")
    assert lines[6].endswith("// %1 = total, %arg0 = count, %0 = 42, at kernel.py:7")


@pytest.mark.parametrize("changed", range(6))
def test_a_changed_starting_value_shows_alone(changed):
    def loop(starts):
        starts = ", ".join(f"%p{n} = {start}" for n, start in enumerate(starts))
        steps = "".join(f"%s{n} = arith.subi %p{n}, %p{(n + 1) % 6} : i32\n" for n in range(6))
        types, yields = ", ".join(["i32"] * 6), ", ".join(f"%s{n}" for n in range(6))
        return function(f"""%r:6 = scf.for %k = %i to %n step %i iter_args({starts}) -> ({types}) {{
            {steps} scf.yield {yields} : {types} }}  use %r#3 : i32""")

    old = ["%a", "%a", "%a", "%b", "%b", "%b"]
    new = [each if n != changed else "%b" if each == "%a" else "%a" for n, each in enumerate(old)]
    assert changed_ops(loop(old), loop(new)) == ["-for", "+for"]


def test_a_renamed_private_function_shows_only_its_edit():
    text = """func.func private @{0}(%a: i32) -> i32 attributes {{no_inline}} {{
          %k = arith.constant {1} : i32  %0 = arith.addi %a, %k : i32  return %0 : i32 }}
        func.func @f(%a: i32) -> i32 {{
          %0 = call @{0}(%a) : (i32) -> i32  return %0 : i32 }}""".format
    assert diff(text("one", 1), text("two", 1)) == ""
    assert changed_ops(text("one", 1), text("two", 2)) == ["-constant", "+constant"]


def test_an_inserted_allocation_does_not_shift_the_others():
    def buffer(k, value):
        return f"%{k} = memref.alloc() : memref<i32>  memref.store {value}, %{k}[] : memref<i32>\n"

    rest = buffer(1, "%a") + buffer(2, "%b") + "use %1 : memref<i32>"
    extra = "%9 = memref.alloc() : memref<i32>  memref.dealloc %9 : memref<i32>\n"
    assert changed_ops(function(rest), function(extra + rest)) == ["+alloc", "+dealloc"]


def test_reordered_effects_show():
    first, second = "use %a : i32 ", "use %b : i32 "
    assert sorted(changed_ops(function(first + second), function(second + first))) == [
        "+use",
        "-use",
    ]


def test_an_added_function_leaves_the_others_alone():
    old = random_function(1, "f") + random_function(2, "g")
    new = random_function(1, "f") + random_function(3, "added") + random_function(2, "g")
    assert not [line for line in diff(old, new).splitlines()[2:] if line.startswith("-")]


def test_an_edit_among_thousands_of_repeated_lines_shows_alone():
    callees = random.Random(0).choices(range(3), k=4000)
    calls = [f'"my.call{each}"() : () -> ()' for each in callees]
    edited = [*calls[:2000], '"my.call1"() : () -> ()', *calls[2000:3000], *calls[3001:]]
    changed = changed_ops(function("\n".join(calls)), function("\n".join(edited)))
    assert changed == ["+call1", f"-call{callees[3000]}"]


def test_an_op_stays_before_the_region_that_uses_it_deep_inside():
    def nest(op):
        inner = f"%v = arith.{op} %a, %b : i32\n" + "scf.for %j0 = %i to %n step %i {\n"
        return function(inner + "scf.if %c { use %v : i32 }\n}")

    assert changed_ops(nest("addi"), nest("muli")) == ["-addi", "+muli", "-use", "+use"]


@pytest.mark.parametrize("seed", range(30))
def test_patching_the_old_normal_form_gives_the_new_program(seed, tmp_path):
    old, new = random_function(seed), near_copy(seed) if seed % 3 else random_function(seed + 1)
    difference = diff(old, new)
    assert bool(difference) == (fingerprint(old) != fingerprint(new))
    without_notes = re.sub(r"  // .*", "", difference)
    (tmp_path / "old").write_text(optimize(old, any_order=True))
    tools.output_of(tools.require("patch"), "--fuzz=0", tmp_path / "old", input=without_notes)
    assert diff(tmp_path / "old", new, any_order=True) == ""
