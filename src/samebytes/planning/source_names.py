"""Ops and values, in the words of the user's own file."""

import re

from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.locations import place_in, place_of

_NAME = r"%[\w.$-]+"


class SourceNames:
    def __init__(self, module: Module, text: str) -> None:
        self.module = module
        self.lines = text.split("\n") if text else []
        self.is_own_text = module.source.is_own_text

    def describe(self, op: Operation) -> str:
        if self.module.source.is_binary:
            name = op.signature.name.replace("gpu.barrier", "barrier").removeprefix("spv.")
            line = place_in(self.module, op.location)[0]
            return f"the {name} on line {line}" if line else f"the {name} at word {op.position}"
        line = place_of(self.module, op)[0]
        return f"the {op.signature.name} on line {line}" if line else f"the {op.signature.name}"

    def name_of(self, value: Value, kernel: Operation) -> str:
        """Of a result, or of an argument of `kernel`. It is "" where that cannot be found."""
        if not self.lines:
            return ""
        if value.definer is not None:
            line, column = place_of(self.module, value.definer)
            before = self._line(line)[: column + 80 if self.is_own_text else column]
            found = re.findall(rf"({_NAME})\s*=", before)
            return found[0 if self.is_own_text else -1] if found else ""
        arguments = kernel.regions[0].blocks[0].arguments
        if not self.is_own_text:
            line, column = place_in(self.module, value.location)
            found = re.findall(f"^{_NAME}", self._line(line)[column - 1 :])
        elif value in arguments:
            label = self._line(place_of(self.module, kernel)[0] + 1)
            found = re.findall(rf"({_NAME})\s*:", label)[arguments.index(value) :]
        else:
            found = []
        return found[0] if found else ""

    def _line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""


def reference_to(op: Operation) -> str:
    """Such as `@main`, with any escapes as they are written. It is "" if `op` is no symbol."""
    name = (op.signature.attribute("sym_name") or "").strip('"')
    return f"@{name}" if name else ""
