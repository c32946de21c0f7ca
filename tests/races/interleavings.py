"""Random pipelines, and a judge that tries every order of their threads for one number of trips.

A thread is a list of `(condition, action, ...)`, run once in each trip. The judge shares nothing
with the engine.
"""

import random

from samebytes.races.findings import Place
from samebytes.races.kernels import (
    Access,
    Await,
    Barrier,
    Branch,
    Buffer,
    Input,
    Kernel,
    Loop,
    Origin,
    Setup,
    Signal,
)
from samebytes.races.terms import THREAD, ZERO, apply, constant, variable

TRIPS, FULL, EMPTY = 1, 100, 101


class Pipeline:
    """One producer and one or two consumers, with a few faults planted, or none."""

    def __init__(self, seed):
        self.random = choose = random.Random(seed)
        self.stages, consumers = choose.randint(1, 4), choose.randint(1, 2)
        self.counts = {FULL: 1, EMPTY: consumers}
        producer = [("wait", EMPTY, 1), ("write", 0), ("arrive", FULL, 0)]
        consumer = [("wait", FULL, 0), ("read", 0), ("arrive", EMPTY, 0)]
        self.threads = [
            [(None, *each) for each in steps] for steps in [producer, *[consumer] * consumers]
        ]
        for _ in range(choose.choice([0, 1, 1, 1, 2])):
            self.plant(choose.choice(self.threads))

    def plant(self, steps):
        choose, at = self.random, self.random.randrange(len(steps))
        late = choose.choice([("ne", choose.randrange(30)), ("lt", choose.randrange(30))])
        match choose.choice("swap skip skip shift extra extra count".split()):
            case "swap":
                steps[at - 1], steps[at] = steps[at], steps[at - 1]
            case "skip":
                steps[at] = (late, *steps[at][1:])
            case "shift":
                steps[at] = (*steps[at][:-1], steps[at][-1] + 1)
            case "extra":
                kind = choose.choice(["read", "write"])
                steps.insert(at, (("eq", choose.randrange(30)), kind, choose.randrange(4)))
            case "count":
                self.counts[EMPTY] = choose.randint(1, 3)

    def actions(self, thread, trips):
        for trip in range(trips):
            for condition, kind, *rest in self.threads[thread]:
                name, limit = condition or ("lt", trips)
                if {"lt": trip < limit, "ne": trip != limit, "eq": trip == limit}[name]:
                    if kind == "wait":
                        yield (
                            kind,
                            (rest[0], trip % self.stages),
                            (trip // self.stages + rest[1]) % 2,
                        )
                    elif kind == "arrive":
                        yield kind, (rest[0], (trip + rest[1]) % self.stages), 0
                    else:
                        yield kind, (trip + rest[0]) % self.stages, 0

    def faults(self, trips):
        """Where each thread is says how many have arrived, so that is all of a state."""
        lists = [list(self.actions(each, trips)) for each in range(len(self.threads))]
        pending, seen, found = [((0,) * len(lists), {})], set(), set()
        for places, arrivals in pending:
            ready = [
                (n, each[at])
                for n, (each, at) in enumerate(zip(lists, places, strict=True))
                if at < len(each)
            ]
            touches = [(slot, kind) for _, (kind, slot, _) in ready if kind in ("read", "write")]
            if any(
                kind == "write" and [s for s, _ in touches].count(slot) > 1
                for slot, kind in touches
            ):
                found.add("race")
            can_go = [
                (n, kind, name)
                for n, (kind, name, parity) in ready
                if kind != "wait" or arrivals.get(name, 0) // self.counts[name[0]] % 2 != parity
            ]
            if ready and not can_go:
                found.add("deadlock")
            for n, kind, name in can_go:
                if (after := (*places[:n], places[n] + 1, *places[n + 1 :])) not in seen:
                    seen.add(after)
                    more = {name: arrivals.get(name, 0) + 1} if kind == "arrive" else {}
                    pending.append((after, arrivals | more))
        return found

    def kernel(self):
        buffer = Buffer("slots", self.stages)
        start = [Access(origin(), buffer, True, start=ZERO, length=self.stages)]
        start += [
            Setup(origin(), array, constant(stage), constant(count))
            for array, count in self.counts.items()
            for stage in range(self.stages)
        ]
        body = [only(0, start), Barrier(origin())]
        for thread, steps in enumerate(self.threads):
            trip = variable(key := 10 + thread)
            inner = [self.step(buffer, trip, *each) for each in steps]
            goes_on = apply("lt", trip, variable(TRIPS))
            body.append(only(thread, [Loop(origin(), "loop", key, goes_on, None, inner)]))
        return Kernel(len(self.threads), body, {TRIPS: Input("trips", 0, 1 << 30)})

    def step(self, buffer, trip, condition, kind, *rest):
        def slot(ahead):
            return apply("floormod", apply("add", trip, ahead), self.stages)

        if kind == "wait":
            phase = apply("add", apply("floordiv", trip, self.stages), rest[1])
            step = Await(origin(), rest[0], slot(0), apply("floormod", phase, 2))
        elif kind == "arrive":
            step = Signal(origin(), rest[0], slot(rest[1]), True)
        else:
            step = Access(origin(), buffer, kind == "write", start=slot(rest[0]), length=1)
        if condition is None:
            return step
        return Branch(origin(), apply(condition[0], trip, condition[1]), [step], [])


def origin():
    return Origin(lambda: Place("a step"))


def only(thread, steps):
    return Branch(origin(), apply("eq", variable(THREAD), thread), steps, [])
