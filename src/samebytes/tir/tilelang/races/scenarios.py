"""Choosing arguments that lead a block different ways."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from samebytes.tir.tilelang.races.kernel_slice import KernelSlice
from samebytes.tir.tilelang.read.expressions import (
    CONSTANT,
    Term,
    UnknownError,
    apply,
    constant,
    term_of,
)
from samebytes.tir.tilelang.read.nodes import key_of
from samebytes.tir.tilelang.read.versions import tir

_MOST_CLASSES = 7  # Of the values of one input.
_MOST_SCENARIOS = 16
_PROBES = 3  # The first trips of each loop, at which its conditions are tried.
_ENOUGH_TRIPS = 5
_DIVISIONS = ("floordiv", "floormod", "div", "mod")
_SPARE_VALUES = (1, 2, 3, 5, 8, 13, 21, 34)


@dataclass(frozen=True)
class _Input:
    """A tensor that `is_ramp` holds multiples of its value, as offsets do, and else just that."""

    key: int
    name: str
    is_tensor: bool = False
    is_ramp: bool = False
    highest: int = 1 << 30

    def bound(self, value: Any) -> Any:
        return partial(self._element, value) if self.is_tensor else value

    def _element(self, value: Any, index: Any) -> Any:
        """Where threads read different elements, we cannot know what those may be."""
        if np.ndim(index) > np.ndim(value) or np.shape(index)[-1:] not in [(), (1,)]:
            raise UnknownError
        return value * index if self.is_ramp else value

    def shown(self, value: int) -> int | str:
        return f"{value} * i" if self.is_ramp else value


@dataclass(frozen=True)
class Scenario:
    values: dict[_Input, int]

    def bound(self) -> dict[int, Any]:
        return {each.key: each.bound(value) for each, value in self.values.items()}

    def shown(self) -> dict[str, int | str]:
        return {each.name: each.shown(value) for each, value in self.values.items()}


def scenarios(program: KernelSlice) -> tuple[list[Scenario], list[Scenario]]:
    """One that does much, and for each input one for each other way that its values lead.

    Then some to spare, since what a loop computes may lead ways that we do not foresee.
    """
    inputs = _inputs(program)
    chooser, found = _Chooser(program), []
    has_ramps = any(each.is_tensor and each.highest > 1000 for each in inputs)
    for ramps in [False, True] if has_ramps else [False]:
        kinds = [replace(e, is_ramp=ramps and e.is_tensor and e.highest > 1000) for e in inputs]
        busy = {
            each: 0 if each.name.startswith("blockIdx") else min(1024, each.highest)
            for each in kinds
        }
        for each in kinds:
            busy[each] = next(iter(chooser.classes(busy, each)), busy[each])
        others = [[busy | {each: v} for v in chooser.classes(busy, each)] for each in kinds]
        found.append([busy, *[s for rank in zip_longest(*others) for s in rank if s and s != busy]])
    ordered = [each for rank in zip_longest(*found) for each in rank if each is not None]
    busy = ordered[0]
    spares = [
        busy | {each: value} for value in _SPARE_VALUES for each in busy if value <= each.highest
    ]
    spares = [each for each in spares if each not in ordered]
    chosen, further = [
        [Scenario(each) for each in some if chooser.is_allowed(each)][:_MOST_SCENARIOS]
        for some in (ordered, spares)
    ]
    return chosen, further


def _inputs(program: KernelSlice) -> list[_Input]:
    """Those that bear on races. The grid's sizes bear on which blocks there are."""
    kernel, inputs, needed = program.kernel, [], set(program.needed)
    blocks = [(tag, *each) for tag, each in kernel.extents.items() if tag.startswith("blockIdx")]
    for _, index, extent in blocks:
        needed |= term_of(extent).variables if key_of(index) in needed else set()
    for parameter in kernel.function.params:
        key, tensor = key_of(parameter), kernel.tensors.get(key_of(parameter))
        dtype = str(parameter.dtype if tensor is None else tensor.dtype)
        highest = (
            1
            if dtype == "bool"
            else 100
            if "int" not in dtype or "8" in dtype
            else 30000
            if "16" in dtype
            else 1 << 30
        )
        is_free = dtype != "handle" and (tensor is None or kernel.divergence.is_constant(tensor))
        if key in needed and is_free:
            inputs.append(_Input(key, parameter.name, tensor is not None, highest=highest))
    return inputs + [
        _Input(key_of(index), tag) for tag, index, _ in blocks if key_of(index) in needed
    ]


