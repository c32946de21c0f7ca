from textwrap import dedent

import pytest

from samebytes.races.findings import IN_FLIGHT, MOVED
from samebytes.triton import enable, races
from tests.plugins.triton.kernels import HOPPER, RADEON
from tests.plugins.triton.races import shapes
from tests.plugins.triton.races.compiling import APART, SIGNATURE, Tensor, compiled, mended

on_both = pytest.mark.parametrize("target", [HOPPER, RADEON], ids=["sm_90", "gfx942"])


@on_both
@pytest.mark.parametrize("name", shapes.RACY)
def test_a_race_is_shown_and_the_barrier_that_is_advised_mends_it(name, target, tmp_path):
    body = shapes.RACY[name]
    found = races(compiled(body, tmp_path, target))
    lines = [each.strip() for each in dedent(body).strip().splitlines()]
    line = 6 + lines.index("# barrier") + 1
    assert found.shown, found
    assert any(f".py:{line}" in each.advice for each in found.shown), found
    twin = races(compiled(mended(body), tmp_path, target))
    assert twin.verdict == "proved", twin


def test_a_report_has_the_lines_the_element_and_the_warps(tmp_path):
    (fault,) = races(compiled(shapes.FILL_THEN_OVERWRITE, tmp_path), *APART, 1000, 0).shown
    assert [each.line for each in fault.places] == [6, 8]
    assert (fault.buffer, fault.element, fault.address) == ("b", 1000, 4000)
    assert (fault.threads, fault.warps) == ((122, 0), (3, 0))  # Each has four elements of 512.
    assert "Thread 122, of warp 3, writes element 1,000 of b:" in str(fault)
    assert "tl.store(b + n, 1.0)" in str(fault)


@on_both
def test_a_load_that_the_pipeliner_has_moved_is_its_fault(target, tmp_path):
    fault = races(compiled(shapes.PIPELINED_RECURRENCE, tmp_path, target)).shown[0]
    assert (fault.kind, fault.cause) == (MOVED, "Triton's pipeliner made this.")


@pytest.mark.parametrize("step", [0, 256])
@pytest.mark.parametrize(("trips", "stages"), [(2, 2), (2, 3), (3, 3), (4, 3)])
def test_a_moved_load_is_found_after_its_copies_or_its_loop_are_gone(step, trips, stages, tmp_path):
    body = f"""
        at = tl.arange(0, 256)
        for i in tl.range(0, {trips}, num_stages={stages}):
            tl.store(a + (i + 1) * {step} + at, tl.load(a + i * {step} + at) + 1)
    """
    assert races(compiled(body, tmp_path, RADEON)).shown[0].kind == MOVED


def test_a_moved_load_whose_first_copy_is_merged_with_that_of_another(tmp_path):
    body = """
        at = tl.arange(0, 256)
        for i in tl.range(0, n, num_stages=2):
            tl.store(a + i * 512 + at, tl.load(a - i * 256 + at) + 1)
            tl.store(b + i * 256 + at, tl.load(a + i * 512 + at))
    """
    fault = races(compiled(body, tmp_path, RADEON), *APART, 1, 0).shown[0]
    assert (fault.kind, [each.line for each in fault.places]) == (MOVED, [9, 8])


def test_two_static_loops_are_not_taken_for_a_pipeline(tmp_path):
    body = """
        rows = ()
        for i in tl.static_range(2):
            rows += (tl.load(a + i * 256 + tl.arange(0, 256)),)
        for i in tl.static_range(2):
            tl.store(a + (i + 1) * 256 + tl.arange(0, 256), rows[i])
    """
    assert races(compiled(body, tmp_path, RADEON)).verdict == "proved"


def test_a_store_and_its_moved_read_back_on_one_line(tmp_path):
    body = """
        at, total = tl.arange(0, 256), tl.zeros([256], tl.float32)
        for i in tl.range(0, n, num_stages=3):
            tl.store(a + i * 256 + at, total + 1); total += tl.load(a + i * 256 + at)
    """
    assert races(compiled(body, tmp_path, RADEON)).shown[0].kind == MOVED


