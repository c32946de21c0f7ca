"""Resolving the names of values and blocks, which may be used before they are defined."""

from samebytes.hints import final, i64
from samebytes.ir.core import Block, Value
from samebytes.ir.source import Source
from samebytes.mlir.spans import SpanTable


@final
class ValueNames:
    """A name is a span of the text, and the number after its `#`."""

    def __init__(self, source: Source, text: bytes) -> None:
        self._source = source
        self._text = text
        self._in_scope = SpanTable(text)
        self._values: list[Value] = []  # By the numbers of their names.
        self._awaited: dict[str, tuple[Value, int]] = {}  # A stand-in, and its first use.

    def use(self, start: i64, end: i64, index: i64) -> Value:
        number = self._in_scope.find(start, end, index)
        if number >= 0:
            return self._values[number]
        return self._awaited.setdefault(self._spelled(start, end, index), (Value(""), start))[0]

    def define(self, start: i64, end: i64, index: i64, value: Value, position: i64) -> Value:
        """Return the value to keep: `value`, or the stand-in that earlier uses hold."""
        if not self._in_scope.add(start, end, index):
            where = self._source.find_name(self._spelled(start, end, 0), position)
            name = self._spelled(start, end, index)
            raise self._source.error(where, f"value '{name}' is defined twice")
        if self._awaited and (name := self._spelled(start, end, index)) in self._awaited:
            stand_in = self._awaited.pop(name)[0]
            stand_in.type, stand_in.definer, value = value.type, value.definer, stand_in
        self._values.append(value)
        return value

    def enter_region(self) -> i64:
        return self._in_scope.count

    def leave_region(self, mark: i64) -> None:
        self._in_scope.truncate(mark)
        del self._values[mark:]

    def is_empty(self) -> bool:
        """Whether no name is in scope, and none is awaited."""
        return not self._values and not self._awaited

    def check_all_defined(self) -> None:
        for name, (_, position) in self._awaited.items():
            raise self._source.error(position, f"value '{name}' is not defined")

    def _spelled(self, start: i64, end: i64, index: i64) -> str:
        name = self._text[start:end].decode()
        return f"{name}#{index}" if index else name


@final
class BlockNames:
    """The labels of one region."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._blocks: dict[str, Block] = {}
        self._first_users: dict[str, int] = {}

    def use(self, name: str, user_position: int) -> Block:
        if name not in self._blocks:
            self._blocks[name] = Block()
            self._first_users[name] = user_position
        return self._blocks[name]

    def define(self, name: str, position: int) -> Block:
        if name not in self._blocks:
            self._blocks[name] = Block()
        elif self._first_users.pop(name, None) is None:
            raise self._source.error(position, f"block '{name}' is defined twice")
        return self._blocks[name]

    def check_all_defined(self) -> None:
        for name, position in self._first_users.items():
            where = self._source.find_name(name, position)
            raise self._source.error(where, f"block '{name}' is not defined")
