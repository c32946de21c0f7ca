"""Short names for Triton's layouts, which the generic form would spell out in every type."""

import re
from collections import Counter

from samebytes.hints import Final, final

_INNERMOST: Final = re.compile(r"#(?:ttg|ttng|amdg\w*)\.(\w+)<[^<>]*>")


@final
class Layouts:
    """A layout keeps its name in all the diffs that this is given, and is defined in the first."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def shortened(self, diff: str) -> str:
        known, count = len(self._names), 1
        while count:
            diff, count = _INNERMOST.subn(self._name, diff)
        new = list(self._names.items())[known:]
        return "".join([f"{name} = {layout}\n" for layout, name in new]) + diff

    def _name(self, match: re.Match[str]) -> str:
        if match[0] not in self._names:
            self._names[match[0]] = f"#{match[1]}{self._counts[match[1]] or ''}"
            self._counts[match[1]] += 1
        return self._names[match[0]]
