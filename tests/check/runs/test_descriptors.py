"""A run gets its three streams, and nothing else of ours."""

import pytest

from tests.check.support import check_shell

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("options", [["--jobs", "2"], ["--output", "out"]])
def test_no_other_descriptor_is_open(options):
    listing = "ls /proc/self/fd"  # The fourth is its own, for that folder.
    writing = " > out; cat out" if "out" in options else ""
    result = check_shell(f"test $({listing} | wc -l) = 4 && echo code{writing}", *options)
    assert (result.returncode, "note" in result.stdout) == (0, False), result.stdout
