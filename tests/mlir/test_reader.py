import random
import re

import pytest

from samebytes import InputError, Reader, optimize
from tests.support import tools
from tests.support.programs import random_function

RICH = r"""#map = affine_map<(d0, d1)[s0] -> (d0 * -2 + s0 - 1, (d0 + d1) floordiv 4, -d1)>
#set = affine_set<(d0)[s0] : (d0 - s0 >= 0, d0 mod 2 == 0)>
!tile = tensor<4x?xf32, #my.layout<{order = [1, 0]}>>
"builtin.module"() ({
  %0:2 = "my.op"() <{z = [1.500000e+00 : f32, -2 : i8], "a key" = @a::@b}> {
      nested = {b = #map, a = #set, flag}, text = "caf\C3\A9 // \22q\22 \\", kind = (i32) -> i1,
      sizes = array<i32: 1, -2>, data = dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  } : () -> (!tile, memref<*xf32>)
  %1 = "my.view"(%0#1) : (memref<*xf32>) -> memref<2x4xf32, strided<[?, 1], offset: ?>, 3>
  "my.call"(%0#0) ({
  ^bb0(%f: (i32) -> (i1, i1), %v: vector<2x[4]x!llvm.ptr>):
    "my.jump"(%f)[^bb1] : ((i32) -> (i1, i1)) -> ()
  ^bb1:
    %2 = "my.make"() : () -> ((i32) -> i1)
  }, {
  }) : (!tile) -> ()
}) : () -> ()
"""


def read(text):
    return optimize(text, "none")


def test_attributes_and_types_are_spelled_as_mlir_prints_them():
    theirs = tools.mlir_opt(RICH, "--mlir-print-op-generic", "--mlir-print-local-scope")
    assert read(RICH).strip() == re.sub(r" *// pred.*", "", theirs).strip()


def respaced(text, space):
    """Change the white space between tokens, outside strings and a dialect's own syntax."""
    return re.sub(r'"[^"]*"|<\{order.*?\}>|[ \n]+', lambda m: m[0] if m[0].strip() else space, text)


