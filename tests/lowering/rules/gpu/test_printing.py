"""Printing, assertions and globals: what gives a kernel a buffer that is no argument."""

import ctypes

import numpy as np
import pytest

from samebytes import InputError
from samebytes.running import KernelError
from tests.support import lowering, shaders
from tests.support.lowering import kernel

VALUES = """%t = gpu.global_id x  %b = arith.constant -2 : i8  %l = arith.constant -5000000000 : i64
    %h = arith.constant 0.5 : f16  %d = arith.constant 0.1 : f64  %p = arith.constant true
    %c = arith.constant 65 : i32"""
PRINT = f"""{VALUES} gpu.printf "%lld|%d %hhu %lld %lx|%5.2f %.17g %a|%d%% %c\\n",
    %t, %b, %b, %l, %l, %h, %d, %h, %p, %c : index, i8, i8, i64, i64, f16, f64, f16, i1, i32"""


def test_each_thread_prints_as_c_would_in_the_order_of_threads():
    text = kernel("", f'{PRINT} gpu.printf "end\\n"', size=16)
    line = "|-2 254 -5000000000 fffffffed5fa0e00| 0.50 0.10000000000000001 0x1p-1|1% A\nend\n"
    run = lowering.run(text, grid=9, features=lowering.ALL_TYPES)
    assert (run.printed, run.warnings) == ("".join(f"{n}{line}" for n in range(144)), [])


@pytest.mark.parametrize(
    ("type", "letters", "values"),
    [
        ("i32", "d hhd hu u o x X", [0, 65857, -200]),
        ("f64", "f E g a A", [0.0, -1.96875, 1e-7, np.inf, -np.nan]),
    ],
)
def test_flags_widths_and_lengths_mean_what_they_do_in_c(type, letters, values):
    layouts = ["", "+", " 9", "-9", "012", "#.3", "+08.3", ".0", "#09.1"]
    formats = [f"%{layout}{letter}|" for letter in letters.split() for layout in layouts]
    body = " ".join(f'gpu.printf "{each}", %x : {type}' for each in formats)
    for value in values:
        text, expected = ctypes.create_string_buffer(64), ""
        for each in formats:
            passed = ctypes.c_double(value) if type == "f64" else value
            ctypes.CDLL(None).snprintf(text, len(text), each.encode(), passed)
            expected += text.value.decode()
        assert (
            lowering.run(kernel(f"%x: {type}", body), value, features=["float64"]).printed
            == expected
        )


def test_a_full_log_keeps_whole_lines_and_says_so():
    run = lowering.run(kernel("", 'gpu.printf "line\\n"', size=128), grid=600)
    assert set(run.printed.splitlines()) == {"line"}
    assert 65_000 < run.printed.count("\n") < 76_800
    assert "printed more than its log holds" in run.warnings[0]


def test_debug_printf_needs_no_buffer():
    features = [*lowering.ALL_TYPES, "debug-printf"]
    text = kernel("", f'{VALUES} gpu.printf "%lld %d %f%%", %t, %l, %h : index, i64, f16')
    result = lowering.compiled(text, features=features)
    assert result.interfaces[0].log_binding is None
    assert '"%d %ld %f%%"' in shaders.disassemble(result.shader.spirv())
    assert lowering.run(text, features=features).printed == ""  # It is for a validation layer.


@pytest.mark.parametrize(
    ("format", "expected"),
    [("%f", "%f cannot print i32"), ("%s", "%s cannot"), ("%d %d", "2 conversions for 1")],
)
def test_a_format_must_fit_its_values(format, expected):
    with pytest.raises(InputError, match=expected):
        lowering.compiled(kernel("", f'%t = gpu.thread_id x  gpu.printf "{format}", %t : index'))


@pytest.mark.parametrize(
    ("barrier", "written"), [("", [0, 1, 2, -1]), ("gpu.barrier", [0, 1, 2, 3])]
)
def test_a_thread_stops_at_a_failed_assertion_unless_others_would_wait_for_it(barrier, written):
    body = f"""%t = gpu.thread_id x  %ok = index.cmp ult(%t, %n)
        cf.assert %ok, "100% \\22out\\22"
        {barrier}  memref.store %t, %m[%t] : memref<4xindex>"""
    text, start = kernel("%m: memref<4xindex>, %n: index", body, size=4), np.full(4, -1)
    assert lowering.run(text, start, 4)[0].tolist() == [0, 1, 2, 3]
    with pytest.raises(KernelError, match='failed: 100% "out"') as caught:
        lowering.run(text, start, 3)
    assert caught.value.run[0].tolist() == written


COUNTING = """%g = memref.get_global @g : memref<2xi32>  %z = index.constant 0
    %c1 = index.constant 1  %step = memref.load %g[%c1] : memref<2xi32>
    %t = gpu.global_id x  {}  memref.store %old, %m[%t] : memref<6xi32>"""
ADD = "%old = memref.atomic_rmw addi %step, %g[%z] : (i32, memref<2xi32>) -> i32"
PRIVATE = 'memref.global "private" @g : memref<2xi32> = dense<[100, -3]>'


def test_a_global_that_changes_is_one_buffer_for_all_workgroups():
    text = kernel("%m: memref<6xi32>", COUNTING.format(ADD), PRIVATE, size=2)
    assert sorted(lowering.run(text, np.zeros(6, "i4"), grid=3)[0]) == [85, 88, 91, 94, 97, 100]
    (variable,) = lowering.compiled(text).interfaces[0].globals
    assert (variable.binding, variable.initial) == (1, "64000000fdffffff")


@pytest.mark.parametrize(("around", "count"), [(PRIVATE, 0), (PRIVATE.replace('"private"', ""), 1)])
def test_one_that_nothing_can_change_needs_no_buffer(around, count):
    text = kernel(
        "%m: memref<6xi32>", COUNTING.format("%old = arith.muli %step, %step : i32"), around
    )
    assert len(lowering.compiled(text).interfaces[0].globals) == count
    assert lowering.run(text, np.zeros(6, "i4"), grid=6)[0].tolist() == [9] * 6
