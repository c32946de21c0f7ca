"""Random kernels that read and write a few tensors, and judging our verdicts by running them."""

import os
import re
from dataclasses import replace
from random import Random
from unittest.mock import patch

import numpy as np

from samebytes.races.findings import MOVED, PROVED
from samebytes.triton import races
from tests.plugins.triton.kernels import RADEON
from tests.plugins.triton.races.compiling import Tensor, compiled
from tests.plugins.triton.races.on_the_cpu import (
    READ,
    TENSORS,
    Block,
    UnknownInstructionError,
)

_SHAPES = [(), (8,), (64,), (128,), (256,), (256,), (1024,), (4, 8), (8, 64), (32, 32), (64, 4)]
_ROOMY_STRIDE = 4096


class _Writer:
    """Most accesses repeat an earlier one with at most one change, so that many nearly race."""

    def __init__(self, seed):
        self._random = random = Random(seed)
        self._shapes = random.sample(_SHAPES, random.choice([1, 1, 2, 2, 3]))
        self._places = []
        self._barriers = random.choice([0, 0.1, 0.3, 0.6])
        self._names = 0

    def body(self):
        lines = self._block(self._random.randint(2, 5), [], [], 0)
        return "\n".join(["pid = tl.program_id(0)", *lines])

    def _block(self, length, values, counters, depth):
        """Each of `values` is a name with its shape."""
        lines, values = [], list(values)
        for _ in range(length):
            lines += ["tl.debug_barrier()"] * (self._random.random() < self._barriers)
            kinds = [self._update, self._load, self._store, self._derive, self._branch, self._loop]
            (kind,) = self._random.choices(kinds, [4, 3, 3, 1.5, *[1.2 * (depth < 2)] * 2])
            lines += kind(values, counters, depth)
        for name, shape in values if depth == 0 else ():
            if self._random.random() < 0.5:
                target = f"ids + {1024 * int(name[1:])} + {_index(shape)}"
                lines.append(f"tl.store({target}, {name}.to(tl.int32))")
        return lines

    def _name(self):
        self._names += 1
        return f"v{self._names}"

    def _place(self, counters, shape=None):
        """A pointer with its mask, and their shape."""
        choice = self._random.choice
        shape = choice(self._shapes) if shape is None else shape
        size, at = int(np.prod(shape)), _index(shape)
        steps = [f"{each} * {choice([size, size, size, 2 * size, 64, 1])}" for each in counters]
        aspects = {
            "tensor": ["a", "a", "b"],
            "base": ["0"] * 4 + [f"pid * {size}", "n", "tl.load(ids) * 64", "pid * stride"],
            "step": ["0", *steps * 3],
            "shift": [0] * 5 + [1, 4, 64, size, size, size // 2, 2 * size],
            "index": [at] * 6 + _other_indices(shape),
            "mask": ["None"] * 6 + _masks(shape),
        }
        place = {name: choice(options) for name, options in aspects.items()}
        if earlier := [each for own, each in self._places if own == shape]:
            changed = choice([*aspects, "tensor", None, None, None])
            place |= {name: each for name, each in choice(earlier).items() if name != changed}
            if place["step"].split()[0] not in counters:
                place["step"] = choice(aspects["step"])
        self._places.append((shape, place))
        offset = " + ".join(str(place[each]) for each in ("base", "step", "shift", "index"))
        return f"{place['tensor']} + ({offset})", place["mask"], shape

    def _load(self, values, counters, _):
        pointer, mask, shape = self._place(counters)
        values.append((name := self._name(), shape))
        other = "" if mask == "None" else ", 0.0"
        return [f"{name} = tl.load({pointer}, {mask}{other})"]

    def _update(self, values, counters, depth):
        lines = self._load(values, counters, depth)
        lines += self._derive(values, counters, depth) if self._random.random() < 0.3 else []
        lines += ["tl.debug_barrier()"] * (self._random.random() < self._barriers)
        return lines + self._store(values[-1:], counters, depth)

    def _store(self, values, counters, _):
        random = self._random
        name, own = random.choice(values) if values else ("1.0", ())
        pointer, mask, shape = self._place(counters, own or None)
        value = random.choice([f"{name} + 1"] * 4 + [f"{name} + {_index(shape)}", "2.0"])
        if shape and random.random() < 0.08:
            return [f'tl.atomic_add({pointer}, {value}, {mask}, sem="relaxed")']
        return [f"tl.store({pointer}, {value}, {mask})"]

    def _derive(self, values, *_):
        if not (tensors := [each for each in values if each[1]]):
            return []
        name, shape = self._random.choice(tensors[-2:])
        options = [
            (f"tl.max({name})", ()),
            (f"{name} - tl.max({name})", shape),
            (f"tl.max({name}, 0)", shape[1:]),
            (f"tl.cumsum({name}, 0)", shape),
            (f"tl.reshape({name}, [{int(np.prod(shape))}])", (int(np.prod(shape)),)),
        ]
        if len(shape) == 2:
            options += [(f"tl.trans({name})", shape[::-1]), (f"tl.max({name}, 1)", shape[:1])]
        else:
            options += [(f"{name}[:, None] + tl.arange(0, 8)[None, :]", (*shape, 8))]
        formula, shape = self._random.choice(options)
        values.append((name := self._name(), shape))
        return [f"{name} = {formula}"]

    def _branch(self, values, counters, depth):
        conditions = ["n > 3", "pid == 0", "n % 2 == 0", "tl.load(ids + 1) > 1"]
        conditions += [f"{each} {test}" for each in counters for test in ("% 2 == 0", "> 1")]
        lines = [f"if {self._random.choice(conditions)}:"]
        if depth == 0 and self._random.random() < 0.15:
            return [*lines, "    return"]
        lines += self._inner(values, counters, depth)
        if self._random.random() < 0.4:
            lines += ["else:", *self._inner(values, counters, depth)]
        return lines

    def _loop(self, values, counters, depth):
        choice, counter = self._random.choice, self._name()
        end = choice(["2", "5", "n", "tl.minimum(n, 6)"] if not counters else ["2", "3"])
        inner = self._inner(values, [*counters, counter], depth)
        if self._random.random() < 0.15:
            return [f"{counter} = 0", f"while {counter} < {end}:", *inner, f"    {counter} += 1"]
        stages = choice([1, 1, 2, 3])
        return [f"for {counter} in tl.range(0, {end}, num_stages={stages}):", *inner]

    def _inner(self, values, counters, depth):
        lines = self._block(self._random.randint(1, 2), values, counters, depth + 1)
        return [f"    {each}" for each in lines or ["pass"]]


def _axes(shape):
    return f"tl.arange(0, {shape[0]})[:, None]", f"tl.arange(0, {shape[1]})[None, :]"


def _index(shape):
    if len(shape) == 2:
        return "({} * {width} + {})".format(*_axes(shape), width=shape[1])
    return f"tl.arange(0, {shape[0]})" if shape else "0"


def _other_indices(shape):
    at, size = _index(shape), int(np.prod(shape))
    indices = [f"{size - 1} - {at}", f"({at} ^ {size // 2})", f"2 * {at}", f"{at} // 2"]
    indices += [f"({at} + 3) % {size}", f"{at} % 4 * {size // 4} + {at} // 4"]
    indices += [f"{at} % 6 * {size // 6} + {at} // 6", f"2 + ({at} - 2) // 4 * 4 + ({at} - 2) % 4"]
    if len(shape) == 2:
        rows, columns = _axes(shape)
        indices += [f"{rows} * stride + {columns}"] * 3 + [f"{rows} + {columns} * {shape[0]}"]
    return indices if shape else []


def _masks(shape):
    at = _index(shape)
    masks = [f"{at} < n", f"{at} >= n", f"{at} % 2 == 0", f"{at} < 4", f"{at} == 5"]
    return masks if shape else ["n > 2"]


def kernel_of(seed):
    """Its body, and how to compile it. For an atomic on a large tensor, the lanes of a wave take
    turns in a way that one thread at a time cannot follow."""
    random, body = Random(-seed), _Writer(seed).body()
    is_small = random.random() < 0.5 or "atomic" in body
    return body, {"num_warps": random.choice([1, 2, 4, 4, 8]), "is_small": is_small}


def judge(seed, folder):
    """What is so of it, and what is wrong with our verdicts: one without a launch and one with."""
    body, options = kernel_of(seed)
    kernel, random = compiled(body, folder, RADEON, **options), Random(seed)
    try:
        block = Block(kernel)
    except UnknownInstructionError:
        return ["cannot be run"], []
    launches = [
        {"n": n, "stride": _ROOMY_STRIDE, "program_id(0)": random.randrange(2)}
        for n in (0, 1, 2, 4, 7, random.choice([33, 64, 70]))
    ]
    launch = random.choice(launches) | {"stride": random.choice([0, 8, 64, 100, _ROOMY_STRIDE])}
    tensors = [Tensor(each) for each in TENSORS.values()]
    general = races(kernel)
    particular = races(kernel, *tensors, launch["n"], launch["stride"], grid=[2])
    facts, broken = [general.verdict, f"{particular.verdict} for a launch"], []
    plain = re.sub(r"num_stages=\d", "num_stages=1", body)
    is_pipelined = plain != body and PROVED in (general.verdict, particular.verdict)
    unpipelined = Block(compiled(plain, folder, RADEON, **options)) if is_pipelined else None
    for found, runs, given in (general, launches, {}), (particular, [launch], launch):
        if any(_goes_wrong(block, unpipelined, each) for each in runs):
            facts.append("goes wrong for a launch" if given else "goes wrong")
            broken += [f"wrongly proved, given {given}"] * (found.verdict == PROVED)
        for fault in found.shown:
            facts.append("witnesses")
            witness = replace(fault, arguments=given | fault.arguments)
            if not _replays(block, witness):
                with patch.dict(os.environ, DISABLE_LLVM_OPT="1"):
                    literal = Block(compiled(body, folder, RADEON, **options))
                facts.append("witnesses of an access that LLVM removes")
                broken += [f"no replay, given {given}, of {fault}"] * (
                    not _replays(literal, witness)
                )
    return facts, broken


def _goes_wrong(block, unpipelined, arguments):
    if block.races(arguments):
        return True
    if unpipelined is None or unpipelined.races(arguments):
        return False
    return not np.array_equal(block.result(arguments), unpipelined.result(arguments))


def _replays(block, fault):
    """Both threads touch its byte, with no barrier between them unless the read was moved."""
    log = block.log(fault.arguments)
    log = log[log["address"] == TENSORS[fault.buffer] + fault.address]
    first, second = [
        log[(log["thread"] == thread) & ((log["kind"] != READ) == writes)]["barriers"]
        for thread, writes in zip(fault.threads, fault.writes, strict=True)
    ]
    if fault.kind == MOVED:
        return len(first) and len(second) and first.min() <= second.max()
    return len(np.intersect1d(first, second))
