"""The latest kernel of each name, kept in Triton's cache for any process to explain a miss."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from triton import knobs

from samebytes.plugins.journal import snapshot
from samebytes.triton import store
from samebytes.triton.outputs import STAND_IN

_ALIGNED = ", a multiple of 16"


@dataclass(frozen=True)
class Record:
    """One compile. `key` is that of its normal form, and `code` that of its machine code."""

    key: str
    code: str
    settings: dict[str, str]
    arguments: dict[str, str]

    def snapshot(self, name: str, text: str) -> bytes:
        arguments = {f"argument {key}": value for key, value in self.arguments.items()}
        return snapshot(text.replace(STAND_IN, name), self.settings | arguments)


def arguments_of(source: Any) -> dict[str, str]:
    """What an `ASTSource` says of each, in words."""
    described = {}
    for number, name in enumerate(source.fn.arg_names):
        hints = [each[0] for each in source.attrs.get((number,), [])]
        if (number,) in source.constants:
            described[name] = f"the constant {source.constants[number,]}"
        else:
            alignment = _ALIGNED if "tt.divisibility" in hints else ""
            described[name] = f"{source.signature.get(name)}{alignment}"
    return described


def exchange(name: str, now: Record) -> Record | None:
    """Note the latest kernel of this name, and return the one before it."""
    place = store.key_of("the latest kernel called", name)
    earlier = Record(**saved) if (saved := store.load(place)) else None
    if earlier != now:
        store.save(place, asdict(now))
    return earlier


def keep_text(key: str, text: str) -> None:
    if not knobs.compilation.store_binary_only:
        store.save(store.key_of("the text of", key), text)


def snapshot_of(name: str, earlier: Record | None, now: Record) -> bytes:
    """Of the `earlier` one. Arguments count by position, so they get the names that they have now,
    unless one has come or gone."""
    text = store.load(store.key_of("the text of", earlier.key)) if earlier else None
    if not (earlier and text):
        return b""
    if len(earlier.arguments) == len(now.arguments):
        renamed = dict(zip(now.arguments, earlier.arguments.values(), strict=True))
        earlier = replace(earlier, arguments=renamed)
    return earlier.snapshot(name, text)


def advice(earlier: Record | None, now: Record) -> str:
    """If only alignments have changed, and the machine code has not."""
    if earlier is None or (earlier.code, earlier.settings) != (now.code, now.settings):
        return ""
    pairs = {name: (earlier.arguments.get(name, ""), new) for name, new in now.arguments.items()}
    changed = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
    if not changed or any(len({e.removesuffix(_ALIGNED) for e in p}) > 1 for p in changed.values()):
        return ""
    return (
        f"The machine code is the same, so `do_not_specialize_on_alignment={list(changed)}` "
        "would have spared this compile for free.\n"
    )
