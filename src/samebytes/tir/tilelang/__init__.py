"""A repeatable, smaller and safe shared-memory layout for TileLang. See docs/tilelang.md."""

from typing import TYPE_CHECKING

from samebytes.plugins.releases import TILELANG

if TYPE_CHECKING or TILELANG.is_installed():
    from samebytes.tir.tilelang.installation import enable
    from samebytes.tir.tilelang.reports import MemoryReport, report
else:
    enable = TILELANG.no_patches
    MemoryReport = TILELANG.refusing("MemoryReport")
    report = TILELANG.refusing("report")

__all__ = ["MemoryReport", "enable", "report"]
