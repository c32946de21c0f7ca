"""Random kernels, each as TileLang and as NumPy, in which NaN stands for what was never written."""

import random
import runpy
import warnings

import numpy as np

from samebytes.races.findings import NEVER_WRITTEN, RACES
from samebytes.tir.tilelang import report
from tests.tir.support import block
from tests.tir.tilelang.support.lowering import ours, stock

ROWS, WIDTH = 64, 512
SOURCE = np.arange(ROWS * WIDTH, dtype=np.float32).reshape(ROWS, WIDTH)
COUNTS = (0, 1, 2, 3, 7, 64)

_HEAD = f"""import tilelang.language as T
@T.prim_func
def kernel(
    source: T.Tensor(({ROWS}, {WIDTH}), "float32"),
    out: T.Tensor(({ROWS}, {WIDTH}), "float32"),
    count: T.int32,
):
    with T.Kernel(1, threads=128):"""


class RandomKernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sizes = {f"s{n}": self.random.choice([256, 512]) for n in range(4)}
        self.tilelang, self.numpy, self.rows = [_HEAD], [], 0
        for name, size in self.sizes.items():
            self.emit(0, f"{name} = T.alloc_shared({size}, 'float32')", f"{name} = full({size})")
        self.slots = self.random.choice([2, 3, 5, 16, 32, 64])
        shape = f"({self.slots}, 128)"
        self.emit(0, f"ring = T.alloc_shared({shape}, 'float32')", f"ring = zeros({shape})")
        self.emit(0, "T.clear(ring)", "pass")
        self.write(0, "s0", "0", self.sizes["s0"])
        self.control(0, "0", self.random.choice(["for", "for", "while"]))
        self.statements(0, "0")

    def emit(self, depth, tilelang, numpy=None):
        self.tilelang.append("    " * (depth + 2) + tilelang)
        self.numpy.append("    " * depth + (numpy or tilelang))

    def each(self, depth, extent, statement):
        self.emit(depth, f"for i in T.Parallel({extent}):", f"for i in [arange({extent})]:")
        self.emit(depth + 1, statement)

    def write(self, depth, name, trip, extent):
        self.each(depth, extent, f"{name}[i] = source[{self.row(trip)}, i] + 1")

    def row(self, trip):
        return f"({self.random.randrange(ROWS)} + {trip}) % {ROWS}"

    def slot(self, trip):
        first, step = self.random.randrange(64), self.random.choice([1, 1, -1, -1, 2, 7])
        return f"ring[({first} + {step} * {trip}) % {self.slots}"

    def use_ring(self, depth, trip):
        """Two of its accesses may meet in just one trip, and a late one."""
        self.rows = (self.rows + 1) % ROWS
        put = f"{self.slot(trip)}, i] = source[{self.row(trip)}, i]"
        get = f"out[{self.rows}, i] += {self.slot(trip)}, 127 - i]"
        for statement in self.random.sample([put, get], self.random.randint(1, 2)):
            self.each(depth, 128, statement)

    def read(self, depth, name):
        self.rows, size = (self.rows + 1) % ROWS, self.sizes[name]
        self.each(depth, size, f"out[{self.rows}, i] += {name}[{size - 1} - i]")

    def statements(self, depth, trip):
        for _ in range(self.random.randint(1, 3)):
            name, other = self.random.sample(list(self.sizes), 2)
            size = self.sizes[name]
            kinds = ["whole"] * 8 + ["ring"] * 5 + "half read copy async guarded".split()
            kind = self.random.choice(kinds + "for if if while".split() * (depth < 2))
            if kind in ("for", "if", "while"):
                self.control(depth, trip, kind)
                continue
            if kind == "ring":
                self.use_ring(depth, trip)
                continue
            if kind in ("whole", "half"):
                self.write(depth, name, trip, size // (1 + (kind == "half")))
            elif kind == "guarded":
                self.emit(depth, f"if {trip} < count:")
                self.write(depth + 1, name, trip, size)
            elif kind == "copy":
                self.each(depth, size, f"{name}[i] = {other}[(i + 77) % {self.sizes[other]}]")
            elif kind == "async":
                row = f"source[{self.row(trip)}, 0:{size}]"
                self.emit(depth, f"T.async_copy({row}, {name})", f"{name}[:] = {row}")
                self.write(depth, other, trip, self.sizes[other])
                self.read(depth, other)
                self.emit(depth, "T.ptx_wait_group(0)", "pass")
                self.emit(depth, "T.sync_threads()", "pass")
            self.read(depth, name)

    def control(self, depth, trip, kind):
        counter = f"k{len(self.tilelang)}"
        count = "count % 4" if depth else "count"
        if kind == "for":
            extent = self.random.choice(["3", count, count, "3" if depth else "64"])
            self.emit(depth, f"for {counter} in range({extent}):")
            self.statements(depth + 1, counter)
            if self.random.random() < 0.15:
                self.emit(depth + 1, f"if {counter} == count:")
                self.emit(depth + 2, "break")
            self.statements(depth + 1, counter)
        elif kind == "while":
            self.emit(depth, f"{counter} = T.alloc_var('int32', init=0)", f"{counter} = 0")
            self.emit(depth, f"while {counter} < {count}:")
            self.statements(depth + 1, counter)
            self.emit(depth + 1, f"{counter} += 1")
        else:
            late = f"{trip} == {self.random.randrange(64)}"
            condition = self.random.choice([f"({trip} + count) % 2 == 0"] * 2 + [late])
            for line in [f"if {condition}:", "else:"][: self.random.randint(1, 2)]:
                self.emit(depth, line)
                self.statements(depth + 1, trip)

    def function(self, folder):
        (folder / "kernel.py").write_text("\n".join(self.tilelang))
        return runpy.run_path(str(folder / "kernel.py"))["kernel"]

    def expected(self, count):
        out = np.zeros_like(SOURCE)
        names = {"full": lambda size: np.full(size, np.nan), "arange": np.arange, "zeros": np.zeros}
        exec("\n".join(self.numpy), names | {"source": SOURCE, "out": out, "count": count})
        return out

    def is_computed_by(self, cuda, path):
        """Whether `cuda` gives what NumPy does, for a few counts and both orders of the threads."""
        run = block.compiled(cuda, path)
        for count, backwards in [(n, order) for n in COUNTS for order in (False, True)]:
            expected, actual = self.expected(count), np.zeros_like(SOURCE)
            run(SOURCE.ctypes, actual.ctypes, count, backwards)
            if not np.all(np.isnan(expected) | (expected == actual)):
                return False
        return True


def replays(races, cuda, path):
    """Whether, for each race, its two threads touch its byte between the same two barriers."""
    touches = block.watched(cuda, path)
    source, out = np.zeros((2, ROWS, WIDTH), np.float32)
    for race in races:
        log = touches(race.offset, source.ctypes, out.ctypes, race.arguments.get("count", 1), False)
        first, second = (
            {interval for interval, *touch in log if tuple(touch) == pair}
            for pair in zip(race.threads, race.writes, strict=True)
        )
        if not first & second:
            return False
    return True


def judge(seed, folder):
    """What is true of one kernel, and which of our promises that breaks."""
    kernel = RandomKernel(seed)
    function = kernel.function(folder)
    with warnings.catch_warnings(action="ignore"):
        found, theirs, mended = report(function), stock(function), ours(function)
    stock_is_right = kernel.is_computed_by(theirs.source, folder / "stock")
    is_same = mended.source == theirs.source
    promises = {
        "right": stock_is_right
        if is_same
        else kernel.is_computed_by(mended.source, folder / "ours"),
        "no race": not found.races,
        "race shown": stock_is_right or found.stock_races,
        "no other fault": all(
            each.kind in (*RACES, NEVER_WRITTEN)
            for each in found.findings.shown + found.stock_findings.shown
        ),
        "replays": not found.stock_races
        or replays(found.stock_races, theirs.source, folder / "log"),
        "no larger": mended.bytes <= theirs.bytes or found.stock_races,
    }
    facts = {
        "stock is wrong": not stock_is_right,
        "stock races": found.stock_races,
        "smaller": mended.bytes < theirs.bytes,
        "more barriers for nothing": mended.bytes == theirs.bytes
        and found.barriers > found.stock_barriers
        and not (found.stock_races or found.stock_open_races),
        "doubts": found.open_races or found.stock_open_races,
    }
    return [k for k, v in facts.items() if v], [k for k, v in promises.items() if not v]
