"""No cause can be half added."""

import os
import re
import shutil
import sys
from dataclasses import replace

import pytest

from samebytes.check.causes.catalogue import CAUSES, FACTOR_NAMED, UNKNOWN
from samebytes.check.causes.records import Code, in_runs
from samebytes.check.causes.variation import Variation
from tests.support import tools

PACKAGE = tools.ROOT / "src/samebytes"


def test_the_docs_list_every_cause_and_every_part():
    table = (tools.ROOT / "docs/check.md").read_text().split("## Causes")[1].split("\n## ")[0]
    assert re.findall(r"(?m)^\| `(.*?)` \|", table) == [*(each.name for each in CAUSES), UNKNOWN]
    parts = [name for each in CAUSES if each.has_parts for name in each.factor_names]
    assert [name for name in parts if f"`{name}`" not in table] == []


def test_no_name_is_used_twice():
    assert len({each.name for each in CAUSES}) == len(CAUSES)
    assert len(FACTOR_NAMED) == sum(len(each.factors) for each in CAUSES)


@pytest.mark.parametrize("name", FACTOR_NAMED)
def test_a_factor_is_varied_by_what_its_record_says(name):
    varied_by, upper = FACTOR_NAMED[name].varied_by, name.upper().replace("-", "_")
    shim = (PACKAGE / "check/native/start.c").read_text()
    assert (f'"SAMEBYTES_{upper}"' in shim) == (Code.SHIM in varied_by)
    launcher = "".join(path.read_text() for path in PACKAGE.glob("check/runs/*.py"))
    if Code.LAUNCHER in varied_by:
        assert re.search(rf"\b{upper}\b|\buses_system_{name}\b", launcher)
    inherited = {"HOSTNAME": "here"}
    held, varied = (Variation().varying({name: seed}).variables(inherited) for seed in (0, 1))
    assert (held != varied) == any(map(callable, varied_by))


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({"name": "GO_PROCS"}, "cannot be in a run's name"),
        ({"varied_by": []}, "nothing varies"),
        ({"seeds": in_runs({2: 1, 12: 2})}, "needs two seeds"),
    ],
)
def test_a_factor_that_would_find_nothing_is_refused(field, message):
    with pytest.raises(ValueError, match=message):
        replace(FACTOR_NAMED["locale"], **field)


def test_the_docs_example_needs_no_other_file(folder):
    section = (tools.ROOT / "docs/architecture.md").read_text().split("### A cause of `check`")[1]
    record = re.search(r"(?ms)^cause = (.*?^\))", section)[1]
    record = record.replace("openmp", "example").replace("OMP_NUM_THREADS", "EXAMPLE")
    shutil.copytree(PACKAGE, "samebytes")
    catalogue = folder / "samebytes/check/causes/catalogue.py"
    catalogue.write_text(catalogue.read_text().replace("CAUSES = (", f"CAUSES = ({record},"))

    def report(*options):
        words = [sys.executable, "-m", "samebytes", "check", *options]
        env = os.environ | {"PYTHONPATH": str(folder)}
        return tools.run(*words, "--", "sh", "-c", "echo $EXAMPLE", input="", env=env).stdout

    assert "cause   example: the number of threads" in report()
    assert "example: held" in report("--hold", "example")
    assert "example" in report("--help")
