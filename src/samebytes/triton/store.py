"""Entries in Triton's cache. Each is one archive, so it is whole or it is a miss."""

import io
import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from triton.runtime.cache import get_cache_manager

_FILE = "samebytes.zip"
_NOTES = "notes.json"


@dataclass(frozen=True)
class Entry:
    """`results` are text or bytes that some stages made, and `notes` any JSON."""

    notes: dict[str, Any]
    results: dict[str, Any] = field(default_factory=dict)


def key_of(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def load(key: str) -> Entry | None:
    with suppress(Exception):  # Damage can take any form.
        path = get_cache_manager(key).get_file(_FILE)
        with zipfile.ZipFile(io.BytesIO(Path(path).read_bytes())) as archive:
            written_for, notes, kinds = json.loads(archive.read(_NOTES))
            results = {
                name: archive.read(name).decode() if is_text else archive.read(name)
                for name, is_text in kinds.items()
            }
            return Entry(notes, results) if written_for == key else None
    return None


def save(key: str, entry: Entry) -> None:
    """An entry that cannot be written costs a later compile, and changes no result."""
    with suppress(Exception):  # A remote cache has errors of its own.
        get_cache_manager(key).put(_archive(key, entry), _FILE)


def _archive(key: str, entry: Entry) -> bytes:
    kinds = {name: isinstance(each, str) for name, each in entry.results.items()}
    parts = entry.results | {_NOTES: json.dumps([key, entry.notes, kinds], default=vars)}
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(zipfile.ZipInfo(name), part)
    return data.getvalue()