@pytest.mark.parametrize(
    "variant",
    [
        RICH.replace("\n", "\r\n"),
        RICH.replace("\n", "\r"),
        "\ufeff" + RICH,
        RICH.replace("\n", '  // "é" {[(<\n'),
        RICH.rstrip() + " // no newline",
        RICH.replace(r"\C3\A9", "é").replace(r"\22", r"\""),
        RICH.replace("flag", '"flag" = unit'),
        RICH.replace(", ", ",").replace(" = ", "=").replace("{order=", "{order = "),
        RICH.replace("tensor<4x?xf32", "tensor < 4 x ? x f32"),
        RICH.replace("%0#0", "%0"),
        respaced(RICH, " "),
        respaced(RICH, "\n\t"),
        re.sub(r"([(\[,])", "\\1\n", RICH),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(variant):
    assert read(variant.encode()) == read(RICH)


def test_a_type_may_go_on_after_a_line_that_looks_complete():
    output = read('%0 = "a.b"() : () -> !a.t\n%1 = "a.b"() : () -> !a.t\n<i32>')
    assert "!a.t\n" in output
    assert "!a.t<i32>\n" in output


def test_loose_ops_and_empty_files_get_a_module():
    assert tools.op_names(read('"a.b"() : () -> ()')) == ["builtin.module", "a.b"]
    assert read("// nothing").strip() == tools.generic("").strip()


def test_distinct_attributes_are_numbered_as_they_appear():
    text = (
        '"a.b"() {{a = distinct[{0}]<>, b = distinct[{1}]<>, c = "distinct[9]"}} : () -> ()'.format
    )
    assert read(text(7, 3)) == read(text(0, 1)) != read(text(2, 2))
    assert '"distinct[9]"' in read(text(7, 3))


def test_locations_are_printed_only_on_request():
    text = """#file = loc("k.py":3:1)
        "a.b"() ({ ^bb0(%x: i32 loc("x"(#file))): }) : () -> () loc(#later)
        "a.c"() : () -> ()
        #later = loc(callsite(#file at "main"))
        #unused = loc("nowhere":1:1)"""
    assert "loc" not in read(text)
    output = Reader(locations=True).read(text, name="in.mlir").text()
    inlined = tools.mlir_opt(output, "--mlir-print-debuginfo", "--mlir-print-local-scope")
    assert 'loc("x"("k.py":3:1))' in inlined
    assert 'loc(callsite("k.py":3:1 at "main"))' in inlined
    assert '"a.c"() : () -> () loc("in.mlir":3:9)' in inlined
    assert "nowhere" not in output


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"a.b"(%x) : (i32) -> ()', "1:7: error: value '%x' is not defined"),
        ('%x = "a.b"() : () -> i32\n "a.b"(%x#1) : (i32) -> ()', "2:8: error: value '%x#1' is not"),
        (
            '%x = "a.b"() : () -> i1\n%x = "a.b"() : () -> i1',
            "2:1: error: value '%x' is defined twice",
        ),
        ('"a.b"() ({ "a.c"()[^no] : () -> () }) : () -> ()', "1:20: error: block '^no' is not"),
        ('"a.b"() ({ ^a: ^a: }) : () -> ()', "1:16: error: block '^a' is defined twice"),
        ('"a.b"() : (i32) -> ()', "1:1: error: 'a.b' has 0 operand(s), but 1 operand type(s)"),
        ('%x:2 = "a.b"() : () -> i1', "1:1: error: 'a.b' has 2 result(s), but 1 result type(s)"),
        ('%x:99999999999 = "a.b"() : () -> i1', "1:4: error: expected the number of a result"),
        ('"a.b"() ({\n', "2:1: error: expected an op, found the end of the file"),
        ('"a.b"() {a = "x} : () -> ()', "1:14: error: this string is never closed"),
        ('"a.b"() {a = "\\q"} : () -> ()', "1:15: error: unknown escape"),
        ('"a.b"() {a = [1} : () -> ()', "1:16: error: expected ']', found '}'"),
        ('"a.b"() {a = 1, a = 2} : () -> ()', "1:22: error: this dictionary repeats a key"),
        ('"a.b"() {a = } : () -> ()', "1:14: error: expected 'name = value'"),
        ('"a.b"() {a = #no} : () -> ()', "1:14: error: alias '#no' is not defined"),
        ('#a = [#a]\n"a.b"() {a = #a} : () -> ()', "1:5: error: alias '#a' refers to itself"),
        ('"a.b"() : () -> () loc(#no)', "1:24: error: alias '#no' is never defined"),
        ("\x00\x01\x02", r"1:1: error: expected an op, found '\x00'"),
        (b"// fine\n\x89PNG", "2:1: error: not UTF-8 text (byte 0x89)"),
        ('"a.b"() : () -> ()'.encode("utf-16"), "1:1: error: not UTF-8 text"),
    ],
)
def test_bad_input_gets_a_located_error(text, expected):
    with pytest.raises(InputError) as error:
        read(text)
    assert str(error.value).startswith(f"<string>:{expected}")


def test_a_truncated_file_is_never_accepted():
    start = RICH.index('"builtin.module"')
    for end in range(start + 1, len(RICH.rstrip())):
        with pytest.raises(InputError) as error:
            read(RICH[:end])
        assert error.value.line


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_file_raises_nothing_but_input_errors(seed):
    generator = random.Random(seed)
    outcomes = set()
    for _ in range(150):
        pieces = re.findall(r"\w+|\W", generator.choice([RICH, random_function(3)]))
        for _ in range(generator.randint(1, 2)):
            at = generator.randrange(len(pieces))
            pieces[at : at + generator.randrange(3)] = generator.choices(
                pieces, k=generator.randrange(2)
            )
        try:
            outcomes.add(bool(optimize("".join(pieces), generic=True)))
        except InputError:
            outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ('!f = () -> i32 %0 = "a.b"() : !f', '%0 = "a.b"() : () -> i32'),
        (
            '!f = () -> i1 "a.b"() {a = () -> !f} : () -> ()',
            '"a.b"() {a = () -> (() -> i1)} : () -> ()',
        ),
        (
            '"a.b"() {a = #a.b<(é)// why\n>} : () -> ()',
            '"a.b"() {a = #a.b<(é)// why\n>} : () -> ()',
        ),
    ],
)
def test_rare_spellings(text, clean):
    assert read(text) == read(clean)
    tools.mlir_opt(read(text))


def test_a_location_in_a_comment_is_a_comment():
    lines = ['"my.a"() : () -> () loc("a")', *['"my.b"() : () -> () // was'] * 2]
    text = "\n".join(lines)
    assert optimize(text + " loc(3) above\n") == optimize(text)
