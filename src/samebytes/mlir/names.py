"""Resolving the names of values and blocks, which may be used before they are defined."""

from typing import final

from samebytes.ir.core import Block, Value
from samebytes.ir.source import Source


@final
class ValueNames:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._values: dict[str, Value] = {}
        self._in_scope: list[str] = []
        self._first_uses: dict[str, int] = {}  # Of names that still await their definition.

    def use(self, name: str, position: int) -> Value:
        value = self._values.get(name)
        if value is None:
            value = self._values[name] = Value("")
            self._first_uses[name] = position
        return value

    def define(self, name: str, value: Value, position: int) -> Value:
        """Return the value to keep: `value`, or the stand-in that earlier uses hold."""
        kept = self._values.setdefault(name, value)
        if kept is not value:
            if self._first_uses.pop(name, None) is None:
                where = self._source.find_name(name.partition("#")[0], position)
                raise self._source.error(where, f"value '{name}' is defined twice")
            kept.type, kept.definer = value.type, value.definer
        self._in_scope.append(name)
        return kept

    def enter_region(self) -> int:
        return len(self._in_scope)

    def leave_region(self, mark: int) -> None:
        while len(self._in_scope) > mark:
            del self._values[self._in_scope.pop()]

    def check_all_defined(self) -> None:
        for name, position in self._first_uses.items():
            raise self._source.error(position, f"value '{name}' is not defined")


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
