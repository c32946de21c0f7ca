"""A check deletes nothing whose content it cannot make again."""

import gzip
import os
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.check.support import CHECK, check_shell, tree, wait_until, without_seccomp
from tests.support import tools

pytestmark = pytest.mark.usefixtures("folder")

FEW = ["--runs", "4", "--no-locate"]
EXCHANGE = (
    "import ctypes, os, sys; a, b = map(os.fsencode, sys.argv[1:]); "
    "ctypes.CDLL(None).renameat2(-100, a, -100, b, 2)"
)
SWAP = f"{sys.executable} -S -c '{EXCHANGE}'"


@pytest.fixture(autouse=True)
def inputs(folder):
    for name in ["a", "other", "deep/er/a", "__pycache__/notes"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"precious {name}\n")
    os.link("other", "twin")
    Path("packed.gz").write_bytes(gzip.compress(b"precious\n"))
    with tarfile.open("all.tar", "w") as archive:
        archive.add("deep", "unpacked")


@pytest.mark.parametrize(
    ("script", "outputs"),
    [
        ("test -e packed || gunzip packed.gz; cat packed", []),
        ("test -e b || mv a b; cat b", []),
        ("test -e moved || mv deep moved; cat moved/er/a", []),
        ("test -e unpacked || { tar xf all.tar; rm all.tar; }; cat unpacked/er/a", []),
        ("test -e b || { cp a b; : > a; }; cat b", []),
        ("test -e b || { cat twin > b; echo new > other; }; cat b", []),
        ("test -e b || { ln a b; rm a; }; cat b", []),
        ("test -e b || mv __pycache__/notes b; cat b", []),
        ("cp a a.old; echo new > a", []),
        ("sed -i s/^/more/ a; cat a", []),
        ("cat a; rm a", []),
        ("echo new 1<> a", []),
        ('mv a deep "$TMPDIR"', []),
        ("mv a ~/no-such-file", []),
        ("mv a out", ["out"]),
        ("mv a other", ["other"]),
        ("mv deep out", ["out"]),
        ("gunzip packed.gz", ["packed"]),
        ("cat a > out; truncate -s 0 a", ["out"]),
        ("cat a > out; cp other new; mv new a", ["out"]),
        ("ln a out; echo new > out", ["out"]),
        (f"echo new > out; {SWAP} out a", ["out"]),
    ],
)
def test_an_input_that_the_command_uses_up_is_there_for_each_run_and_afterwards(script, outputs):
    before = tree()
    result = check_shell(script, *FEW, *[f"--output={each}" for each in outputs])
    assert (result.returncode, tree()) == (0, before), result.stdout
    assert "So each run was undone" in " ".join(result.stdout.split())


def test_an_input_that_only_a_later_run_moves():
    check_shell("echo >> log; test $(wc -l < log) != 3 || mv a out", *FEW, "--output", "out")
    assert Path("a").read_text() == "precious a\n"


def test_a_file_that_is_only_overwritten_is_left_as_a_plain_run_leaves_it():
    assert check_shell("cat other > a; cat a; rm -f all.tar", *FEW).returncode == 0
    assert (Path("a").read_text(), Path("all.tar").exists()) == ("precious other\n", False)


def test_nor_is_it_an_input_if_the_first_run_gave_it_the_same_bytes():
    Path("seed").write_text("\n")
    result = check_shell("echo $PYTHONHASHSEED > seed; echo code", *FEW)
    assert (result.returncode, "undone" in result.stdout) == (0, False)


def test_standard_input_is_an_input_too():
    with open("a") as source:
        check_shell("cat > out; rm a", *FEW, "--output", "out", input=None, stdin=source)
    assert Path("a").read_text() == "precious a\n"


def test_a_database_that_another_process_has_open_is_not_put_back():
    with open("a", "r+"):
        check_shell("echo new 1<> a", *FEW)
    assert Path("a").read_text().startswith("new")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_input_returns_after_a_signal(number):
    script = "mv a out; touch paused; exec sleep 600"
    words = [*CHECK, "--output", "out", "--", "sh", "-c", script]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as process:
        wait_until(Path("paused").exists)
        process.send_signal(number)
    wait_until(Path("a").exists)
    assert Path("a").read_text() == "precious a\n"


