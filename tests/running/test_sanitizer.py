"""`run` gives no number that comes of an access out of bounds, or of a loop that was cut short."""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import samebytes
from samebytes import InputError
from samebytes.running import Device, KernelError, compile_for, run_compiled
from tests.support import radv, shaders, tools
from tests.support.examples import EXAMPLES
from tests.support.lowering import kernel

GRID = "memref<4x4xi32>"
TILE = "memref<2x4xi32, strided<[4, 1], offset: ?>>"
SHARED = "memref<4xi32, #gpu.address_space<workgroup>>"
WRITE = "vector.transfer_write %ones, %m[%n, %n]"
PRELUDE = """%z = arith.constant 0 : index  %one = arith.constant 1 : i32
    %ones = arith.constant dense<1> : vector<2xi32>
    %first = arith.constant dense<[true, false]> : vector<2xi1>\n"""


def run(source, *arguments, **options):
    return samebytes.run(source, *arguments, device=shaders.lavapipe(), **{"grid": 1} | options)


@pytest.mark.parametrize(
    ("access", "last"),
    [
        (f"memref.store %one, %m[%z, %n] : {GRID}", 3),
        (f"%v = memref.load %m[%n, %z] : {GRID}  memref.store %v, %m[%z, %z] : {GRID}", 3),
        (f"affine.store %one, %m[0, symbol(%n) + 1] : {GRID}", 2),
        (f"%v = memref.atomic_rmw addi %one, %m[%z, %n] : (i32, {GRID}) -> i32", 3),
        (f"vector.store %ones, %m[%n, %n] : {GRID}, vector<2xi32>", 2),
        (f"vector.maskedstore %m[%n, %n], %first, %ones : {GRID}, vector<2xi1>, vector<2xi32>", 3),
        (
            f"{WRITE} {{in_bounds = [true]}} : vector<2xi32>, {GRID}",
            2,
        ),
        (
            f"vector.mask %first {{ {WRITE.replace('%n]', '%z]')} : vector<2xi32>, {GRID} }}"
            " : vector<2xi1>",
            3,
        ),
        (
            f"%t = memref.subview %m[%n, 0][2, 4][1, 1] : {GRID} to {TILE}"
            f"  %l = arith.constant 1 : index  memref.store %one, %t[%l, %z] : {TILE}",
            2,
        ),
        (f"%s = memref.alloc() : {SHARED}  memref.store %one, %s[%n] : {SHARED}", 3),
        ("%s = memref.alloca() : memref<4xi32>  memref.store %one, %s[%n] : memref<4xi32>", 3),
        (
            "%s = memref.alloca() : memref<16xi8>"
            "  %at = affine.apply affine_map<(n) -> (4 * n)>(%n)"
            "  %t = memref.view %s[%at][] : memref<16xi8> to memref<2xi32>"
            "  memref.store %one, %t[%z] : memref<2xi32>",
            2,
        ),
    ],
    ids=range(12),
)
def test_each_kind_of_access_is_checked_at_both_ends(access, last):
    text, zeros = kernel(f"%m: {GRID}, %n: index", PRELUDE + access), np.zeros((4, 4), "i4")
    for index in 0, last:
        run(text, zeros, index)
    for index in -2, last + 1, 1 << 20:
        with pytest.raises(KernelError, match="out of bounds") as caught:
            run(text, zeros, index)
        assert caught.value.line == 6


@pytest.mark.parametrize("transpose", ["", ", transpose"])
def test_a_matrix_must_end_within_its_memref(transpose):
    rows, matrix = "memref<9x8xf32>", '!gpu.mma_matrix<8x8xf32, "COp">'
    lead = f"{{leadDimension = 8 : index {transpose}}}"
    body = f"""%z = index.constant 0
        %c = gpu.subgroup_mma_load_matrix %m[%from, %z] {lead} : {rows} -> {matrix}
        gpu.subgroup_mma_store_matrix %c, %m[%to, %z] {lead} : {matrix}, {rows}"""
    text = kernel(f"%m: {rows}, %from: index, %to: index", body, size=8)
    numbers = np.arange(72, dtype="f4").reshape(9, 8)
    assert run(text, numbers, 1, 0)[0][:8].tolist() == numbers[1:].tolist()
    for starts in (2, 0), (0, 2):
        with pytest.raises(KernelError, match="out of bounds"):
            run(text, numbers, *starts)


SQUARE = "memref<2x2xi32, strided<[4, 1], offset: ?>>"
COLUMNS = f"%t = memref.subview %m[0, %n][2, 2][1, 1] : {GRID} to {SQUARE}  %l = index.constant 1"