class _Chooser:
    """Tries many values of one input at once, on the headers of all loops and branches.

    Arrays have an axis for those values, one for the first trips, and one for a few threads.
    """

    def __init__(self, program: KernelSlice) -> None:
        kernel = program.kernel
        some = sorted(
            {0, 1, min(32, program.threads - 1), program.threads // 2, program.threads - 1}
            & set(range(program.threads))
        )
        self._fixed = {key: v[some] if np.ndim(v) else v for key, v in program.indices.items()}
        probes = constant(np.arange(_PROBES).reshape(-1, 1))
        known: dict[int, Term] = dict.fromkeys(program.locals, probes)
        self._extents: list[Term] = []
        self._conditions: list[Term] = []
        for statement in sorted(program.kept, key=lambda each: each.path):
            node, header = statement.node, program.header(statement)
            if isinstance(node, tir.For):
                known[key_of(node.loop_var)] = probes
                self._extents.append(header[1].replacing(known))
            elif statement.bodies:
                self._conditions += header[0].replacing(known).conjuncts()
            elif program.sets(statement) and not isinstance(node, tir.BufferStore):
                known[key_of(node.var)] = program.assignment(statement)[0].replacing(known)
            elif program.sets(statement) and len(kernel.stores[key_of(node.buffer.data)]) == 1:
                known[key_of(node.buffer.data)] = program.assignment(statement)[0].replacing(known)
        self._limits = [term_of(each).replacing(known) for each in kernel.assumptions]
        parts = [part for term in self._extents + self._conditions for part in term.subterms()]
        divisors = dict.fromkeys(each.parts[1] for each in parts if each.op in _DIVISIONS)
        self._limits += [apply("ne", each, 0) for each in divisors if each.variables]
        for tag, (index, extent) in kernel.extents.items():
            if tag.startswith("blockIdx"):
                at = term_of(index) if key_of(index) in program.needed else constant(0)
                self._limits.append(apply("lt", at, term_of(extent)))

    def is_allowed(self, values: dict[_Input, int]) -> bool:
        bound = Scenario(values).bound() | self._fixed
        return all(np.all(each.bounds(bound)[1]) for each in self._limits)

    def classes(self, others: dict[_Input, int], varied: _Input) -> list[int]:
        """The least value that leads each way. First is the way that does most, then the rest from
        the one that does least."""
        terms = [each for each in self._extents + self._conditions if varied.key in each.variables]
        limits = [each for each in self._limits if varied.key in each.variables]
        tried = _candidates(terms + limits, others[varied], varied.highest)

        def rows(term: Term) -> Any:
            bound = {varied.key: varied.bound(tried.reshape(-1, 1, 1))}
            try:
                value = np.asarray(term.value(Scenario(others).bound() | self._fixed | bound), int)
            except UnknownError:
                value = np.ones(1, int)
            return (value + np.zeros((len(tried), 1, 1), int)).reshape(len(tried), -1)

        for limit in limits:
            tried = tried[rows(limit).all(1)] if len(tried) else tried
        if not len(tried):
            return []
        ways = [np.clip(rows(t), 0, _ENOUGH_TRIPS if t in self._extents else 1) for t in terms]
        work = sum([each.mean(1) for each in ways], np.zeros(len(tried)))
        firsts: dict[bytes, int] = {}
        for row, way in enumerate(np.hstack([np.zeros((len(tried), 1)), *ways])):
            firsts.setdefault(way.tobytes(), row)
        ranked = sorted(firsts.values(), key=lambda row: (work[row], -row))
        return [int(tried[row]) for row in [*ranked[-1:], *ranked[:-1]][:_MOST_CLASSES]]


def _candidates(terms: list[Term], current: int, highest: int) -> Any:
    """Small values, and those around the first multiples of each constant."""
    numbers = [part.datum for term in terms for part in term.subterms() if part.op == CONSTANT]
    marks = {abs(each) for each in numbers if isinstance(each, int)}
    multiples = {mark * times for mark in marks for times in range(1, _ENOUGH_TRIPS + 2)}
    near = {each + step for each in multiples for step in (-1, 0, 1)}
    return np.array(sorted(v for v in {*range(9), current, *near} if 0 <= v <= highest))
