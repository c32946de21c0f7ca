"""The rules of docs/architecture.md that the import contracts cannot hold."""

import ast
import re

import pytest

from tests.support.tools import ROOT

SOURCE = ROOT / "src/samebytes"
PACKAGES = sorted(
    each.parent for each in SOURCE.glob("**/__init__.py") if each.parent.name != "tables"
)


@pytest.mark.parametrize("package", PACKAGES, ids=lambda each: str(each.relative_to(SOURCE.parent)))
def test_a_package_is_small_and_says_what_it_is_for(package):
    assert len(list(package.glob("[!_]*.py"))) <= 23
    assert ast.get_docstring(ast.parse((package / "__init__.py").read_text()))


def test_passes_that_serve_every_dialect_name_no_op():
    tables = (SOURCE / "ir/tables").glob("[!_]*.*")
    op_name = re.compile(rf'"(?:{"|".join(each.stem for each in tables)})\.\w+"')
    named = {
        path.relative_to(SOURCE / "passes").parts[0]
        for path in SOURCE.glob("passes/**/*.py")
        if op_name.search(path.read_text().replace('"llvm.linkage"', ""))
    }
    assert named == {"shaders", "shared_memory"}
