"""Every call of a program within a suite is checked, and the suite is none the wiser."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from samebytes.check import Command, check_each
from tests.check.support import CASES, CHECK, is_running, tree, wait_until
from tests.support import tools

pytestmark = pytest.mark.usefixtures("folder")


def sweep(program, script, *options):
    words = ["--each", program, "--runs", "4", "--json", "-", *options, "--", "sh", "-c", script]
    result = tools.samebytes("check", *words, input="")
    return result.returncode, json.loads(result.stdout)


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)


def test_make_builds_what_it_would_have_and_findings_are_grouped():
    for name in "ab":
        shutil.copy(CASES / "gvn_sink.ll", f"{name}.ll")
    Path("Makefile").write_text(
        "all: a.out b.out clean.out\n"
        "%.out: %.ll\n\topt-16 -S -passes=gvn-sink $< -o $@; echo $@ >> log\n"
        "clean.out:\n\topt-16 -S -passes=dce a.ll -o $@\n"
    )
    status, report = sweep(tools.require("opt-16"), "make -j2")
    (finding,) = report["findings"]
    assert (status, report["calls"], len(finding["calls"])) == (1, 3, 2)
    assert (finding["causes"], finding["first_pass"]) == (["heap"], "GVNSinkPass")
    assert sorted(Path("log").read_text().split()) == ["a.out", "b.out"]
    assert Path("a.out").read_text() == tools.output_of("opt-16", "-S", "-passes=gvn-sink", "a.ll")


def test_lit_with_its_own_environment_and_pipes():
    Path("lit.cfg.py").write_text(
        "import lit.formats\n"
        "config.name, config.suffixes, config.test_format = 'a', ['.ll'], lit.formats.ShTest()\n"
    )
    run = "; RUN: opt-16 -S -passes=dce < %s | opt-16 -S -passes=gvn-sink | grep sink\n"
    Path("a.ll").write_text(run + (CASES / "gvn_sink.ll").read_text())
    status, report = sweep("opt-16", f"{tools.require('/usr/lib/llvm-22/bin/lit')} .")
    assert (status, report["suite_status"], report["calls"]) == (1, 0, 2)
    assert report["findings"][0]["calls"][0]["command"][1:] == ["-S", "-passes=gvn-sink"]


def test_pytest_that_writes_the_input_after_the_start(compiler):
    Path("test_a.py").write_text(
        "import subprocess\n"
        "def test_a():\n"
        "    done = subprocess.run(['wc', '-c'], input=b'x' * 300000, stdout=-1, env={})\n"
        "    assert done.stdout == b'300000\\n'\n"
        f"    subprocess.run([{str(compiler)!r}, 'heap'], check=True)\n"
    )
    report = check_each(["wc", compiler], [sys.executable, "-m", "pytest", "-q"], runs=4)
    assert report.status == 0
    assert sorted(call.report.verdict for call in report.calls) == ["differs", "no-difference"]


@pytest.mark.parametrize(
    "change",
    [
        "echo more >> a",
        "echo more >> fresh",
        "sed -i s/^/more/ a",
        "read old < a; echo more $old > a",
        "mv a b",
        "rm a",
        "mv deep moved",
        "rm -r deep",
        "mkdir fresh && ln -s a fresh/link",
        "test ! -x a && chmod +x a",
        "ln a b && echo more >> b",
        "rm pipe",
        "mkdir deep/fresh && chmod 500 deep",
        "mkdir fresh && mkdir fresh/__pycache__ && touch fresh/__pycache__/a",
        "echo code > /dev/stderr; echo code > /dev/stdout",
    ],
)
def test_what_a_call_changes_is_changed_once(change, folder):
    trees = []
    for name in ("alone", "checked"):
        (folder / name / "deep/er").mkdir(parents=True)
        os.chdir(folder / name)
        for file in ("a", "deep/er/a"):
            Path(file).write_text("precious\n")
        os.link("a", "twin")
        os.mkfifo("pipe")
        script("tool", change)
        if name == "alone":
            tools.output_of("sh", "-c", "./tool; true")
        else:
            assert sweep("tool", "./tool; true")[0] == 0
        trees.append(tree())
    assert trees[0] == trees[1]


def test_a_call_uses_up_none_of_a_pipe_that_it_does_not_read():
    status, report = sweep("expr", "seq 3 | while read n; do expr $n + 1 >> sums; done")
    assert (status, report["calls"], Path("sums").read_text()) == (0, 3, "2\n3\n4\n")


def test_a_call_that_reads_a_named_pipe_is_left_alone():
    status, report = sweep("cat", "mkfifo p; echo code > p & cat p > out")
    assert (status, Path("out").read_text()) == (3, "code\n")
    assert "is a pipe" in report["inconclusive"][0]["summary"]


def test_a_call_that_writes_a_named_pipe_is_left_alone():
    script("tool", "echo code > p")
    status, report = sweep("tool", "mkfifo p; cat p > out & ./tool; wait", "--timeout", "5")
    assert (status, Path("out").read_text()) == (3, "code\n")
    assert "p is a pipe" in report["inconclusive"][0]["summary"]


def test_a_call_that_reads_a_substituted_process_is_left_alone():
    report = sweep("cat", "bash -c 'cat <(echo code); true'; true")[1]
    assert "is a pipe" in report["inconclusive"][0]["summary"]


def test_runs_take_no_tokens_from_the_suites_jobserver():
    script("tool", 'case $MAKEFLAGS in *jobserver*) test -z "$SAMEBYTES_FOLDER";; esac')
    Path("Makefile").write_text("all:\n\t+./tool\n")
    assert sweep("tool", "make -j2")[0] == 0


def test_a_removed_folder_returns_with_its_mode_and_owner():
    Path("private").mkdir(0o700)
    Path("private/a").touch()
    if os.getuid() == 0:
        os.chown("private", 1, 1)
    script("tool", "stat -c '%a %u %g' private; rm -r private")
    before = tools.output_of("stat", "-c", "%a %u %g", "private")
    assert (sweep("tool", "./tool > out; true")[0], Path("out").read_text()) == (0, before)


def test_jobs_that_make_one_folder_do_not_disturb_each_other():
    script("tool", "mkdir -p out/deep && sleep 0.0$1 && echo code > out/deep/$1")
    status, report = sweep("tool", "for n in 1 3 5 7; do ./tool $n & done; wait")
    assert (status, report["inconclusive"]) == (0, [])
    assert sorted(os.listdir("out/deep")) == ["1", "3", "5", "7"]


def test_only_new_findings_fail(compiler):
    Path("known.json").write_text(json.dumps(sweep(compiler, f"{compiler} heap; true")[1]))
    known = ["--known", "known.json"]
    assert sweep(compiler, f"{compiler} harmless-sort heap; true", *known)[0] == 0
    status, report = sweep(compiler, f"{compiler} heap; {compiler} sort-ties; true", *known)
    assert status == 1
    assert [(each["causes"], each["known"]) for each in report["findings"]] == [
        (["sort-ties"], False),
        (["heap"], True),
    ]


def test_junit_is_xml_whatever_a_call_is_named(compiler):
    calls = f"{compiler} heap '<&\x01'; {compiler}; {compiler} crash; true"
    sweep(compiler, calls, "--junit", "out.xml")
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [suite.get(each) for each in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "cause   heap" in suite.find("testcase/failure").text


@pytest.mark.parametrize(
    ("calls", "summary"), [("true", "never called expr"), ("expr 1; exit 5", "exited with 5")]
)
def test_a_suite_that_proves_nothing_is_inconclusive(calls, summary):
    status, report = sweep("expr", calls)
    assert (status, summary in report["summary"]) == (3, True)


def test_the_suite_itself_is_no_call():
    report = check_each("sh", Command(["sh", "-c", "sh -c 'echo code'; true"]), runs=3)
    assert [call.words[1:] for call in report.calls] == [["-c", "echo code"]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_loses_no_file_and_leaves_no_process(number, folder):
    Path("out").write_text("precious")
    Path("gone").write_text("precious")
    script("tool", "echo partial > out; rm gone; echo $$ > new; mv new pid; exec sleep 600")
    suite = "setsid sleep 600 & echo $$ $! > suite; ./tool; touch finished"
    with subprocess.Popen(
        [*CHECK, "--each", "tool", "--", "sh", "-c", suite],
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        wait_until(Path("pid").exists)
        processes = (Path("pid").read_text() + Path("suite").read_text()).split()
        os.killpg(process.pid, number)
    wait_until(lambda: not any(map(is_running, processes)))
    assert sorted(os.listdir()) == ["gone", "out", "suite", "tool"]
    assert Path("out").read_text() == Path("gone").read_text() == "precious"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--each", "cc", "--known", "missing.json"], "cannot read"),
        (["--each", "cc", "--known", __file__], "expected the JSON"),
        (["--each", "cc", "--output", "a"], "does not go with --each"),
        (["--junit", "a.xml"], "only with --each"),
        (["--json", "."], "is a folder"),
        (["--hold", "luck"], "'luck' is no cause"),
        (["--runs", "0"], "at least 3 runs"),
        (["--keep", "/dev/null/a"], "no folder to write in"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(options, expected):
    result = tools.samebytes("check", *options, "--", "touch", "ran", input="")
    assert (result.returncode, expected in result.stderr, os.listdir()) == (2, True, [])


def test_a_report_of_0_2_0_still_covers_a_finding_by_its_allocation(compiler):
    report = sweep(compiler, f"{compiler} heap; true")[1]
    (finding,) = report["findings"]
    finding["place"] = "new_node <- heap <- main"
    del finding["calls"][0]["versions"]
    Path("known.json").write_text(json.dumps(report))
    assert sweep(compiler, f"{compiler} harmless-sort heap; true", "--known", "known.json")[0] == 0


def test_a_place_is_searched_for_once(compiler):
    (finding,) = sweep(compiler, f"{compiler} heap; {compiler} heap; true")[1]["findings"]
    fewer, more = sorted(each["runs"] for each in finding["calls"])
    assert fewer < more
    assert finding["calls"][0]["locations"] == finding["calls"][1]["locations"] != []


def test_a_suite_that_is_terminated_still_has_its_report(compiler):
    suite = ["sh", "-c", f"{compiler} sort-ties; touch halfway; sleep 100"]
    words = [*CHECK, "--each", compiler, "--runs=4", "--json=report.json", "--", *suite]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as process:
        wait_until(Path("halfway").exists)
        process.terminate()
    report = json.loads(Path("report.json").read_text())
    assert (report["calls"], report["findings"][0]["causes"]) == (1, ["sort-ties"])
    assert "A signal stopped the suite" in report["notes"][0]
