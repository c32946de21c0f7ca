"""Which ops and types may be left."""

from collections.abc import Callable, Iterable, Mapping
from typing import Final, final

from samebytes.ir.core import Operation

LEGAL: Final = "legal"
ILLEGAL: Final = "illegal"
DYNAMIC: Final = "dynamic"
UNMARKED: Final = "unmarked"


class DeclinedError(Exception):
    """A rule does not apply, an op is not legal or a type has no conversion, for this reason."""


class KnockOnError(DeclinedError):
    """A rule does not apply only because an earlier op failed. That one alone is reported."""


class UnsuitedError(DeclinedError):
    """A rule is for other cases of its op. A message gives another rule's objection first."""


def _unchanged(type: str) -> str:
    return type


@final
class Target:
    """Each mark is for an op or a whole dialect, and an op's own mark wins.

    A `dynamic` op is legal if its function says so. `types` gives the type that stands for each
    type. Either may raise `DeclinedError` to say why not.
    """

    def __init__(
        self,
        legal: Iterable[str] = (),
        illegal: Iterable[str] = (),
        dynamic: Mapping[str, Callable[[Operation], object]] | None = None,
        types: Callable[[str], str] = _unchanged,
    ) -> None:
        self._tests = dict(dynamic or {})
        self._convert = types
        self._converted: dict[str, str] = {}
        self._marks: dict[str, str] = {}
        for mark, names in ((LEGAL, legal), (ILLEGAL, illegal), (DYNAMIC, list(self._tests))):
            for name in [names] if isinstance(names, str) else names:
                if self._marks.setdefault(name, mark) != mark:
                    raise ValueError(f"'{name}' is marked both {self._marks[name]} and {mark}")

    def mark(self, name: str) -> str:
        mark = self._marks.get(name)
        if mark is None:
            mark = self._marks[name] = self._marks.get(name.partition(".")[0], UNMARKED)
        return mark

    def dynamic(self) -> list[str]:
        return sorted(self._tests)

    def test(self, name: str) -> Callable[[Operation], object]:
        """The function of an op that is marked dynamic."""
        return self._tests.get(name) or self._tests[name.partition(".")[0]]

    def convert(self, type: str) -> str:
        converted = self._converted.get(type)
        if converted is None:
            converted = self._converted[type] = self._convert(type)
        return converted
