import csv
import random
from dataclasses import replace
from itertools import combinations

import pytest
from ortools.sat.python import cp_model

from samebytes import InputError
from samebytes.memory import Buffer, Problem, solve
from samebytes.memory.table import read_buffers
from samebytes.memory.validator import validate
from tests.support.corpus import corpus_files


def random_problem(seed, count=None):
    """Odd seeds have a conflict graph, and even ones lifetimes."""
    generator = random.Random(seed)
    count = count or generator.randint(1, 10)
    alignments = generator.choice([[1], [1, 1, 2, 4, 8], [3, 4], [4, 8]])
    buffers = [
        Buffer(
            f"b{n}", generator.randint(0, 12), generator.choice(alignments), lower, lower + length
        )
        for n in range(count)
        for lower, length in [(generator.randrange(count), generator.randint(1, 5))]
    ]
    pairs = [pair for pair in combinations(range(count), 2) if generator.random() < 0.45]
    return Problem(buffers, pairs if seed % 2 else None)


def conflicts(problem):
    if problem.conflicts is not None:
        return problem.conflicts
    pairs = combinations(enumerate(problem.buffers), 2)
    return [(i, j) for (i, a), (j, b) in pairs if a.lower < b.upper and b.lower < a.upper]


def optimum(problem):
    model, buffers = cp_model.CpModel(), problem.buffers
    height = model.new_int_var(0, 1000, "height")
    starts = [each.alignment * model.new_int_var(0, 1000, each.name) for each in buffers]
    spans = [
        model.new_fixed_size_interval_var(s, b.size, "")
        for s, b in zip(starts, buffers, strict=True)
    ]
    for start, buffer in zip(starts, buffers, strict=True):
        model.add(start + buffer.size <= height)
    for a, b in conflicts(problem):
        if buffers[a].size and buffers[b].size:
            model.add_no_overlap([spans[a], spans[b]])
    model.minimize(height)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    assert solver.solve(model) == cp_model.OPTIMAL
    return solver.value(height)


def assert_valid(problem, layout):
    offsets, buffers = layout.offsets, problem.buffers
    for a, b in conflicts(problem):
        ends = offsets[a] + buffers[a].size, offsets[b] + buffers[b].size
        assert min(ends) <= max(offsets[a], offsets[b])


def shuffled(problem, seed):
    order = random.Random(seed).sample(range(len(problem.buffers)), len(problem.buffers))
    buffers = [replace(problem.buffers[old], name=f"renamed{new}") for new, old in enumerate(order)]
    pairs = (
        problem.conflicts and [(order.index(b), order.index(a)) for a, b in problem.conflicts][::-1]
    )
    return Problem(buffers, pairs)


@pytest.mark.parametrize("start", range(0, 400, 100))
def test_small_problems_agree_with_cp_sat(start):
    beat_the_bound = 0
    for seed in range(start, start + 100):
        problem = random_problem(seed)
        layout, best = solve(problem), optimum(problem)
        assert_valid(problem, layout)
        assert (layout.height, layout.bound, layout.status) == (best, best, "optimal"), seed
        assert solve(problem, best).height == best
        assert solve(problem, best - 1).status == "infeasible"
        beat_the_bound += best > sum(problem.buffers[row].size for row in layout.peak)
    assert beat_the_bound


@pytest.mark.parametrize("seed", range(60))
def test_alignments_that_share_only_some_factors(seed):
    generator = random.Random(seed)
    buffers = [
        Buffer(f"b{n}", 12 * generator.randint(1, 3), generator.choice([3, 4, 6, 8, 9]))
        for n in range(4)
    ]
    layout = solve(Problem(buffers))
    assert (layout.height, layout.status) == (optimum(Problem(buffers)), "optimal")


def test_padding_counts_in_the_bound():
    layout = solve(Problem([Buffer(f"b{n}", 17 + 7 * n, 16) for n in range(20)]), steps=0)
    assert layout.status == "optimal"


@pytest.mark.parametrize("seed", range(12))
def test_names_and_row_order_change_nothing(seed):
    def placed(problem):
        offsets = solve(problem, steps=200_000).offsets
        return sorted(
            (b.size, b.alignment, at) for b, at in zip(problem.buffers, offsets, strict=True)
        )

    problem = random_problem(seed, 40)
    assert placed(shuffled(problem, seed)) == placed(problem)


def test_the_status_says_why_the_search_stopped():
    ring = Problem([Buffer(str(n), 1) for n in range(5)], [(n, (n + 1) % 5) for n in range(5)])
    outcomes = [
        solve(ring),
        solve(ring, 9, 0),
        solve(ring, 2),
        solve(ring, 2, 0),
        solve(ring, None, 0),
    ]
    statuses = ["optimal", "feasible", "infeasible", "budget spent", "budget spent"]
    assert [each.status for each in outcomes] == statuses
    assert [(each.height, each.bound) for each in outcomes] == [
        (3, 3),
        (3, 2),
        (3, 3),
        (3, 2),
        (3, 2),
    ]


@pytest.mark.parametrize("longest", [20, 60_000])
def test_60000_buffers_get_a_valid_layout(longest):
    generator = random.Random(0)
    buffers = [
        Buffer(str(n), generator.randint(1, 4096), 1 << n % 5, n, n + generator.randint(1, longest))
        for n in range(60_000)
    ]
    layout = solve(Problem(buffers))
    assert layout.bound <= layout.height < 1.5 * layout.bound


@pytest.mark.parametrize("seed", range(20))
def test_the_validator_agrees_with_checking_every_pair(seed):
    problem = random_problem(seed, 8)
    layout, generator = solve(problem), random.Random(seed)
    for row, buffer in enumerate(problem.buffers):
        offsets = list(layout.offsets)
        offsets[row] = buffer.alignment * generator.randrange(8)
        moved = replace(layout, offsets=offsets, height=1000)
        verdicts = []
        for judge in (validate, assert_valid):
            try:
                verdicts.append(judge(problem, moved))
            except AssertionError:
                verdicts.append("bad")
        assert verdicts[0] == verdicts[1]


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (Problem([Buffer("a", -1)]), "negative"),
        (Problem([Buffer("a", 1 << 61)]), "limit"),
        (Problem([Buffer("a", 1)], [(0, 1)]), "not there"),
    ],
)
def test_a_bad_problem_is_refused(problem, expected):
    with pytest.raises(InputError, match=expected):
        solve(problem)


@pytest.mark.parametrize("index", corpus_files("memory/tilelang/INDEX.csv"))
def test_tilelangs_problems_get_their_optimum(index):
    for row in csv.DictReader(index.read_text().splitlines()):
        layout = solve(Problem(read_buffers((index.parent / row["file"]).read_text(), row["file"])))
        # The index rounds an arena up to 16 bytes.
        assert (layout.status, -(-layout.height // 16) * 16) == ("optimal", int(row["optimum"]))


@pytest.mark.parametrize("path", corpus_files("memory/minimalloc/*.csv"))
def test_minimallocs_problems_fit_in_either_direction_of_time(path):
    capacity, buffers = int(path.name.split(".")[1]), read_buffers(path.read_text(), path.name)
    backwards = [replace(each, lower=-each.upper, upper=-each.lower) for each in buffers]
    for problem in (Problem(buffers), shuffled(Problem(backwards), 0)):
        layout = solve(problem, capacity)
        assert_valid(problem, layout)
        assert layout.height <= capacity