@pytest.mark.parametrize(
    ("access", "last"),
    [
        (f"{COLUMNS}  memref.store %one, %t[%z, %l] : {SQUARE}", 2),
        (f"{COLUMNS}  vector.transfer_write %ones, %t[%z, %z] : vector<2xi32>, {SQUARE}", 2),
        (f"{WRITE.replace('[%n', '[%z')} {{in_bounds = [true]}} : vector<2xi32>, {GRID}", 2),
        (f"vector.store %ones, %m[%z, %n] : {GRID}, vector<2xi32>", 3),
    ],
    ids=range(4),
)
def test_an_access_may_not_land_in_the_next_row(access, last):
    text, zeros = kernel(f"%m: {GRID}, %n: index", PRELUDE + access), np.zeros((4, 4), "i4")
    assert run(text, zeros, last)[0].any()
    with pytest.raises(KernelError, match="out of bounds"):
        run(text, zeros, last + 1)


CHOICES = {
    "select": f"%v = arith.select %p, %t, %u : {SQUARE}",
    "if": f"""%v = scf.if %p -> {SQUARE} {{ gpu.barrier  scf.yield %t : {SQUARE} }}
        else {{ scf.yield %u : {SQUARE} }}""",
    "for": f"""%trips = arith.index_castui %p : i1 to index
        %v = scf.for %i = %z to %trips step %l iter_args(%old = %u) -> {SQUARE} {{
          memref.store %one, %old[%z, %z] : {SQUARE}  scf.yield %t : {SQUARE} }}""",
}


@pytest.mark.parametrize("choice", CHOICES)
def test_a_view_that_control_flow_chooses_keeps_its_bounds(choice):
    body = f"""{PRELUDE} {COLUMNS}
        %u = memref.subview %other[%l, %z][2, 2][1, 1] : {GRID} to {SQUARE}
        {CHOICES[choice]}  memref.store %one, %v[%z, %column] : {SQUARE}"""
    text = kernel(f"%m: {GRID}, %other: {GRID}, %n: index, %p: i1, %column: index", body)
    zeros = np.zeros((4, 4), "i4")
    assert run(text, zeros, zeros, 3, True, 0)[0][0, 3] == 1
    assert run(text, zeros, zeros, 3, False, 1)[1][1, 1] == 1
    for start, column in (3, 1), (16, 0):
        with pytest.raises(KernelError, match="out of bounds"):
            run(text, zeros, zeros, start, True, column)


def test_an_index_of_a_subview_is_valid_just_where_it_names_an_element():
    part, turned = (
        "memref<3xi32, strided<[?], offset: ?>>",
        "memref<?xi32, strided<[?], offset: ?>>",
    )
    body = f"""{PRELUDE} %t = memref.subview %m[%row, %from][1, 3][1, %step] : {GRID} to {part}
        %u = memref.cast %t : {part} to {turned}  memref.store %one, %u[%n] : {turned}"""
    text = kernel(f"%m: {GRID}, %row: index, %from: index, %step: index, %n: index", body)
    compiled = compile_for(shaders.lavapipe(), samebytes.Reader().read(text))
    cases = [*product([1], [-3, -1, 0, 3, 4, 6], [-2, -1, 0, 1, 3], [0, 1, 2]), (1, 0, 1, 3)]
    for row, first, step, n in [*cases, (4, -4, 4, 1), (-1, 0, 1, 0), (1, 2, -(1 << 31), 2)]:
        arguments = [np.zeros((4, 4), "i4"), row, first, step, n]
        if 0 <= row < 4 and 0 <= first + n * step < 4 and n < 3:
            assert run_compiled(shaders.lavapipe(), compiled, arguments, 1)[0][
                row, first + n * step
            ]
        else:
            with pytest.raises(KernelError, match="out of bounds"):
                run_compiled(shaders.lavapipe(), compiled, arguments, 1)


