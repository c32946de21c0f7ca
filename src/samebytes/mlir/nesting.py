"""Refusing text that would overflow the stack of MLIR's recursive parser."""

import re

from samebytes.hints import Final
from samebytes.ir.source import Source
from samebytes.mlir.scanner import MAX_NESTING, TOO_DEEP

_PAIRS: Final = [b"()", b"[]", b"{}", b"<>"]
_ROUNDS: Final = 16
_TOKEN: Final = rb'"(?:[^"\\\n]++|\\.)*+"?|//[^\n\r]*+|->|<=|>='


def check_nesting(source: Source) -> None:
    """Each kind of bracket is counted alone, so that a region costs one level, as it does in
    the generic reader."""
    text, code = source.data, b""
    for pair in _PAIRS:
        opener, closer = pair[:1], pair[1:]
        if text.count(opener) <= MAX_NESTING:
            continue
        code = code or re.sub(_TOKEN, b"", text)
        if _is_shallow(code, pair):
            continue
        depth = 0
        for match in re.finditer(_TOKEN + b"|[" + re.escape(pair) + b"]", text):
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