def test_without_lines_a_pipeline_that_reads_what_it_writes_is_open(tmp_path):
    with enable():
        found = races(compiled(shapes.PIPELINED_RECURRENCE, tmp_path, RADEON))
    assert "it has no lines" in found.open[0].reason


@pytest.mark.parametrize(
    "index", ["((at.to(tl.int64) << 32) + n).to(tl.int32)", "at.to(tl.uint32) * 2654435761 >> 28"]
)
def test_an_index_that_is_meant_to_wrap(index, tmp_path):
    body = f"at = tl.arange(0, 128)\ntl.store(ids + ({index}), at)"
    assert races(compiled(body, tmp_path)).verdict != "proved"


def test_a_load_within_a_function_of_elements_is_open(tmp_path):
    helpers = """
        @triton.jit
        def read(address):
            return tl.load(address.to(tl.pointer_type(tl.float32)))
    """
    body = """
        at = tl.arange(0, 128)
        tl.store(a + at, tl.map_elementwise(read, a.to(tl.int64) + 8 * at))
    """
    assert races(compiled(body, tmp_path, helpers=helpers)).verdict == "open"


@pytest.mark.parametrize(
    "body",
    [
        "for row in tl.static_range(4):\n    tl.store(ids + row * stride + at, at + row)",
        "tl.store(ids + at, 0)\nfor i in range(1, n):\n    tl.store(ids + i * stride + at, at)",
    ],
)
def test_a_constant_number_of_strides_keeps_rows_apart(body, tmp_path):
    assert races(compiled(f"at = tl.arange(0, 256)\n{body}", tmp_path)).verdict == "proved"


def test_a_launch_of_no_programs_has_no_race(tmp_path):
    kernel = compiled(shapes.COUNTER, tmp_path)
    assert races(kernel, *APART, 0, 0, grid=[0]).verdict == "proved"


SAFE = {
    "lanes that a mask throws away": """
        at = tl.arange(0, 256)
        tl.store(a + at, tl.load(a + tl.minimum(at, n - 1)) * 2, mask=at < n)
    """,
    "in place": "at = tl.arange(0, 1024)\ntl.store(a + at, tl.load(a + at) + 1)",
    "in place, with copies": "at = tl.arange(0, 16)\ntl.store(a + at, tl.load(a + at) + 1)",
    "a scalar in place": "tl.store(a, tl.load(a) + 1)",
    "a scalar under its own condition": "if tl.load(ids) == 0:\n    tl.store(ids, 1)",
    "a scalar read back": "tl.store(a, 1.0)\ntl.store(b, tl.load(a + n))",
    "a norm in place": """
        at = tl.arange(0, 512)
        row = tl.load(a + at)
        tl.store(a + at, row / tl.sum(row))
    """,
    "pipelined in place": """
        for start in tl.range(0, n, 512, num_stages=3):
            at = start + tl.arange(0, 512)
            tl.store(a + at, tl.load(a + at) + 1)
    """,
    "halves that masks keep apart": """
        at = tl.arange(0, 256)
        tl.store(a + n + at, tl.load(a + at, mask=at < n), mask=at < n)
    """,
    "atomics": "tl.atomic_add(a + tl.arange(0, 256) // 2, 1.0)\ntl.atomic_add(a, 1.0)",
    "one value many times": "tl.store(b + tl.zeros([256], tl.int32), tl.load(a))",
    "one constant twice": "tl.store(b + tl.arange(0, 256), 0.0)\ntl.store(b + n, 0.0)",
    "two arms": """
        at = tl.arange(0, 256)
        if n > 0:
            tl.store(a + at, 1.0)
        else:
            tl.store(b + at, tl.load(a + 255 - at))
    """,
    "a row that data chooses": """
        row = a + tl.load(ids) * stride + tl.arange(0, 512)
        tl.store(row, tl.load(row) * 2)
    """,
    "a permutation by divisions": """
        at = tl.program_id(0) * 512 + tl.arange(0, 512)
        moved = at // 3600 + at // 16 % 15 * 7 + at // 240 % 15 * 105 + at % 16 * 1575
        tl.store(b + moved, tl.load(a + at), mask=at < 7 * 3600)
    """,
    "a gather": "at = tl.arange(0, 256)\ntl.store(b + at, tl.load(a + tl.load(ids + at)))",
}


