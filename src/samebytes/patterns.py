"""Regular expressions that are compiled when first used. Each takes as long as reading 100 ops."""

import re

from samebytes.hints import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing import AnyStr


class _LazyPattern:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        """Is asked once for each method, which is then found as fast as a pattern's own."""
        method = getattr(re.compile(*self._source), name)
        setattr(self, name, method)
        return method


def lazy_pattern(pattern: "AnyStr", flags: int = 0) -> "re.Pattern[AnyStr]":
    """As `re.compile`, but only for calling its methods."""
    lazy: Any = _LazyPattern(pattern, flags)
    return lazy  # type: ignore[no-any-return]
