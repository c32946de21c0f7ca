"""The heap is varied however a program was linked or started."""

import sys
from ctypes.util import find_library
from functools import cache

import pytest

from samebytes.check import check
from tests.check.support import CASES
from tests.support import tools

ALLOCATORS = ["tcmalloc_minimal", "mimalloc", "jemalloc"]


def library(name):
    return find_library(name) or tools.missing(f"lib{name}")


@pytest.fixture(scope="session")
def nodes(tmp_path_factory):
    @cache
    def linked_with(allocator):
        program = tmp_path_factory.mktemp("nodes") / "nodes"
        source = CASES / "nodes.cpp"
        linking = ["-Wl,--no-as-needed", f"-l:{library(allocator)}", "-ldl"]
        tools.output_of(tools.require("c++"), "-std=c++17", source, "-o", program, *linking)
        return program

    return linked_with


def assert_heap_is_blamed(*command):
    report = check(command, locate=False)
    assert (report.causes, report.notes) == (["heap"], []), str(report)


def test_a_program_without_pie_that_takes_the_address_of_free(build):
    assert_heap_is_blamed(build("-fno-pie", "-no-pie"), "callback", "heap")


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("form", ["object", "array", "aligned", "nothrow"])
def test_each_operator_new_of_each_allocator(nodes, allocator, form):
    assert_heap_is_blamed(nodes(allocator), form)


@pytest.mark.parametrize("allocator", ["c", "tcmalloc_minimal", "jemalloc"])
def test_operator_new_still_throws(nodes, allocator):
    report = check(["sh", "-c", '"$0" too-much 2>/dev/null && echo thrown', nodes(allocator)])
    assert (report.verdict, report.notes) == ("no-difference", []), str(report)


def test_a_program_that_needs_its_own_allocator_keeps_it(nodes):
    report = check([nodes("jemalloc"), "own-calls"])
    assert report.verdict == "no-difference", str(report)
    assert "fails with our allocator" in report.notes[-1]


def test_a_wrapper_that_preloads_an_allocator(compiler):
    assert_heap_is_blamed("env", f"LD_PRELOAD={library('jemalloc')}", compiler, "heap")


@pytest.mark.parametrize(
    "launch",
    ["subprocess.run(words, env={})", "os.posix_spawn(words[0], words, {}); os.wait()"],
)
def test_a_wrapper_that_empties_the_environment(compiler, launch):
    script = f"import os, subprocess, sys; words = sys.argv[1:]; {launch}"
    assert_heap_is_blamed(
        sys.executable, "-S", "-c", script, "/usr/bin/env", "-i", compiler, "heap"
    )


def test_a_limit_on_address_space(compiler):
    assert_heap_is_blamed("sh", "-c", 'ulimit -v 2000000; "$0" heap', compiler)


def test_a_static_binary_behind_a_script_gets_a_note(build):
    report = check(["sh", "-c", '"$0" harmless-sort', build("-static")])
    assert "a program that did not load our preloaded library" in "".join(report.notes)