@on_both
@pytest.mark.parametrize("name", SAFE)
def test_what_is_safe_in_any_layout_is_proved_without_a_note(name, target, tmp_path):
    found = races(compiled(SAFE[name], tmp_path, target))
    assert (found.verdict, found.notes) == ("proved", []), found


def test_a_quotient_and_a_remainder_by_an_argument_tell_rows_apart(tmp_path):
    body = "at = tl.arange(0, 256)\ntl.store(b + at // n * stride + at % n, tl.load(a + at))"
    assert races(compiled(body, tmp_path)).verdict == "proved"


def test_an_assumption_rules_out_arguments(tmp_path):
    body = "at = tl.arange(0, 128)\ntl.store(a + n + at, tl.load(a + at))"
    assert races(compiled(body, tmp_path)).shown
    assert races(compiled(f"tl.assume(n >= 256)\n{body}", tmp_path)).verdict == "proved"


ACROSS_A_REDUCTION = """
    at = tl.arange(0, 256)
    tl.store(a + at, 1.0)
    total = tl.sum(tl.load(b + tl.arange(0, SIZE)))
    tl.store(ids + at, (tl.load(a + 255 - at) + total).to(tl.int32))
"""


@on_both
def test_a_lucky_layout_is_told(target, tmp_path):
    body = "at = tl.arange(0, 1024)\ntl.store(a + at, 1.0)\ntl.store(b + at, tl.load(a + at))"
    found = races(compiled(body, tmp_path, target))
    assert found.verdict == "proved"
    assert "only because this layout gives both to one thread" in found.notes[0]


@on_both
def test_a_change_of_layout_within_a_warp_orders_a_read_before_a_write(target, tmp_path):
    body = """
        at = tl.arange(0, 256)
        tl.store(b + n + at, tl.load(a + at) + tl.load(ids + at))
    """
    kernel = compiled(body, tmp_path, target, num_warps=1)
    a, _, ids = APART
    assert "convert_layout" in kernel.asm["ttgir"]
    assert races(kernel, a, a, ids, 0, 0).verdict == "proved"


def test_a_shift_that_only_a_change_of_layout_protects_is_told(tmp_path):
    body = "at = tl.arange(0, 256)\ntl.store(a + n + at, tl.load(a + at))"
    assert "the compiler has added a barrier" in races(compiled(body, tmp_path)).notes[0]


@on_both
def test_the_barrier_of_a_reduction_counts_only_where_there_is_one(target, tmp_path):
    found = races(compiled(ACROSS_A_REDUCTION.replace("SIZE", "4096"), tmp_path, target))
    assert found.verdict == "proved"
    assert "only because the compiler has added a barrier" in found.notes[0]
    assert races(compiled(ACROSS_A_REDUCTION.replace("SIZE", "16"), tmp_path, target)).shown


@pytest.mark.parametrize(
    ("between", "verdict"),
    [
        ("if n > 3:\n    tl.debug_barrier()", ["faulty", "proved", "faulty"]),
        ("for _ in range(n):\n    tl.debug_barrier()", ["faulty", "proved", "faulty"]),
    ],
)
def test_a_barrier_that_may_be_skipped(between, verdict, tmp_path):
    body = dedent(shapes.CLEAR_THEN_ADD).replace("# barrier", between)
    kernel = compiled(body, tmp_path)
    found = [races(kernel), races(kernel, *APART, 4, 0), races(kernel, *APART, 0, 0)]
    assert [each.verdict for each in found] == verdict


def test_tensors_are_apart_unless_a_launch_shows_that_they_overlap(tmp_path):
    kernel = compiled("at = tl.arange(0, 1024)\ntl.store(b + at, tl.load(a + at))", tmp_path)
    a, _, ids = APART
    assert races(kernel).verdict == races(kernel, *APART, 0, 0).verdict == "proved"
    assert races(kernel, a, a, ids, 0, 0).verdict == "proved"
    (fault,) = races(kernel, a, Tensor(a.start + 16), ids, 0, 0).shown
    assert (fault.buffer, fault.other_buffer) == ("a", "b")


