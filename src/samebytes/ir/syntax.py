"""The lists, dictionaries and strings of the normalised text in which the IR keeps attributes."""

import re

from samebytes.hints import Final
from samebytes.patterns import lazy_pattern

_UNPRINTED: Final = lazy_pattern(rb'[^ -~]|["\\]')
_ESCAPE: Final = lazy_pattern(rb"\\(\\|[0-9A-F]{2})")


def split_list(text: str) -> list[str]:
    """The items between the outer brackets of `text`, such as `(i32, tuple<i1, i1>)`."""
    return _split_group(text)[0]


def _split_group(text: str) -> tuple[list[str], int]:
    """The items, and where the group ends. mypyc compares code points without making strings."""
    items: list[str] = []
    depth, start, position = 0, 1, 0
    while position < len(text):
        code = ord(text[position])
        if depth and _is_plain(code):
            position += 1
            continue
        end = _end_of_word(text, position)
        if end == position:
            end += 1
            if code == ord("(") or code == ord("[") or code == ord("{") or code == ord("<"):
                depth += 1
            elif code == ord(")") or code == ord("]") or code == ord("}") or code == ord(">"):
                depth -= 1
            elif code != ord(","):
                position = end
                continue
        if depth == 0 or (depth == 1 and code == ord(",")):
            if position > start:
                items.append(text[start:position].strip())
            start = end
        if depth == 0:
            break
        position = end
    return items, start


def _is_plain(code: int) -> bool:
    return ord("a") <= code <= ord("z") or ord(".") <= code <= ord(":") or code == ord(" ")


def _end_of_word(text: str, start: int) -> int:
    """Of a string, an arrow or a comparison, whose brackets are none. Otherwise `start`."""
    code = ord(text[start])
    if code == ord('"'):
        return max(start, text.find('"', start + 1) + 1)
    following = ord(text[start + 1]) if start + 1 < len(text) else 0
    if code == ord("-") and following == ord(">"):
        return start + 2
    is_comparison = (code == ord("<") or code == ord(">")) and following == ord("=")
    return start + 3 if is_comparison and text[start + 2 : start + 3] == " " else start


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
    data = text[1:-1].encode()
    return _ESCAPE.sub(_unescape, data) if "\\" in text else data


def _unescape(match: re.Match[bytes]) -> bytes:
    return match[1] if len(match[1]) == 1 else bytes.fromhex(match[1].decode())
