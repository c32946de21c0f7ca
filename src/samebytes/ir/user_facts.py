"""Reading the TOML files in which users describe their own dialects."""

import re
import tomllib
from collections.abc import Callable, Iterable

from samebytes import files
from samebytes.errors import InputError
from samebytes.hints import Any
from samebytes.ir.facts import EFFECTS, FactBook

Check = tuple[str, Callable[[Any], bool]]


def _one_of(*choices: str) -> Check:
    return "one of " + ", ".join(f'"{each}"' for each in choices), lambda value: value in choices


def _is_list(value: Any, kind: type, *lengths: int) -> bool:
    return (
        isinstance(value, list)
        and (not lengths or len(value) in lengths)
        and all(type(item) is kind for item in value)
        and not any(isinstance(item, int) and item < 0 for item in value)
    )


_FLAG: Check = "true or false", lambda value: isinstance(value, bool)
_NAME: Check = "a string", lambda value: isinstance(value, str)
_COUNT: Check = "[least] or [least, most]", lambda value: _is_list(value, int, 1, 2)

_FLAGS = "pure_on_tensors floats constant contextual isolated graph free_layout terminator yields"
_FLAGS += " accesses barrier uniform total spreads carries in_frame"
_CHECKS: dict[str, Check] = dict.fromkeys(_FLAGS.split(), _FLAG) | {
    "effect": _one_of(*EFFECTS),
    "regions": _one_of("sealed", "wall", "branch", "loop"),
    "same_types": _one_of("operands", "all"),
    "predicate": _NAME,
    "returned_by": _NAME,
    "operands": _COUNT,
    "results": _COUNT,
    "commutes": ("two operand positions, or []", lambda value: _is_list(value, int, 0, 2)),
    "stores_to": ("a list of operand positions", lambda value: _is_list(value, int)),
    "mirrors": (
        "a list of pairs of strings",
        lambda value: _is_list(value, list) and all(_is_list(pair, str, 2) for pair in value),
    ),
    "plain": (
        "a table of lists of strings",
        lambda value: isinstance(value, dict) and all(_is_list(v, str) for v in value.values()),
    ),
}


def read_facts(paths: Iterable[str]) -> FactBook:
    """The built-in facts under those in `paths`. A later file wins, key by key."""
    records: dict[str, dict[str, Any]] = {}
    for path in paths:
        for name, record in _read_file(path).items():
            records[name] = records.get(name, {}) | record
    return FactBook(records)


def _read_file(path: str) -> dict[str, dict[str, Any]]:
    try:
        tables = tomllib.loads(files.decode(files.read_bytes(path), path))
    except tomllib.TOMLDecodeError as error:
        place = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", str(error))
        if place is None:
            raise InputError(str(error), path) from None
        raise InputError(place[1], path, int(place[2]), int(place[3])) from None
    for name, record in tables.items():
        if "." not in name or not isinstance(record, dict):
            message = f"'{name}' is not an op; quote its whole name, as in [\"dialect.op\"]"
            raise InputError(message, path)
        for key, value in record.items():
            if key not in _CHECKS:
                message = f"{name}: unknown key '{key}'; the keys are {', '.join(sorted(_CHECKS))}"
                raise InputError(message, path)
            expected, holds = _CHECKS[key]
            if not holds(value):
                raise InputError(f"{name}: {key} must be {expected}", path)
    return tables