def test_strides_keep_rows_apart_unless_a_launch_shows_otherwise(tmp_path):
    body = """
        rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
        tl.store(b + rows * stride + columns, tl.load(a + rows * 64 + columns), mask=columns < n)
    """
    kernel = compiled(body, tmp_path)
    assert races(kernel).notes == ["No launch gave stride, so we took strides to keep rows apart."]
    assert str(races(kernel, *APART, 50, 50)) == "The kernel is proved free of races."
    assert races(kernel, *APART, 50, 40).shown[0].cause == "One store has an address twice."


@pytest.mark.parametrize(
    ("body", "reason", "line"),
    [
        ("at = tl.arange(0, 256)\ntl.store(b + tl.load(ids + at), at)", "loaded data", 7),
        ("tl.store(a + tl.arange(0, 256), 1.0)\ntl.store(a + tl.load(ids), 2.0)", "loaded data", 7),
        (
            "x = tl.load(a + tl.arange(0, 16))\ntl.store(b + tl.cumsum(x).to(tl.int32), x)",
            "a value that we do not follow",
            7,
        ),
        (
            "made = tl.load(ids.to(tl.pointer_type(tl.int64))).to(tl.pointer_type(tl.float32))\n"
            "tl.store(made + tl.arange(0, 128), tl.load(a + tl.arange(0, 128)))",
            "cannot rule out",
            7,
        ),
    ],
)
def test_an_address_that_depends_on_data_is_open_with_its_line(body, reason, line, tmp_path):
    found = races(compiled(body, tmp_path))
    assert found.verdict == "open"
    assert reason in found.open[0].reason
    assert line in [each.line for each in found.open[0].places]


@pytest.mark.parametrize("how", ["", "noinline=True"])
def test_a_callee_is_followed(how, tmp_path):
    helpers = f"""
        @triton.jit({how})
        def fill(target, n):
            if n == 0:
                return
            tl.store(target + tl.arange(0, 256), 1.0)
    """
    body = (
        "for _ in range(2):\n    fill(a, n)\n# barrier\ntl.store(b + tl.arange(0, 256), tl.load(a))"
    )
    (fault,) = races(compiled(body, tmp_path, helpers=helpers)).shown
    assert fault.places[0].source == "tl.store(target + tl.arange(0, 256), 1.0)"
    assert fault.arguments["n"] != 0
    assert races(compiled(mended(body), tmp_path, helpers=helpers)).verdict == "proved"


DESCRIPTOR = "tiles = tl.make_tensor_descriptor(a, [n, 64], [64, 1], [16, 64])\n"


@on_both
def test_descriptors_in_place_are_proved(target, tmp_path):
    body = """for row in tl.range(0, n, 16, num_stages=3):
    tiles.store([row, 0], tiles.load([row, 0]) * 2)"""
    found = races(compiled(DESCRIPTOR + body, tmp_path, target))
    assert found.verdict == "proved", found


@on_both
def test_a_descriptor_and_a_pointer_are_one_buffer(target, tmp_path):
    body = """tl.store(b + tl.arange(0, 1024), tl.reshape(tiles.load([0, 0]), [1024]))
tl.store(a + 1024 + tl.arange(0, 1024), 1.0)
for row in tl.range(16, n, 16, num_stages=2):
    tl.store(a + row * 64 + 1023 - tl.arange(0, 1024), 2.0)
    tl.store(b + row * 64 + tl.arange(0, 1024), tl.reshape(tiles.load([row, 0]), [1024]))"""
    assert races(compiled(DESCRIPTOR + body, tmp_path, target)).shown


def test_a_bulk_store_that_is_still_in_flight(tmp_path):
    body = """for row in tl.range(0, n, num_stages=2):
    a.store([0, 0], tl.full([16, 64], row, tl.float32) + tl.load(b + row))"""
    signature = SIGNATURE | {"a": "tensordesc<fp32[16,64]>"}
    fault = races(compiled(body, tmp_path, signature=signature)).shown[0]
    assert (fault.kind, fault.advice) == (IN_FLIGHT, "Give the loop `num_stages=1`.")
