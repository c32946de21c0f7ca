"""Turning the plug-in on changes no sharding, takes no more memory, and writes no file."""

import sys
import zlib
from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy
import pytest

import samebytes
from samebytes.jax import compilation
from samebytes.jax.constants import LargeConstants
from tests.plugins.jax import jax_programs
from tests.support import tools

PROGRAMS = jax_programs.plain() | jax_programs.sharded()
TABLE = numpy.random.default_rng(0).random(4096, "float32")


@pytest.mark.parametrize("name", PROGRAMS)
def test_xla_makes_as_good_a_job_of_either_normal_form(name):
    stock = jax_programs.compiled(*PROGRAMS[name])
    for any_order in False, True:
        with samebytes.jax.enable(any_order=any_order):
            ours = jax_programs.compiled(*PROGRAMS[name])
        assert (ours.shardings, ours.collectives) == (stock.shardings, stock.collectives)
        assert ours.temporary_bytes <= 1.05 * stock.temporary_bytes


@pytest.mark.parametrize("name", ["one helper", "adam"], ids=["sharded", "plain"])
def test_renamed_and_duplicated_inner_functions_give_one_module(name, monkeypatch):
    def helper(title):
        def inner(x):
            return jax.lax.fori_loop(0, 3, lambda _, x: x * 2 + 1, x)

        inner.__name__ = title
        return jax.jit(inner)

    def noting(text, any_order):
        modules.append(without_locations(output := normal_form(text, any_order)))
        return output

    modules, normal_form, one = [], compilation._normal_form, helper("one")
    monkeypatch.setattr(compilation, "_normal_form", noting)
    arguments = PROGRAMS[name][1:4]
    for first, second in (one, one), (helper("two"), helper("three")):

        def program(a, b, c, first=first, second=second):
            return first(c) + a, second(c) + b

        stock = jax_programs.compiled(program, *arguments)
        with samebytes.jax.enable():
            assert jax_programs.compiled(program, *arguments).shardings == stock.shardings
    assert modules[0] == modules[1]


def without_locations(text):
    return samebytes.Reader().read(text).text()


@pytest.fixture
def embedded_constants():
    """From 0.12, JAX passes a large constant as an argument unless it is told otherwise."""
    is_needed = jax.__version_info__ >= (0, 12)
    with jax._src.config.embedded_constants_max_bytes(-1) if is_needed else nullcontext():
        yield


@pytest.mark.usefixtures("embedded_constants")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool", "complex64"])
def test_a_large_constant_is_never_printed_and_still_counts(dtype, monkeypatch, journal):
    def noting(text, any_order):
        sizes.append(len(text))
        return normal_form(text, any_order)

    sizes, normal_form = [], compilation._normal_form
    monkeypatch.setattr(compilation, "_normal_form", noting)
    first = numpy.tile(numpy.round(TABLE), 64).astype(jnp.dtype(dtype))
    for table in first, first[::-1].copy():
        with samebytes.jax.enable():
            results = jax.jit(lambda i, t=table: (jnp.asarray(t)[i], t[1:].copy()))(7)
        assert results[0] == table[7]
        assert numpy.array_equal(results[1], table[1:])
    assert max(sizes) < 10_000
    assert "samebytes.digest" in journal.why("jit__lambda")


@pytest.mark.usefixtures("embedded_constants")
def test_a_large_constant_is_not_copied_into_each_loop():
    look = jax.jit(lambda i: (jnp.asarray(TABLE)[i] * 9).astype("i4"))

    def loops(i):
        for step in range(4):
            i = jax.lax.fori_loop(0, 3, lambda _, i, step=step: look(i) + step, i)
        return i

    text = LargeConstants(jax.jit(loops).lower(numpy.int32(1)).compiler_ir()).text
    assert compilation._normal_form(text, False).count("samebytes.digest") == 1


SCRIPT = """if True:
    import sys, jax, numpy, samebytes
    folder, scale, options, settings = sys.argv[1:]
    jax.config.update("jax_compilation_cache_dir", folder)
    for name, value in eval(settings).items():
        jax.config.update(f"jax_{name}", value)
    samebytes.jax.enable(**eval(options))
    def step(x):
        return x * numpy.float32([1234.5, 1]) + float(scale)
    jax.jit(step)(numpy.float32([1, 2]))
    print(samebytes.jax.why("jit_step"))"""


def run(folder, scale=2, options=None, **settings):
    arguments = folder, scale, options or {}, settings
    return tools.output_of(sys.executable, "-P", "-c", SCRIPT, *map(str, arguments))


def stored(folder):
    return [each.read_bytes() for each in folder.glob("samebytes*-cache")]


def test_no_file_is_written_unless_the_user_asks(tmp_path):
    run(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "settings", [{"enable_compilation_cache": False}, {"compilation_cache_max_size": 50}]
)
def test_what_is_remembered_obeys_the_caches_limits(settings, tmp_path):
    run(tmp_path, options={"remember": True}, **settings)
    assert not stored(tmp_path)


def test_a_later_process_explains_a_miss_from_a_file_with_no_data(tmp_path):
    assert "first program" in run(tmp_path, 2, {"remember": True})
    for scale in 3, 4:
        changed = run(tmp_path, scale, {"remember": True}).splitlines()[2:]
        assert [line[0] for line in changed if "constant" in line and line[0] in "+-"] == ["-", "+"]
    (kept,) = [zlib.decompress(each) for each in stored(tmp_path)]
    assert b"dense<" not in kept
