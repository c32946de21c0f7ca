"""Triton compiles the normal form, and never twice. See docs/triton.md."""

from samebytes.plugins.journal import CacheReport, Journal
from samebytes.plugins.patches import Patches
from samebytes.plugins.releases import TRITON

_journal = Journal("Triton")
report = _journal.report
why = _journal.why


def enable(*, any_order: bool = False, line_info: bool = False, verbose: bool = False) -> Patches:
    """For good, or for the length of a `with`.

    With `any_order`, independent statements may be reordered and still hit, but Triton then
    compiles our order and not the author's.

    Kernels have no line information, unless `line_info` is set. They then have the current file's,
    and an edit that moves a line is a miss. `verbose` prints each hit, and the reason for each
    miss.
    """
    if reason := TRITON.mismatch():
        _journal.warn(reason)
        return Patches()
    from samebytes.triton.installation import install

    patches = install(_journal, any_order, line_info)
    patches.replace(_journal, "is_verbose", verbose)
    return patches


__all__ = ["CacheReport", "enable", "report", "why"]
