import csv
import io

import pytest

from samebytes import InputError
from samebytes.memory import Buffer
from samebytes.memory.table import read_buffers, write_layout

CLEAN = "id,lower,upper,size\na,0,3,65536\nb é,2,5,8\n"
BUFFERS = [Buffer("a", 65536, 1, 0, 3), Buffer("b é", 8, 1, 2, 5)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("65536", "65.536").replace(";8", ";8,00"),
        "Buffers of my kernel,,,\n\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("65536", '"65,536"').replace(",8", ",8.0"),
        CLEAN.replace("\n", ",\n").replace(",", " , "),
        '"Size","ID","note","Upper","Lower","Alignment"\n65536,a,x,3,0,\n8,"b é",,5,2,1',
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_reads_like_the_clean_one(text):
    assert read_buffers(text, "t.csv") == BUFFERS


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("c,0,1,-4", "buffer 'c': its size, -4, is negative"),
        ("a,0,1,4", "the id 'a' is also in row 2"),
        ("c,3,3,4", "buffer 'c': its lifetime is empty"),
        ("c,0,1", "its size is missing"),
        ("c,0,1,1.5", "its size, '1.5', is not a whole number"),
        ("c,0,1,1.05E+01", "its size, '1.05E+01', is not a whole number"),
        ("c,0,1,1E+999999999", "its size, '1E+999999999', is not a whole number"),
        ('c,0,1,"4\nd,0,1,4', "a quote is never closed"),
        ("\x1b[2J,0,1,-4", r"buffer '\x1b[2J': its size"),
        ("c,0,1,65,536", "it has 5 fields, but the header has 4"),
    ],
)
def test_a_bad_row_is_named(row, expected):
    with pytest.raises(InputError) as error:
        read_buffers(CLEAN + row, "t.csv")
    assert str(error.value).startswith(f"t.csv:4:1: error: row 4: {expected}")


@pytest.mark.parametrize(
    ("delimiter", "sizes", "expected"),
    [
        (",", ['"64,000"', "512"], [64000, 512]),
        (",", ['"64,000"', '"65,536"'], [64000, 65536]),
        (",", ["64.000", "1024.000"], [64, 1024]),
        (";", ["64.000", "512"], [64000, 512]),
        (";", ["64,000", "0,000"], [64, 0]),
        (",", ['"64,000"', '"8,000"'], None),
        (",", ["64.000", "512"], None),
        (",", ["64.512", "512"], None),
        (";", ["64.000", "8.000"], None),
        (";", ["64,000", "512"], None),
        ("\t", ["64,000", "512"], None),
    ],
)
def test_a_mark_is_read_only_as_the_file_explains_it(delimiter, sizes, expected):
    rows = [["id", "lower", "upper", "size"], ["a", "0", "1", sizes[0]], ["b", "0", "1", sizes[1]]]
    text = "\n".join(delimiter.join(row) for row in rows)
    if expected:
        assert [each.size for each in read_buffers(text, "t.csv")] == expected
    else:
        with pytest.raises(InputError, match=r"row 2: its size, '64.\d+', may be 64\d+ or have"):
            read_buffers(text, "t.csv")


def test_the_output_reads_back_and_holds_no_formula():
    assert read_buffers(write_layout(BUFFERS, [0, 8]), "t.csv", repack=True) == BUFFERS
    output = write_layout([Buffer("=1+1", 4, 2), Buffer("-3", 4)], [0, 4])
    assert output == "id,lower,upper,size,alignment,offset\n'=1+1,0,1,4,2,0\n-3,0,1,4,1,4\n"


def test_a_row_of_sums_is_not_taken_for_a_buffer():
    assert len(read_buffers(CLEAN + "total,2,5,16\n", "a.csv")) == 3
    with pytest.raises(InputError, match="row 4: it holds the sums"):
        read_buffers(CLEAN + "Total,2,8,65544\n", "a.csv")


@pytest.mark.parametrize(
    ("cell", "size", "is_doubted"),
    [
        ("1.6E+04", 16000, True),
        ('"1,6E+04"', 16000, True),
        ("16e3", 16000, True),
        ("1.6384E+04", 16384, False),
        ("1.638400000000000000e+04", 16384, False),
        ("9.007199254740993E+15", 2**53 + 1, False),
    ],
)
def test_a_scientific_number_is_read_exactly(cell, size, is_doubted):
    doubts = []
    (buffer,) = read_buffers(f"id,lower,upper,size\na,0,1,{cell}", "t.csv", warn=doubts.append)
    assert (buffer.size, bool(doubts)) == (size, is_doubted)


@pytest.mark.parametrize(
    "name",
    [
        *[f"a{mark}=1+1" for mark in '\r\n\t;,"\x85\u2028'],
        *[f"{lead}=1+1" for lead in ["", " ", "\t", "\r", "\n", "\0", "\ufeff", "'", "''"]],
        *["=1", "@1", "+1", "-1+1", "\uff1d1+1", "'plain", "'-3"],
    ],
)
def test_no_id_breaks_its_row_or_makes_a_formula(name):
    output = write_layout([Buffer(name, 4)], [0])
    for delimiter in ",;\t":
        _, row = csv.reader(io.StringIO(output, newline=""), delimiter=delimiter)
        assert all(cell[0] == "'" or cell[0].isalnum() for cell in row)
    assert read_buffers(output, "t.csv") == [Buffer(name, 4, offset=0)]


def test_offsets_and_gaps_are_read_and_written():
    text = "id,lower,upper,size,gaps,offset\na,0,9,4,1-3 5-6,8\nb,1,3,4,,8\n"
    buffers = read_buffers(text, "t.csv")
    assert buffers[0].spans() == [(0, 1), (3, 5), (6, 9)]
    assert write_layout(buffers, [each.offset for each in buffers]) == text
    with pytest.raises(InputError, match="its gap 5-16 is empty, or not within its lifetime"):
        read_buffers(text.replace("5-6", "5-16"), "t.csv")
