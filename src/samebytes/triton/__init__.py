"""Triton compiles the normal form, and never twice. See docs/triton.md."""

from collections.abc import Sequence
from typing import Any

from samebytes.plugins.journal import CacheReport, Journal
from samebytes.plugins.patches import Patches
from samebytes.plugins.releases import TRITON, require_solver
from samebytes.races.findings import Findings

_journal = Journal("Triton")
report = _journal.report
why = _journal.why


def enable(
    *,
    any_order: bool = False,
    line_info: bool = False,
    barriers: bool = False,
    verbose: bool = False,
) -> Patches:
    """For good, or for the length of a `with`.

    With `any_order`, independent statements may be reordered and still hit, but Triton then
    compiles our order and not the author's.

    Kernels have no line information, unless `line_info` is set. They then have the current file's,
    and an edit that moves a line is a miss. `verbose` prints each hit, and the reason for each
    miss.

    With `barriers`, each race that can be shown without a launch gets the barrier that mends it.
    """
    if reason := TRITON.mismatch():
        _journal.warn(reason)
        return Patches()
    from samebytes.triton.compilation import Options
    from samebytes.triton.installation import install

    if barriers:
        require_solver()
    patches = install(_journal, Options(any_order, line_info, barriers))
    patches.replace(_journal, "is_verbose", verbose)
    return patches


def races(kernel: Any, *arguments: Any, grid: Sequence[int] | None = None) -> Findings:
    """Of a compiled kernel, such as a launch or `warmup` returns. With a launch's `arguments` and
    `grid`, the verdict is for their sizes, strides and overlaps."""
    TRITON.require("races")
    require_solver()
    from samebytes.triton.examination import Examination, launch_of

    launch = launch_of(kernel, arguments, grid) if arguments else None
    return Examination.of(kernel).findings(launch)


__all__ = ["CacheReport", "Findings", "enable", "races", "report", "why"]
