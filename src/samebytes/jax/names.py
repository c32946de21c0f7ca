"""The names that profiles show, such as `jit(step)/jit(relu)/max`, for ops that were inlined."""

import re

from samebytes.ir import walk
from samebytes.ir.core import Module

_ALIAS = re.compile(r"#loc\d*")
_NAMED = re.compile(r'loc\("([^"]*)"(?:\((#loc\d*)\))?\)')


def join_call_sites(module: Module) -> None:
    """XLA reads only the innermost name of a call site. When it inlines, it joins them all."""
    joined: dict[str, str] = {}
    for op in walk.all_ops(module.root):
        if op.location.startswith("loc(callsite("):
            if op.location not in joined:
                joined[op.location] = _joined(op.location, module.aliases)
            op.location = joined[op.location]


def _joined(location: str, aliases: dict[str, str]) -> str:
    matches = [_NAMED.fullmatch(aliases.get(each, "")) for each in _ALIAS.findall(location)]
    names = [each[1] for each in matches if each]
    frames = [each[2] for each in matches if each and each[2]]
    if not names:
        return location
    stack = frames.pop() if frames else "unknown"
    for frame in reversed(frames):
        stack = f"callsite({frame} at {stack})"
    return f'loc("{"/".join(reversed(names))}"({stack}))'
