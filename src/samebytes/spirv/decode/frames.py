"""Regions under construction, and carrying a value out of the region that defines it.

SPIR-V lets a value be used wherever its definition dominates, even after its construct has ended.
A region does not. So at the first such use, each exit that leads there is made to carry the value.
"""

from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Value

_OPEN: Final = 1 << 40


class UnstructuredError(Exception):
    """The function cannot be written as nested constructs."""


@final
class Frame:
    """A region. Frames are numbered in preorder, so this one holds those up to `last`."""

    def __init__(self, block: Block, parent: "Frame | None", number: int) -> None:
        self.block = block
        self.parent = parent
        self.number = number
        self.last = _OPEN
        self.construct: Construct | None = None

    def holds(self, other: "Frame") -> bool:
        return self.number <= other.number <= self.last


@final
class Arrival:
    """The values that one exit carries. It is in `frame`, after `time` definitions."""

    def __init__(self, values: list[Value], frame: Frame, time: int) -> None:
        self.values = values
        self.frame = frame
        self.time = time


@final
class JoinPoint:
    """Where exits meet. `values` are the results of `definer`, or the arguments of a block."""

    def __init__(self, values: list[Value], definer: Operation | None) -> None:
        self.values = values
        self.definer = definer
        self.arrivals: list[Arrival] = []
        self.carried: dict[Value, Value] = {}


@final
class Construct:
    def __init__(self, op: Operation, results: JoinPoint) -> None:
        self.op = op
        self.results = results
        self.continuing: JoinPoint | None = None
        self.frames: list[Frame] = []


@final
class _Definition:
    def __init__(self, value: Value, frame: Frame, time: int) -> None:
        self.value = value
        self.frame = frame
        self.time = time


@final
class Frames:
    """The frames of one function, and the ids that it has defined so far."""

    def __init__(self) -> None:
        self.current = Frame(Block(), None, 0)
        self._entered: list[Frame] = []
        self._definitions: dict[int, _Definition] = {}

    def enter(self, construct: Construct, block: Block) -> None:
        self.current = Frame(block, self.current, len(self._entered) + 1)
        self.current.construct = construct
        construct.frames.append(self.current)
        self._entered.append(self.current)

    def leave(self) -> None:
        assert self.current.parent is not None
        self.current.last, self.current = len(self._entered), self.current.parent

    def release(self) -> None:
        """Break the cycles, so that they are freed with no collector."""
        for frame in self._entered:
            frame.construct = None

    def define(self, id: int, value: Value) -> None:
        self._definitions[id] = _Definition(value, self.current, len(self._definitions))

    def arrive(self, join: JoinPoint, values: list[Value]) -> Arrival:
        join.arrivals.append(Arrival(values, self.current, len(self._definitions)))
        return join.arrivals[-1]

    def reach(self, id: int) -> Value | None:
        """What stands for `id` in the current frame, if the function has defined it."""
        definition = self._definitions.get(id)
        if definition is None:
            return None
        if definition.frame.last == _OPEN:
            return definition.value
        here = Arrival([], self.current, len(self._definitions))
        walk.run(self._carry(definition, here))
        return here.values[0]

    def _carry(self, definition: _Definition, arrival: Arrival) -> walk.Task:
        value = definition.value
        if definition.time >= arrival.time:
            raise UnstructuredError
        if definition.frame.holds(arrival.frame):
            arrival.values.append(value)
            return
        join = _join_between(definition.frame, arrival.frame)
        if value not in join.carried:
            join.carried[value] = Value(value.type, join.definer)
            join.values.append(join.carried[value])
            for earlier in join.arrivals:
                yield self._carry(definition, earlier)
        arrival.values.append(join.carried[value])


def _join_between(home: Frame, user: Frame) -> JoinPoint:
    while home.parent is not None and not home.parent.holds(user):
        home = home.parent
    construct = home.construct
    assert construct is not None
    if not construct.frames[0].number <= user.number <= construct.frames[-1].last:
        return construct.results
    if construct.continuing is None or home is not construct.frames[0]:
        raise UnstructuredError
    return construct.continuing
