"""The pages of the manual, and the examples in them."""

import re

import pytest

from tests.support import tools

PAGES = [*sorted(tools.ROOT.glob("*.md")), *sorted(tools.ROOT.glob("docs/*.md"))]


def blocks(language, plugin=None):
    """An example that uses a plug-in is left to that plug-in's tests, where its compiler is."""
    found = [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())
        if _plugin_of(code) == plugin
    ]
    assert found, f"no page has an example in {language}"
    return found


def _plugin_of(code):
    found = re.search(r"(?:samebytes\.(?:tir\.)?|import )(tilelang|tvm|triton|jax)", code)
    return found and found[1]
