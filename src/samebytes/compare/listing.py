"""A program's lines, with what helps a person to place each: function, constants, names, source."""

import re

from samebytes.hints import Final, final
from samebytes.ir import walk
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.symbols import symbol_name, unquoted
from samebytes.mlir.writer import Names, write_listing
from samebytes.spirv.dialect import items_of

_LONGEST_VALUE: Final = 60
_MOST_LOCATIONS: Final = 20  # That are looked through for one op.
_IN_LOCATION: Final = re.compile(r'("[^"]*")(?::(\d+))?|(#[\w$-]+)')


@final
class Listing:
    def __init__(self, module: Module, names: Names) -> None:
        listed = write_listing(module, names)
        self.lines = [line for line, _ in listed]
        self._ops = [op for _, op in listed]
        self._module = module
        self._names = names.by_number
        self._functions: dict[Operation, Operation] = {}
        self._entry_points: dict[str, str] = {}
        for op in walk.all_ops(module.root):
            if op.signature.name == "spv.EntryPoint" and (reference := op.operands[0].definer):
                name = _printable(items_of(op.signature)[-1])
                self._entry_points[reference.signature.attribute("function") or ""] = name
            function = op if op.regions and symbol_name(op) else self._functions.get(op)
            if function is not None:
                self._functions.update(dict.fromkeys([op, *walk.ops_of(op)], function))

    def function_at(self, number: int) -> str:
        """The name of the one that holds that line, or ""."""
        while number and (number >= len(self._ops) or self._ops[number] is None):
            number -= 1
        op = self._ops[number]
        function = self._functions.get(op) if op is not None else None
        if function is None:
            return ""
        is_shader = function.signature.name == "spv.Function"
        name = self._described(function.location)[0] if is_shader else ""
        name = name or self._entry_points.get(f"@{symbol_name(function)}", "")
        return name.partition("(")[0] or symbol_name(function)  # glslang adds the parameters.

    def explained(self, number: int) -> str:
        """The line, with a comment if there is anything to say."""
        op, notes = self._ops[number], list[str]()
        if op is not None:
            carried = [v for block in walk.blocks_of(op)[:1] for v in block.arguments]
            for value in dict.fromkeys(op.results + op.operands + carried):
                is_own = value.definer is op
                if (
                    meaning := self._name(value)
                    if is_own
                    else self._constant(value) or self._name(value)
                ):
                    notes.append(f"{self._names[value.number].decode()} = {meaning}")
            if place := self._described(op.location)[1]:
                notes.append(f"at {place}")
        return self.lines[number] + (f"  // {', '.join(notes)}" if notes else "")

    def _constant(self, value: Value, depth: int = 0) -> str:
        op = value.definer
        if (
            op is None
            or not op.signature.facts.constant
            or "Spec" in op.signature.name
            or depth > 1
        ):
            return ""
        text = op.signature.attribute("value") or ""
        text = text.rpartition(" : ")[0] or text
        if op.operands and len(op.operands) < _LONGEST_VALUE:
            text = (
                f"({', '.join([self._constant(each, depth + 1) or '...' for each in op.operands])})"
            )
        elif op.signature.name.startswith("spv.Constant"):
            text = text or op.signature.name.removeprefix("spv.Constant").lower()
        return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."

    def _name(self, value: Value) -> str:
        op = value.definer
        is_sole = op is not None and len(op.results) == 1 and not op.signature.facts.constant
        is_specialized = op is not None and "Spec" in op.signature.name
        location = value.location or (op.location if op and (is_sole or is_specialized) else "")
        return self._described(location)[0]

    def _described(self, location: str) -> tuple[str, str]:
        """The first name in it, and its first line of source."""
        name, pending = "", _IN_LOCATION.findall(location)[::-1] if location else []
        for _ in range(_MOST_LOCATIONS):
            if not pending:
                break
            string, line, alias = pending.pop()
            if line:
                return name, f"{_printable(string)}:{line}"
            name = name or _printable(string)
            if alias in self._module.aliases:
                pending += _IN_LOCATION.findall(self._module.aliases[alias])[::-1]
        return name, ""


def _printable(string: str) -> str:
    text = unquoted(string)
    return text if text.isprintable() else string
