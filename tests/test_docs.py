import re

import pytest

from tests.support import tools

PAGES = [*sorted(tools.ROOT.glob("*.md")), *sorted(tools.ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, monkeypatch):
    assert "assert" in code
    monkeypatch.chdir(tools.ROOT)
    exec(code, {})


@pytest.mark.parametrize("text", blocks("toml"))
def test_facts_examples_are_accepted(text, tmp_path):
    (tmp_path / "facts.toml").write_text(text)
    assert tools.samebytes("opt", "-", "--facts", tmp_path / "facts.toml", input="").returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_picture_is_what_the_readmes_command_draws():
    arguments = [tools.ROOT / "examples/buffers.csv", "--capacity", "96KiB", "--svg", "-"]
    assert (
        tools.samebytes("plan", *arguments).stdout == (tools.ROOT / "docs/layout.svg").read_text()
    )