@pytest.mark.parametrize("options", [[], ["--output", "got"], ["--each", "fetch"]])
def test_what_a_server_gives_only_once_is_kept(options):
    os.mkfifo("request")
    os.mkfifo("reply")
    Path("fetch").write_text("#!/bin/sh\ntest -e got || { : < request; cat reply > got; }; cat got")
    Path("fetch").chmod(0o755)
    server = ": > request; echo precious > reply; while :; do : > request; : > reply; done"
    with subprocess.Popen(["sh", "-c", server]) as process:
        check_shell("./fetch; true", *FEW, *options)
        process.kill()
    assert "precious\n" in [path.read_text() for path in Path().glob("got*")]


def test_where_writers_cannot_be_seen_only_bytes_that_came_twice_are_deleted():
    Path("queue").mkdir()
    for number in range(30):
        Path(f"queue/{number}").write_text(f"item {number}")
    without_seccomp(*FEW, "--output", "out", "--", "sh", "-c", "mv queue/$(ls queue | head -1) out")
    left = {path.read_text() for path in [*Path().glob("out*"), *Path().glob("queue/*")]}
    assert left == {f"item {number}" for number in range(30)}


def test_an_input_of_a_command_that_works_only_with_the_users_own_home(folder):
    Path(".cache").mkdir()
    Path(".cache/setting").touch()
    before = tree()
    env = os.environ | {"HOME": str(folder)}
    result = check_shell("cat ~/.cache/setting && cat a && rm a", *FEW, env=env)
    assert (result.returncode, tree()) == (0, before), result.stdout


def test_a_file_that_cannot_be_read_to_save_it_is_not_lost():
    Path("a").chmod(0o200)
    Path("tool").write_text("#!/bin/sh\nmv a b")
    Path("tool").chmod(0o755)
    powerless = ["setpriv", "--bounding-set=-all"] if os.getuid() == 0 else []
    tools.run(*powerless, *CHECK, *FEW, "--each", "tool", "--", "sh", "-c", "./tool; :", input="")
    assert Path("b").stat().st_size == len("precious a\n")


@pytest.mark.parametrize(
    "change",
    [
        f"{SWAP} a other",
        f"{SWAP} a deep",
        "read old < other; echo 1 $old > other; read old < twin; echo 2 $old > twin",
        "mv __pycache__/notes b",
    ],
)
def test_a_call_in_a_suite_moves_a_file_once(change, folder):
    Path("tool").write_text(f"#!/bin/sh\n{change}")
    Path("tool").chmod(0o755)
    alone = folder.with_name(f"{folder.name}-alone")
    tools.output_of("cp", "-a", folder, alone)
    check_shell("./tool; true", *FEW, "--each", "tool")
    checked = tree()
    os.chdir(alone)
    tools.output_of("./tool")
    assert checked == tree()


@pytest.mark.parametrize("jobs", ["1", "4"])
@pytest.mark.parametrize("change", ['mv a "$TMPDIR"', "mv deep ~/no-such-file", "cat a; rm a"])
def test_an_input_that_only_a_varied_run_uses_up_after_a_first_that_wrote_nothing(change, jobs):
    before = tree()
    script = f'test "$(umask)" = {tools.output_of("sh", "-c", "umask").strip()} || {{ {change}; }}'
    result = check_shell(script, "--no-locate", "--jobs", jobs)
    assert tree() == before
    assert "So each run was undone" in " ".join(result.stdout.split())


def test_a_file_that_arrives_under_a_name_that_an_earlier_run_used_is_an_input():
    os.mkfifo("request")
    os.mkfifo("reply")
    script = (
        "if test -e seen; then test -e asked || { : > asked; : < request; cat reply; mv job ~/j; };"
        "else : > seen; : > job; rm job; fi"
    )
    server = ": > request; echo precious > job; : > reply; while :; do : > request; : > reply; done"
    with subprocess.Popen(["sh", "-c", server]) as process:
        check_shell(script, *FEW)
        process.kill()
    assert Path("job").read_text() == "precious\n"
