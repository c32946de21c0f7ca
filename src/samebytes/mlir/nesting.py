"""Refusing text that would overflow the stack of MLIR's recursive parser."""

import re
from typing import Final

from samebytes.ir.source import Source
from samebytes.mlir.scanner import MAX_NESTING, TOO_DEEP

_OPENERS: Final = "([{<"
_CLOSERS: Final = ")]}>"
_ROUNDS: Final = 16
_TOKEN: Final = r'"(?:[^"\\\n]++|\\.)*+"?|//[^\n\r]*+|->|<=|>='


def check_nesting(source: Source) -> None:
    """Each kind of bracket is counted alone, so that a region costs one level, as it does in
    the generic reader."""
    text, code = source.text, b""
    for opener, closer in zip(_OPENERS, _CLOSERS, strict=True):
        if text.count(opener) <= MAX_NESTING:
            continue
        code = code or re.sub(_TOKEN, "", text).encode(errors="surrogatepass")
        if _is_shallow(code, f"{opener}{closer}".encode()):
            continue
        depth = 0
        for match in re.finditer(f"{_TOKEN}|[\\{opener}\\{closer}]", text):
            token = match[0]
            if token == opener:
                depth += 1
                if depth > MAX_NESTING:
                    raise source.error(match.start(), TOO_DEEP)
            elif token == closer:
                depth = max(depth - 1, 0)


def _is_shallow(code: bytes, pair: bytes) -> bool:
    """A quick proof, which most files have. Each round takes away one level."""
    brackets = code.translate(None, bytes(range(256)).translate(None, pair))
    for _ in range(_ROUNDS):
        brackets = brackets.replace(pair, b"")
    return brackets.count(pair[:1]) + _ROUNDS <= MAX_NESTING
