"""The lists, dictionaries and strings of the normalised text in which the IR keeps attributes."""

import re
from typing import Final

_DELIMITER: Final = re.compile(r'"[^"]*"|->|[<>]= |[][(){}<>,]')
_UNPRINTED: Final = re.compile(rb'[^ -~]|["\\]')
_ESCAPE: Final = re.compile(rb"\\(\\|[0-9A-F]{2})")


def split_list(text: str) -> list[str]:
    """The items between the outer brackets of `text`, such as `(i32, tuple<i1, i1>)`."""
    return _split_group(text)[0]


def _split_group(text: str) -> tuple[list[str], int]:
    items: list[str] = []
    depth, start = 0, 1
    for match in _DELIMITER.finditer(text):
        token = match[0]
        if token in ("(", "[", "{", "<"):
            depth += 1
        elif token in (")", "]", "}", ">"):
            depth -= 1
        if depth == 0 or (depth == 1 and token == ","):
            if match.start() > start:
                items.append(text[start : match.start()].strip())
            start = match.end()
        if depth == 0:
            break
    return items, start


def entries(dictionary: str) -> dict[str, str]:
    """The entries of `{a = 1, b}`. A unit attribute has the value ""."""
    if not dictionary.startswith("{"):
        return {}
    found: dict[str, str] = {}
    for item in split_list(dictionary):
        key = entry_key(item)
        found[key] = item[len(key) + len(" = ") :]
    return found


def entry_key(entry: str) -> str:
    if entry.startswith('"'):
        return entry[: entry.index('"', 1) + 1]
    return entry.partition(" ")[0]


def dictionary(items: dict[str, str]) -> str:
    """The inverse of `entries`."""
    keys = sorted(items, key=lambda key: key.strip('"'))
    return "{" + ", ".join(f"{key} = {items[key]}" if items[key] else key for key in keys) + "}"


def function_results(function_type: str) -> list[str]:
    """The result types of `(i32) -> (f32, f32)`."""
    results = function_type[_split_group(function_type)[1] :].removeprefix(" -> ")
    return split_list(results) if results.startswith("(") else [results]


def function_type(inputs: list[str], results: list[str]) -> str:
    is_bare = len(results) == 1 and not results[0].startswith("(")
    return f"({', '.join(inputs)}) -> " + (results[0] if is_bare else f"({', '.join(results)})")


def quoted(text: str) -> str:
    """`text` as an MLIR string."""
    return quoted_bytes(text.encode(errors="surrogateescape"))


def quoted_bytes(data: bytes) -> str:
    return f'"{escaped(data)}"'


def escaped(data: bytes) -> str:
    return _UNPRINTED.sub(_escape, data).decode()


def _escape(match: re.Match[bytes]) -> bytes:
    return b"\\\\" if match[0] == b"\\" else f"\\{match[0][0]:02X}".encode()


def unquoted_bytes(text: str) -> bytes:
    """The inverse of `quoted_bytes`."""
    return _ESCAPE.sub(_unescape, text[1:-1].encode())


def _unescape(match: re.Match[bytes]) -> bytes:
    return match[1] if len(match[1]) == 1 else bytes.fromhex(match[1].decode())
