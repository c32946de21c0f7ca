"""What one stage made, found again by a key.

Triton keeps each stage's output in a file of its own, so our entry only says where that is. Texts
are passed around with a stand-in for the kernel's name, and the entry has the places of the name.
"""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import accumulate
from typing import Any

from triton import knobs

from samebytes.triton import store

STAND_IN = "a_kernel_of_any_name"

Metadata = dict[str, Any]


@dataclass(frozen=True)
class Output:
    """`changes` are the stage's to the metadata, and `next_key` is the next stage's key."""

    data: str | bytes
    changes: Metadata
    seconds: float
    next_key: str = ""


@dataclass(frozen=True)
class Destination:
    """Triton is about to keep the outputs for the kernel `name` in `folder`, as `stem.STAGE`."""

    folder: str
    stem: str
    name: str


def digest_of(data: str | bytes) -> str:
    return sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def save(key: str, stage: str, output: Output, destination: Destination) -> None:
    lengths = None  # Of the pieces between the names.
    if isinstance(output.data, str):
        lengths = [len(each) for each in output.data.split(STAND_IN)]
    place = destination.folder, f"{destination.stem}.{stage}", len(destination.name), lengths
    store.save(
        key, [place, digest_of(output.data), output.changes, output.seconds, output.next_key]
    )


def load(key: str) -> Output | None:
    """Where Triton stores only binaries, a text is empty."""
    if knobs.compilation.always_compile or (entry := store.load(key)) is None:
        return None
    (folder, file, name_length, lengths), digest, *rest = entry
    if lengths is not None and knobs.compilation.store_binary_only:
        return Output("", *rest)
    with suppress(Exception):  # The file is not there yet, or no longer, or is damaged.
        stored = store.read(folder, file)
        data = stored if lengths is None else _nameless(stored.decode(), name_length, lengths)
        return Output(data, *rest) if digest_of(data) == digest else None
    return None


def _nameless(text: str, name_length: int, lengths: list[int]) -> str:
    starts = accumulate((each + name_length for each in lengths), initial=0)
    return STAND_IN.join(
        text[at : at + length] for at, length in zip(starts, lengths, strict=False)
    )
