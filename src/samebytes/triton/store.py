"""Our entries in Triton's cache, all in one folder. Each has a checksum, so it is whole or it is a
miss."""

import json
import zlib
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from triton.runtime.cache import FileCacheManager, get_cache_manager

_FOLDER = sha256(b"samebytes").hexdigest()


def key_of(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def load(key: str) -> Any:
    """What was saved, or None."""
    with suppress(Exception):  # Damage can take any form.
        written_for, value = json.loads(zlib.decompress(read(_FOLDER, _file_for(key))))
        return value if written_for == key else None
    return None


def save(key: str, value: object) -> None:
    """An entry that cannot be written costs a later compile, and changes no result."""
    with suppress(Exception):  # A remote cache has errors of its own.
        data = zlib.compress(json.dumps([key, value], default=vars).encode(), 1)
        manager = get_cache_manager(_FOLDER)
        if type(manager) is FileCacheManager:  # Its `put` makes and removes a folder each time.
            Path(manager.cache_dir, _file_for(key)).write_bytes(data)
        else:
            manager.put(data, _file_for(key))


def read(folder: str, file: str) -> bytes:
    """Any file of the cache. `folder` is the hash that Triton names it by."""
    if (path := get_cache_manager(folder).get_file(file)) is None:
        raise FileNotFoundError(file)
    return Path(path).read_bytes()


def _file_for(key: str) -> str:
    return f"{key}.samebytes"
