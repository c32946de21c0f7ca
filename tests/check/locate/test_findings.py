"""Each command of docs/findings.md that needs only LLVM's tools gives the cause stated there."""

import re
import shlex

import pytest

from samebytes.check import Command, check
from samebytes.check.causes.catalogue import CAUSE_NAMED
from tests.support import tools

PAGE = (tools.ROOT / "docs/findings.md").read_text()
FINDINGS = re.findall(
    r"### (.*)\n\n    samebytes check .*?-- (.*)\n\nThe causes? \w+ `(.*?)`", PAGE
)


def test_every_finding_is_read_and_counted():
    assert len(FINDINGS) == PAGE.count("\n### ")
    assert f"has found {len(FINDINGS)} places" in PAGE


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        pytest.param(command_line, cause, id=title)
        for title, command_line, cause in FINDINGS
        if not command_line.startswith("python ")
    ],
)
def test_the_stated_cause(command_line, cause):
    """The other causes are held, which saves the runs that would rule them out."""
    program, *arguments = shlex.split(command_line)
    command = Command([tools.require(program), *arguments], cwd=tools.ROOT)
    report = check(command, locate=False, hold=[each for each in CAUSE_NAMED if each != cause])
    assert report.causes == [cause], str(report)
