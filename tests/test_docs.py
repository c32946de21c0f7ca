import re

import pytest

import samebytes
from tests.support import tools
from tests.support.docs import PAGES, blocks


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, monkeypatch):
    assert "assert" in code
    monkeypatch.chdir(tools.ROOT)
    exec(code, {})


@pytest.mark.parametrize("text", blocks("toml"))
def test_facts_examples_are_accepted(text, tmp_path):
    """A group of built-in facts has the keys of a user's table."""
    text = re.sub(r'\[\[ops]]\n(add|match) = "(.*)"', r'["\1.\2"]', text)
    (tmp_path / "facts.toml").write_text(text)
    assert tools.samebytes("opt", "-", "--facts", tmp_path / "facts.toml", input="").returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize(
    ("picture", "file", "options"),
    [
        ("layout.svg", "buffers.csv", ["--capacity", "96KiB"]),
        ("tutorial.svg", "tutorial/shift.mlir", []),
    ],
)
def test_a_picture_is_what_its_command_draws(picture, file, options):
    drawn = tools.samebytes("plan", tools.ROOT / "examples" / file, *options, "--svg", "-").stdout
    assert drawn == (tools.ROOT / "docs" / picture).read_text()


def test_the_readmes_two_programs_are_the_examples_and_have_one_normal_form():
    lines = re.search(r"(?s)```mlir\n(.*?)```", (tools.ROOT / "README.md").read_text())[1]
    column = lines.rindex("func.func")
    sides = [
        [each[part] for each in lines.splitlines()] for part in (slice(column), slice(column, None))
    ]
    files = [tools.ROOT / "examples/tutorial" / each for each in ("mine.mlir", "yours.mlir")]
    assert [" ".join(each).split() for each in sides] == [e.read_text().split() for e in files]
    assert samebytes.optimize(files[0]) == samebytes.optimize(files[1])
