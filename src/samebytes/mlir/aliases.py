"""The `#name = ...` and `!name = ...` definitions of a file."""

from dataclasses import dataclass
from typing import final


@final
@dataclass
class Alias:
    """`text` still names the aliases in `needs`. `inlined` names none, and is made on demand,
    because debug information that only locations refer to can be exponentially large."""

    position: int
    text: str
    needs: list[str]
    inlined: str


def in_dependency_order(
    names: list[str], aliases: dict[str, Alias], skip_inlined: bool
) -> list[str]:
    """`names` and all that they need, in the order in which the file defines them."""
    found: dict[str, int] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        alias = aliases.get(name)
        if alias is not None and name not in found and not (skip_inlined and alias.inlined):
            found[name] = alias.position
            pending += alias.needs
    return sorted(found, key=found.__getitem__)
