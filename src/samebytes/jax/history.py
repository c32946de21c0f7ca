"""The latest program of each name, kept in JAX's cache for a later process to explain a miss."""

import re
from contextlib import suppress
from hashlib import sha256
from typing import Any

from jax._src import compilation_cache, distributed

# Numbers in bulk, and any string but a short one, which a custom call may fill with anything.
_DATA = re.compile(r'dense<[^<>]*>|"(?:[^"\\\n]|\\.)*"')
_LONGEST_STRING = 200


def without_data(text: str) -> str:
    """Each constant gives way to one byte of its digest, so that a change nearly always shows.
    More would give a scalar away to whoever tries all values."""
    return _DATA.sub(_hidden, text)


def exchange(backend: Any, name: str, now: bytes) -> bytes:
    """Keep `now`, and return what it replaces. JAX's cache decides whether there is room."""
    key, earlier = f"samebytes-latest-{sha256(name.encode()).hexdigest()[:32]}", b""
    with suppress(Exception):  # As JAX does, go on without a cache that fails.
        if compilation_cache.is_cache_used(backend):
            cache = compilation_cache._get_cache(backend)
            earlier = cache.get(key) or b""
            if earlier != now and distributed.global_state.process_id == 0:
                if earlier:  # It would never be overwritten.
                    (cache.path / f"{key}-cache").unlink()
                cache.put(key, now)
    return earlier


def _hidden(data: re.Match[str]) -> str:
    is_string = data[0].startswith('"')
    if is_string and len(data[0]) <= _LONGEST_STRING:
        return data[0]
    digest = sha256(data[0].encode()).hexdigest()[:2]
    return f'"digest {digest}"' if is_string else f'#samebytes.digest<"{digest}">'
