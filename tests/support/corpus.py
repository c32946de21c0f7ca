"""Real files, from the folder that SAMEBYTES_CORPUS names."""

import os
from pathlib import Path

import pytest


def corpus_files(pattern):
    """Parameters for a test, which is skipped where there is no corpus."""
    folder = os.environ.get("SAMEBYTES_CORPUS")
    if not folder:
        return [pytest.param(None, marks=pytest.mark.skip(reason="SAMEBYTES_CORPUS is not set"))]
    paths = sorted(Path(folder).glob(pattern))
    assert paths, f"{folder} has no {pattern}"
    return [pytest.param(path, id=path.name) for path in paths]
