"""Random kernels, each as TileLang and as NumPy, in which NaN stands for what was never written."""

import random
import runpy

import numpy as np

from samebytes.tir.tilelang import report
from tests.tir.support import block
from tests.tir.tilelang.support.lowering import ours, stock

ROWS, WIDTH = 64, 512
SOURCE = np.arange(ROWS * WIDTH, dtype=np.float32).reshape(ROWS, WIDTH)
COUNTS = range(4)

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
        self.each(depth, extent, f"{name}[i] = source[{self.random.randrange(32)} + {trip}, i] + 1")

    def read(self, depth, name):
        self.rows, size = (self.rows + 1) % ROWS, self.sizes[name]
        self.each(depth, size, f"out[{self.rows}, i] += {name}[{size - 1} - i]")

    def statements(self, depth, trip):
        for _ in range(self.random.randint(1, 3)):
            name, other = self.random.sample(list(self.sizes), 2)
            size = self.sizes[name]
            kinds = ["whole"] * 8 + "half read copy async guarded".split()
            kind = self.random.choice(kinds + "for if if while".split() * (depth < 2))
            if kind in ("for", "if", "while"):
                self.control(depth, trip, kind)
                continue
            if kind in ("whole", "half"):
                self.write(depth, name, trip, size // (1 + (kind == "half")))
            elif kind == "guarded":
                self.emit(depth, f"if {trip} < count:")
                self.write(depth + 1, name, trip, size)
            elif kind == "copy":
                self.each(depth, size, f"{name}[i] = {other}[(i + 77) % {self.sizes[other]}]")
            elif kind == "async":
                row = f"source[{trip}, 0:{size}]"
                self.emit(depth, f"T.async_copy({row}, {name})", f"{name}[:] = {row}")
                self.write(depth, other, trip, self.sizes[other])
                self.read(depth, other)
                self.emit(depth, "T.ptx_wait_group(0)", "pass")
                self.emit(depth, "T.sync_threads()", "pass")
            self.read(depth, name)

    def control(self, depth, trip, kind):
        counter = f"k{len(self.tilelang)}"
        if kind == "for":
            extent = self.random.choice(["3", "3", "count"])
            self.emit(depth, f"for {counter} in range({extent}):")
            self.statements(depth + 1, counter)
            if self.random.random() < 0.15:
                self.emit(depth + 1, f"if {counter} == count:")
                self.emit(depth + 2, "break")
            self.statements(depth + 1, counter)
        elif kind == "while":
            self.emit(depth, f"{counter} = T.alloc_var('int32', init=0)", f"{counter} = 0")
            self.emit(depth, f"while {counter} < count:")
            self.statements(depth + 1, trip)
            self.emit(depth + 1, f"{counter} += 1")
        else:
            for line in [f"if ({trip} + count) % 2 == 0:", "else:"][: self.random.randint(1, 2)]:
                self.emit(depth, line)
                self.statements(depth + 1, trip)

    def function(self, folder):
        (folder / "kernel.py").write_text("\n".join(self.tilelang))
        return runpy.run_path(str(folder / "kernel.py"))["kernel"]

    def expected(self, count):
        out = np.zeros_like(SOURCE)
        names = {"full": lambda size: np.full(size, np.nan), "arange": np.arange}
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
    found, theirs, mended = report(function), stock(function), ours(function)
    stock_is_right = kernel.is_computed_by(theirs.source, folder / "stock")
    is_same = mended.source == theirs.source
    promises = {
        "right": stock_is_right
        if is_same
        else kernel.is_computed_by(mended.source, folder / "ours"),
        "no race": not found.races,
        "race shown": stock_is_right or found.stock_races,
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
