import os
from collections import Counter

import pytest

from samebytes.races.findings import DEADLOCK, FAULTY, OPEN, PROVED, RACES
from samebytes.races.verdicts import examine
from tests.races.interleavings import Pipeline

SEEDS = int(os.environ.get("SAMEBYTES_SEEDS", "80"))


@pytest.mark.parametrize("first", range(0, SEEDS, 40))
def test_a_verdict_holds_in_every_order_of_the_threads(first):
    verdicts = Counter()
    for seed in range(first, first + 40):
        pipeline = Pipeline(seed)
        found = examine(pipeline.kernel())
        verdicts[found.verdict] += 1
        if found.verdict == PROVED:
            assert not any(pipeline.faults(trips) for trips in (*range(10), 31, 40)), seed
        for fault in found.shown:
            kind = "race" if fault.kind in RACES else DEADLOCK
            assert kind in pipeline.faults(fault.arguments["trips"]), seed
    assert verdicts[PROVED] >= 5 <= verdicts[FAULTY]
    assert verdicts[OPEN] <= 8


def test_a_fault_of_a_late_trip_is_shown_with_the_fewest_trips():
    pipeline = Pipeline(0)
    pipeline.stages, pipeline.threads = (
        2,
        [
            [(None, "wait", 101, 1), (None, "write", 0), (None, "arrive", 100, 0)],
            [(None, "wait", 100, 0), (None, "arrive", 101, 0), (("eq", 200), "read", 0)],
        ],
    )
    pipeline.counts = {100: 1, 101: 1}
    (race,) = examine(pipeline.kernel()).shown
    assert race.arguments == {"trips": 203}
    assert sorted(each["loop"] for each in race.trips) == [200, 202]