def test_a_stride_may_be_negative():
    row, back = "memref<4xi32>", "memref<4xi32, strided<[?], offset: 3>>"
    body = f"""{PRELUDE} %t = memref.subview %m[3][4][%n] : {row} to {back}
        %v = vector.transfer_read %t[%z], %one : {back}, vector<4xi32>
        vector.store %v, %o[%z] : {row}, vector<4xi32>"""
    numbers = np.arange(4, dtype="i4")
    result = run(kernel(f"%m: {row}, %o: {row}, %n: index", body), numbers, numbers, -1)
    assert result[1].tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("cast", "type", "fitting", "others"),
    [
        ("arith.index_cast", "i64", [-(1 << 31), (1 << 31) - 1], [1 << 31, 1 << 32, -(1 << 32)]),
        ("index.casts", "i64", [-5], [1 << 32]),
        ("arith.index_castui", "i64", [(1 << 31) - 1], [1 << 31, -1]),
        ("arith.index_castui", "i32", [(1 << 31) - 1], [-1]),
        ("index.castu", "i32", [7], [-1]),
    ],
)
def test_a_number_that_no_index_can_hold_is_reported(cast, type, fitting, others):
    body = f"%i = {cast} %n : {type} to index  memref.store %i, %m[] : memref<index>"
    text, out = kernel(f"%m: memref<index>, %n: {type}", body), np.zeros((), "i8")
    assert [run(text, out, each)[0] for each in fitting] == fitting
    for each in others:
        with pytest.raises(KernelError, match="needs over 32 bits"):
            run(text, out, each)


@pytest.mark.parametrize("lanes", [2, 8])
def test_each_lane_of_a_vector_of_indices_must_fit(lanes):
    wide, indices = f"vector<{lanes}xi64>", f"vector<{lanes}xindex>"
    body = f"""%z = index.constant 0  %v = vector.load %a[%z] : memref<{lanes}xi64>, {wide}
        %i = arith.index_cast %v : {wide} to {indices}
        vector.store %i, %m[%z] : memref<{lanes}xindex>, {indices}"""
    text = kernel(f"%a: memref<{lanes}xi64>, %m: memref<{lanes}xindex>", body)
    numbers = np.arange(lanes)
    assert run(text, numbers, 0 * numbers)[1][1] == 1
    with pytest.raises(KernelError, match="needs over 32 bits"):
        run(text, numbers << 32, numbers)


TOP = (1 << 31) - 1
EDGES = [0, 1, -1, 2, -2, 3, 30, 31, 32, 46_340, -46_341, 1 << 30, TOP, -TOP - 1]


def unsigned(number):
    return number % (1 << 64)


# What 64 bits give. An op without a sign is also reported for an operand that has one.
ARITHMETIC = {
    "arith.addi": lambda a, b: a + b,
    "index.sub": lambda a, b: a - b,
    "arith.muli": lambda a, b: a * b,
    "index.mul": lambda a, b: a * b,
    "arith.shli": lambda a, b: a << b,
    "index.shrs": lambda a, b: a >> b,
    "arith.shrui": lambda a, b: unsigned(a) >> b,
    "arith.floordivsi": lambda a, b: a // b,
    "index.divu": lambda a, b: unsigned(a) // unsigned(b),
    "arith.remui": lambda a, b: unsigned(a) % unsigned(b),
    "math.ipowi": lambda a, b: a**b,
}


@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_on_indices_gives_what_64_bits_would_or_is_reported(name):
    body = f"""%r = "{name}"(%a, %b) : (index, index) -> index
        memref.store %r, %m[] : memref<index>"""
    program = samebytes.Reader().read(kernel("%m: memref<index>, %a: index, %b: index", body))
    compiled, has_no_sign = compile_for(shaders.lavapipe(), program), name.endswith(("u", "ui"))
    seconds = [b for b in EDGES if b] if "div" in name or "rem" in name else EDGES
    if "sh" in name or "pow" in name:
        seconds = [0, 1, 2, 3, 30, 31]
    for a, b in product(EDGES, seconds):
        exact, arguments = ARITHMETIC[name](a, b), [np.zeros((), "i8"), a, b]
        try:
            assert run_compiled(shaders.lavapipe(), compiled, arguments, 1)[0] == exact
        except KernelError as error:
            assert "needs over 32 bits" in str(error)
            assert not -TOP - 1 <= exact <= TOP or (has_no_sign and a < 0)


PAIR = "%v = vector.broadcast %n : index to vector<2xindex>"
WIDE = "%v = vector.broadcast %n : index to vector<5xindex>"
COUNT = "%next = index.add %sum, %l"


