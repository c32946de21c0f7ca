import os
import warnings

import pytest

import samebytes
from samebytes.plugins.journal import Journal

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"
os.environ["TRITON_DEFAULT_FP_FUSION"] = "1"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def journal(monkeypatch):
    """A failure of ours must fail a test, though it only warns a user."""
    journal = Journal("the compiler")
    for plugin in samebytes.jax, samebytes.triton:
        monkeypatch.setattr(plugin, "_journal", journal)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "samebytes")
        yield journal
