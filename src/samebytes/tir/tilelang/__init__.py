"""A repeatable, smaller and safe shared-memory layout for TileLang. See docs/tilelang.md."""

from samebytes.tir.tilelang.installation import enable
from samebytes.tir.tilelang.merge import MergeSharedMemoryAllocations
from samebytes.tir.tilelang.reports import Report, report

__all__ = ["MergeSharedMemoryAllocations", "Report", "enable", "report"]