@pytest.mark.parametrize(
    ("work", "fitting", "result", "other"),
    [
        (
            "%r = affine.apply affine_map<(n) -> ((n * 4) floordiv 8)>(%n)",
            1 << 28,
            1 << 27,
            1 << 30,
        ),
        ("%r = affine.min affine_map<(n) -> (n + 1, 5)>(%n)", TOP - 1, 5, TOP),
        (f"{PAIR}  %r = vector.reduction <add>, %v : vector<2xindex> into index", 7, 14, 1 << 30),
        (
            f"""{WIDE}  %w = arith.muli %v, %v : vector<5xindex>
            %r = vector.extract %w[4] : index from vector<5xindex>""",
            46_340,
            46_340**2,
            1 << 16,
        ),
        (
            f"""%step = index.constant {1 << 30}
            %r = scf.for %i = %z to %n step %step iter_args(%sum = %z) -> index {{
              {COUNT}  scf.yield %next : index }}""",
            1 << 30,
            1,
            TOP,
        ),
        (
            f"""%r = affine.for %i = 0 to %n step {1 << 30} iter_args(%sum = %z) -> index {{
              {COUNT}  affine.yield %next : index }}""",
            1 << 30,
            1,
            TOP,
        ),
        (
            """%t = memref.reinterpret_cast %m to offset: [0], sizes: [5], strides: [%n]
              : memref<1xindex> to memref<5xindex, strided<[?]>>  %at = index.constant 4
            %r = memref.load %t[%at] : memref<5xindex, strided<[?]>>""",
            0,
            9,
            1 << 30,
        ),
    ],
    ids=["apply", "min", "reduction", "lanes", "scf.for", "affine.for", "strides"],
)
def test_an_index_that_wraps_within_another_op_is_reported(work, fitting, result, other):
    body = f"""%z = index.constant 0  %l = index.constant 1  {work}
        memref.store %r, %m[%z] : memref<1xindex>"""
    text = kernel("%m: memref<1xindex>, %n: index", body)
    assert run(text, np.array([9]), fitting)[0] == result
    with pytest.raises(KernelError, match="needs over 32 bits"):
        run(text, np.array([9]), other)


def test_a_lane_that_is_masked_off_may_overflow():
    body = f"""{PRELUDE} {PAIR}
        %r = vector.mask %first {{ vector.reduction <add>, %v : vector<2xindex> into index }}
          : vector<2xi1> -> index
        memref.store %r, %m[] : memref<index>"""
    assert run(kernel("%m: memref<index>, %n: index", body), np.array(0), TOP)[0] == TOP


def test_a_global_that_is_defined_elsewhere_is_refused():
    body = """%g = memref.get_global @g : memref<i32>  %v = memref.load %g[] : memref<i32>
        memref.store %v, %m[] : memref<i32>"""
    text = kernel("%m: memref<i32>", body, around="memref.global @g : memref<i32>")
    with pytest.raises(InputError, match="defined elsewhere"):
        run(text, np.zeros((), "i4"))


def test_a_tile_may_reach_past_the_edge_if_no_access_does():
    body = f"""{PRELUDE} %t = memref.subview %m[%n, 0][2, 4][1, 1] : {GRID} to {TILE}
        memref.store %one, %t[%z, %z] : {TILE}"""
    assert run(kernel(f"%m: {GRID}, %n: index", body), np.zeros((4, 4), "i4"), 3)[0][3, 0] == 1


def test_too_large_a_grid_fails_with_the_line_and_the_first_thread(tmp_path):
    example = EXAMPLES[0]
    names = [tmp_path / f"{n}.npy" for n in range(3)]
    for name in names:
        np.save(name, np.zeros((256, 256), "f4"))
    arguments = [example.path, *names, "--grid", "17,16", "-o", tmp_path / "out.npz"]
    result = tools.samebytes("run", *arguments, env=os.environ | shaders.lavapipe_environment())
    place, _, message = result.stderr.partition(": ")
    assert "memref.load" in example.path.read_text().splitlines()[int(place.split(":")[1]) - 1]
    assert message.endswith("out of bounds, in thread (0, 0, 0) of workgroup (16, 0, 0)\n")
    assert (result.returncode, (tmp_path / "out.npz").exists()) == (1, False)


def test_a_loop_that_the_driver_cuts_short_is_refused():
    source, out = Path(__file__).parent / "cases/run_sum.mlir", np.zeros(1, "f4")
    assert run(source, np.ones(100_000, "f4"), out)[1] == 100_000
    debians = list(radv.SYSTEM_DRIVERS.glob("lvp_icd*.json")) or tools.missing("Debian's lavapipe")
    with Device(environment={"VK_ICD_FILENAMES": str(debians[0])}) as device:
        assert samebytes.run(source, np.ones(60_000, "f4"), out, grid=1, device=device)[1] == 60_000
        try:
            (_, total) = samebytes.run(source, np.ones(100_000, "f4"), out, grid=1, device=device)
        except InputError as error:
            assert "ended a loop of 'sum' early" in error.message
        else:
            assert total == 100_000
