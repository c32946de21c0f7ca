"""The names that annotations need, without the 4 ms that importing `typing` takes.

mypy and mypyc see the real ones. `i64` and `u64` are machine integers in a compiled build, and
`int` in an interpreted one, so code that uses them must never overflow.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Final, TypeAlias, TypeVar, final

    from mypy_extensions import i64, u64
else:
    Any = TypeAlias = object
    Final = list  # It may have a subscript.
    TypeVar = str
    i64 = u64 = int

    def final(definition):
        return definition


__all__ = [
    "TYPE_CHECKING",
    "Any",
    "Final",
    "TypeAlias",
    "TypeVar",
    "final",
    "i64",
    "u64",
]
