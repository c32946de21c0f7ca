"""Where a file goes when two want one name. Neither is ever lost."""

import re
from pathlib import Path

from samebytes.check.system.trees import free_name

SPARE_NAME = re.compile(r"\.(before|during)-samebytes")


def name_for_older(path: Path) -> Path:
    """For what was at `path` before the check."""
    return free_name(path, "before-samebytes")


def name_for_newer(path: Path) -> Path:
    """For what came there during the check."""
    return free_name(path, "during-samebytes")


def displacement_note(newer: Path, older: Path | str | None) -> str:
    note = f"Another process saved {newer}."
    return f"{note} What was there is now {older}." if older else note
