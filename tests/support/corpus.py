"""Real files, from the folder that SAMEBYTES_CORPUS names."""

import os
from pathlib import Path

import pytest

_NO_CORPUS = "SAMEBYTES_CORPUS is not set, so no test ran on other projects' files"


def corpus_folder():
    """None if no corpus was asked for. One that was asked for must be there, and CI needs one."""
    name = os.environ.get("SAMEBYTES_CORPUS")
    if name and not Path(name).is_dir():
        raise pytest.UsageError(f"SAMEBYTES_CORPUS names {name}, which is not a folder")
    if not name and os.environ.get("CI"):
        raise pytest.UsageError("in CI, SAMEBYTES_CORPUS must name the folder of real files")
    return Path(name).resolve() if name else None


def corpus_files(pattern):
    """Parameters for a test, which is skipped where there is no corpus."""
    folder = corpus_folder()
    if folder is None:
        return [pytest.param(None, id="no corpus", marks=pytest.mark.skip(reason=_NO_CORPUS))]
    paths = sorted(folder.glob(pattern))
    assert paths, f"SAMEBYTES_CORPUS names {folder}, which has no {pattern}"
    return [pytest.param(path, id=path.name) for path in paths]
