"""The commands in the manual print what it says. Only these environments have all they need."""

import doctest
import os
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.docs import PAGES

MARK = "the end of a command"
SESSIONS = {
    page.name: "".join(blocks)
    for page in PAGES
    if (blocks := re.findall(r"(?s)```console\n(.*?)```", page.read_text()))
}


def tidy(text):
    return re.sub(r"(?m) +$", "", text)


@pytest.mark.parametrize("page", SESSIONS)
def test_each_command_prints_what_is_shown(page, tmp_path):
    steps = [each.split("\n", 1) for each in re.split(r"(?m)^\$ ", SESSIONS[page])[1:]]
    shutil.copytree(tools.ROOT / "examples", tmp_path / "examples")
    iree = Path(find_spec("iree.compiler").submodule_search_locations[0], "_mlir_libs")
    path = os.pathsep.join([str(Path(sys.executable).parent), str(iree), os.environ["PATH"]])
    script = "exec 2>&1\n" + "".join(f"{command}\necho {MARK}\n" for command, _ in steps)
    printed = tools.run("bash", "-c", script, cwd=tmp_path, env=os.environ | {"PATH": path}).stdout
    for (command, shown), output in zip(steps, printed.split(f"{MARK}\n")[:-1], strict=True):
        is_as_shown = doctest.OutputChecker().check_output(shown, tidy(output), doctest.ELLIPSIS)
        assert is_as_shown, f"$ {command}\n{output}"
