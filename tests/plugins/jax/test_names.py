"""A rename hits JAX's persistent cache only if the user cannot see the old name."""

from collections import namedtuple

import jax
import jax.numpy as jnp
import numpy
import pytest
from jax.experimental.compilation_cache import compilation_cache
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import samebytes

X = numpy.arange(8, dtype="float32")


@pytest.fixture(autouse=True)
def persistent_cache(tmp_path):
    with (
        jax._src.config.compilation_cache_dir(str(tmp_path)),
        jax._src.config.persistent_cache_min_compile_time_secs(0),
    ):
        compilation_cache.reset_cache()
        yield
    compilation_cache.reset_cache()


def counts(journal):
    return journal.report().hits, journal.report().misses


def in_a_dictionary(name, value):
    return {name: value}


def in_a_named_tuple(name, value):
    return namedtuple("Results", name)(value)


@pytest.mark.parametrize("container", [in_a_dictionary, in_a_named_tuple])
@pytest.mark.parametrize("devices", [1, 4])
def test_a_renamed_result_hits_and_the_old_name_is_nowhere(container, devices, journal):
    def compiled(name):
        function = jax.jit(lambda x: container(name, x * 2), out_shardings=rows, donate_argnums=0)
        return function.lower(jax.device_put(X, rows)).compile()

    rows = NamedSharding(Mesh(numpy.array(jax.devices()[:devices]), ["x"]), PartitionSpec("x"))
    with samebytes.jax.enable():
        _, renamed = compiled("earlier"), compiled("later")
    assert counts(journal) == (1, 1)
    assert b"earlier" not in renamed.runtime_executable().serialize()
    results = renamed(x := jax.device_put(X, rows))
    assert "later" in str(jax.tree.structure(results)) + repr(results)
    (doubled,) = jax.tree.leaves(results)
    assert (doubled.tolist(), doubled.sharding, x.is_deleted()) == ((X * 2).tolist(), rows, True)


def test_results_that_a_rename_puts_in_another_order_are_not_confused():
    def results(first, second):
        return jax.jit(lambda x: {first: x + 1, second: x * 3})(X)

    with samebytes.jax.enable():
        results("a", "b")
        swapped = results("b", "a")
    assert (swapped["b"].tolist(), swapped["a"].tolist()) == ((X + 1).tolist(), (X * 3).tolist())


def test_a_key_that_an_argument_shares_counts_and_the_others_do_not(journal):
    def text(weight, metric):
        def step(weights):
            return {weight: weights[weight] * 2}, {metric: weights[weight].sum()}

        return jax.jit(step).lower({weight: X}).compile().as_text()

    with samebytes.jax.enable():
        text("gain", "loss")
        text("gain", "total")
        assert counts(journal) == (1, 1)
        renamed = text("scale", "total")
    assert counts(journal) == (1, 2)
    assert "scale" in renamed
    assert "gain" not in renamed


def test_a_renamed_argument_hits_as_it_does_without_us(journal):
    with samebytes.jax.enable():
        jax.jit(lambda x: x + 1)(X)
        jax.jit(lambda y: y + 1)(X)
    assert counts(journal) == (1, 1)


def test_a_renamed_outer_function_misses_since_the_executable_holds_its_name(journal):
    def text(name):
        def function(x):
            return jnp.sin(x)

        function.__name__ = function.__qualname__ = name
        return jax.jit(function).lower(X).compile().as_text()

    with samebytes.jax.enable():
        _, renamed = text("earlier"), text("later")
    assert counts(journal) == (0, 2)
    assert renamed.startswith("HloModule jit_later")
    assert "jit(later)/sin" in renamed
    assert "earlier" not in renamed
