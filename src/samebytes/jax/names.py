"""The names in a module: those that profiles show stay true, and those that none shows go."""

import re

from samebytes.ir import syntax, walk
from samebytes.ir.core import Module, Operation

_ALIAS = re.compile(r"#loc\d*")
_NAMED = re.compile(r'loc\("([^"]*)"(?:\((#loc\d*)\))?\)')
_RESULT_NAME = "jax.result_info"
_KEY = re.compile(r"[^\W\d]\w*")


def drop_result_names(module: Module) -> None:
    """A name such as `result['loss']` is in JAX's cache key, but never reaches the executable.

    With arguments it is the other way round. So a name stays if it shares a key with an argument,
    as updated weights do. Otherwise a rename of that key would hit, and show the old name.
    """
    for op in walk.all_ops(module.root):
        results = op.signature.attribute("res_attrs") or ""
        if _RESULT_NAME in results:
            shown = _keys_of_arguments(op)
            kept = ", ".join(_without_name(each, shown) for each in syntax.split_list(results))
            op.signature = module.signatures.with_attribute(op.signature, "res_attrs", f"[{kept}]")


def _keys_of_arguments(function: Operation) -> set[str]:
    """The name of an argument is its location, such as `loc("weights['bias']")`."""
    arguments = [each for entry in walk.blocks_of(function)[:1] for each in entry.arguments]
    return {key for each in arguments for key in _KEY.findall(each.location.removeprefix("loc"))}


def _without_name(attributes: str, shown: set[str]) -> str:
    entries = syntax.entries(attributes)
    path = entries.get(_RESULT_NAME, "").removeprefix('"result')
    if shown.isdisjoint(_KEY.findall(path)):
        entries.pop(_RESULT_NAME, None)
    return syntax.dictionary(entries)


def join_call_sites(module: Module) -> None:
    """For ops that were inlined, so that they keep a name such as `jit(step)/jit(relu)/max`.

    XLA reads only the innermost name of a call site. When it inlines, it joins them all.
    """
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
