"""What rewritten code calls. Each helper changes nothing unless its caller's line is to be fixed.

A line of the standard library counts as the line that has called into it. Each line is logged with
a digest of what it was handed, so that two runs show which lines could be guilty.
"""

import ctypes
import os
import re
import sys
import sysconfig
import weakref
import zlib
from typing import Any

_FOLDER = os.environ.get("SAMEBYTES_FOLDER", "")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_ORDER, _NUMBER = "the order of a set in", "the id or hash in"
_MOST_LOGGED = 64  # Times, for each line.
_DEEPEST = 4
_SET_ITERATORS = set.__iter__, frozenset.__iter__

with open(os.path.join(_FOLDER, "fixed")) as _file:
    _fixed = frozenset(_file.read().split())
_log = os.open(os.path.join(_FOLDER, "sites"), os.O_WRONLY | os.O_APPEND)
_birth = getattr(ctypes.PyDLL(None), "samebytes_birth", None)
_times_logged: "dict[int, int]" = {}
_numbers: "dict[int, int]" = {}


def _is_fixed(what: str, handed: object) -> bool:
    frame = sys._getframe(1)
    while frame.f_back and _is_not_users(frame.f_code.co_filename):
        frame = frame.f_back
    path = os.path.abspath(frame.f_code.co_filename)
    site = zlib.crc32(os.fsencode(f"{path}:{frame.f_lineno}"))
    _times_logged[site] = _times_logged.get(site, 0) + 1
    is_late = _times_logged[site] > _MOST_LOGGED
    if not is_late or not _times_logged[site] & _times_logged[site] - 1:
        digest = zlib.crc32(repr(handed).encode())
        os.write(_log, os.fsencode(f"{site}\t{path}\t{frame.f_lineno}\t{what}\t{digest}\n"))
    return "all" in _fixed or str(site) in _fixed


def _is_not_users(path: str) -> bool:
    is_standard = path.startswith(_STANDARD_LIBRARY) and "-packages" + os.sep not in path
    return is_standard or path == __file__ or path.startswith("<")


def _rank(item: Any) -> Any:
    """It is the same in every run: a value by itself, and any other object by when it was made."""
    if isinstance(item, weakref.ref):
        item = item()
    if type(item) in (str, bytes, int, float, bool, complex, type(None)):
        return 0, repr(item)
    if isinstance(item, (tuple, frozenset)):
        ranks = list(map(_rank, item))
        return 1, ranks if isinstance(item, tuple) else sorted(ranks)
    if isinstance(item, type):
        return 2, item.__qualname__
    return 3, _born(item)


def _born(item: Any) -> int:
    return _birth(ctypes.c_size_t(id(item))) if _birth else 0


def _is_set(items: Any) -> bool:
    kind = type(items)
    is_built_in = issubclass(kind, (set, frozenset)) and kind.__iter__ in _SET_ITERATORS
    return (is_built_in or kind is weakref.WeakSet) and len(items) > 1


def ordered(items: Any) -> Any:
    if not _is_set(items):
        return items
    elements = list(items)
    order = sorted(range(len(elements)), key=[_rank(each) for each in elements].__getitem__)
    return [elements[each] for each in order] if _is_fixed(_ORDER, order) else items


def popped(items: Any) -> Any:
    """Stands in for the `items` of `items.pop()`."""
    elements = ordered(items) if type(items) is set else items
    if elements is items:
        return items
    items.remove(elements[0])
    return elements[:1]


class _Text:
    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def shown(value: Any, depth: int = 0) -> Any:
    """What to format in place of `value`."""
    kind = type(value)
    if kind is _Number:
        return value.steady
    elements = ordered(value) if kind in (set, frozenset) else value
    if elements is not value:
        text = "{" + ", ".join(repr(shown(each, depth + 1)) for each in elements) + "}"
        return _Text(text if kind is set else f"frozenset({text})")
    if kind in (list, tuple, dict) and depth < _DEEPEST:
        old = list(value.values() if kind is dict else value)
        new = [shown(each, depth + 1) for each in old]
        if any(a is not b for a, b in zip(old, new)):  # noqa: B905
            return dict(zip(value, new)) if kind is dict else kind(new)  # noqa: B905
    elif _shows_its_address(kind) and _is_fixed(_NUMBER, id(value)):
        return _Text(re.sub(r"0x[0-9a-f]+", hex(_steady(id(value))), repr(value)))
    return value


def _shows_its_address(kind: type) -> bool:
    return all(
        getattr(kind, e) is getattr(object, e) for e in ("__repr__", "__str__", "__format__")
    )


def _steady(number: int) -> int:
    return _numbers.setdefault(number, len(_numbers) + 1)


class _Number(int):
    """The true one as a key or a pointer. It prints, sorts and divides as its `steady` one."""

    steady: int

    def __repr__(self) -> str:
        return repr(self.steady)

    def __format__(self, form: str) -> str:
        return format(self.steady, form)

    def __lt__(self, other: Any) -> bool:
        return self.steady < other.steady if type(other) is _Number else int(self) < other

    def __gt__(self, other: Any) -> bool:
        return self.steady > other.steady if type(other) is _Number else int(self) > other

    def __mod__(self, other: int) -> int:
        return self.steady % other

    def __and__(self, other: int) -> int:
        return self.steady & other

    def __reduce__(self) -> Any:
        return int, (self.steady,)


def numbering(function: Any) -> Any:
    """Stands in for the name `id` or `hash`, which need not be the built-in one."""
    return _steady_id if function is id else _steady_hash if function is hash else function


def _steady_id(item: Any) -> int:
    true = id(item)
    if not _is_fixed(_NUMBER, true):
        return true
    number = _Number(true)
    number.steady = _steady(_born(item) or true)
    return number


def _steady_hash(item: Any) -> int:
    true = hash(item)
    if not _is_fixed(_NUMBER, true):
        return true
    number = _Number(true)
    number.steady = _steady(true)
    return number
