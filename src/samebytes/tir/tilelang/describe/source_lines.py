"""Finding the line of the author's Python that a lowered statement came from."""

import linecache
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import tilelang

from samebytes.races.findings import Place
from samebytes.tir.tilelang.read import intrinsics, versions
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.nodes import name_of, nodes_in
from samebytes.tir.tilelang.read.statements import Statement, nested

_TILELANG = os.path.dirname(os.path.realpath(tilelang.__file__)) + os.sep

Line = tuple[str, int]


@dataclass(frozen=True)
class _Written:
    """A statement as its author wrote it, with the names of its op and of its buffers."""

    line: Line
    op: str
    buffers: list[str]


class SourceLines:
    """Most statements keep their line. TileLang's passes drop that of some copies, and a product
    gets one of TileLang's own macros. Those are looked up in the module as it was `written`."""

    def __init__(self, kernel: TirKernel, written: Any) -> None:
        self._kernel = kernel
        self._functions = list(written.functions.values()) if written else []

    def place(self, statement: Statement) -> Place:
        """One that the compiler has made gets the line of the loop or the branch around it."""
        text, role = statement.text, statement.role
        if line := _line_of(statement.node) or self._looked_up(statement):
            return Place(text, *line, linecache.getline(*line).strip() or text, role)
        around = (_line_of(each.node) for each in reversed(statement.ancestry()))
        line = next(filter(None, around), None)
        return Place(text, *line, text, role) if line else Place(text, role=role)

    def _looked_up(self, statement: Statement) -> Line | None:
        """Among those that touch its buffers as it does, the first after the statement before."""
        names = {each.buffer.name for each in statement.accesses}
        is_product = any(intrinsics.is_of_a_product(name) for name, _, _ in statement.calls)
        is_write = any(each.is_write for each in statement.accesses)
        lines = [
            each.line
            for each in self._written
            if names and names <= {*each.buffers} and ("gemm" in each.op) == is_product
            if "copy" not in each.op or (each.buffers[-1] in names) == is_write
        ]
        lines = [each for each in lines if each not in self._kept.values()] or lines
        before = [line for each, line in self._kept.items() if each.path < statement.path][-1:]
        return next((each for each in lines if [each] > before), lines[0] if lines else None)

    @cached_property
    def _kept(self) -> dict[Statement, Line]:
        statements = sorted(nested(self._kernel.body), key=lambda each: each.path)
        return {s: line for s in statements if s.accesses and (line := _line_of(s.node))}

    @cached_property
    def _written(self) -> list[_Written]:
        found = []
        for node in [
            n for f in self._functions for n in nodes_in(f.body, "Evaluate", "BufferStore")
        ]:
            if line := _line_of(node):
                buffers = [each.buffer.name for each in nodes_in(node, "BufferLoad", "BufferStore")]
                found.append(_Written(line, name_of(node.value), buffers))
        return found


def _line_of(node: Any) -> Line | None:
    line = versions.line_of(node)
    return None if line is None or os.path.realpath(line[0]).startswith(_TILELANG) else line
