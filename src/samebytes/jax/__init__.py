"""XLA compiles the normal form, so JAX's own cache hits on every spelling. See docs/jax.md."""

from samebytes.plugins.journal import CacheReport, Journal
from samebytes.plugins.patches import Patches
from samebytes.plugins.releases import JAX

_journal = Journal("JAX")
report = _journal.report
why = _journal.why


def enable(*, any_order: bool = False, remember: bool = False, verbose: bool = False) -> Patches:
    """For good, or for the length of a `with`. JAX forgets what it has compiled in this process,
    now and at the end.

    With `any_order`, independent ops may be reordered and still hit. With `remember`, the latest
    program of each name goes into JAX's cache, without its constants, for `why` in a later process.
    `verbose` prints each hit, and the reason for each miss.
    """
    if reason := JAX.mismatch():
        _journal.warn(reason)
        return Patches()
    from samebytes.jax.compilation import install

    patches = install(_journal, any_order, remember)
    patches.replace(_journal, "is_verbose", verbose)
    return patches


__all__ = ["CacheReport", "enable", "report", "why"]
