"""The extents in a shaped type. `types` has the views, but a small shader must start without it."""

from samebytes.hints import Final
from samebytes.patterns import lazy_pattern

SHAPED: Final = lazy_pattern(r"((?:(?:\d{1,19}|\?)x)*)(.+)")


def split_vector(text: str) -> tuple[tuple[int, ...], str] | None:
    """The shape and the element of a vector of a fixed size."""
    match = SHAPED.fullmatch(text[len("vector<") : -1]) if text.startswith("vector<") else None
    if match is None or "[" in text or "?" in text:
        return None
    return tuple([int(each) for each in match[1].split("x")[:-1]]), match[2]
