import pickle
import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy
import pytest
from jax.sharding import NamedSharding, PartitionSpec

import samebytes
from tests.support import jax_runner, tools
from tests.support.random_stablehlo import random_stablehlo
from tests.support.scramble import scramble

X = numpy.random.default_rng(0).normal(size=(4, 8, 64)).astype("float32")


@pytest.mark.parametrize("start", range(0, 40, 10))
def test_the_normal_form_of_random_programs_computes_the_same(start):
    for seed in range(start, start + 10):
        program = random_stablehlo(seed)
        normal_form = samebytes.optimize(scramble(program, seed), any_order=seed % 2 == 1)
        assert jax_runner.results_of(normal_form) == jax_runner.results_of(program), seed


def test_two_spellings_round_alike():
    def results():
        spellings = [lambda a, b, c, d: a * b + c * d, lambda a, b, c, d: d * c + b * a]
        return [numpy.asarray(jax.jit(each)(*X)) for each in spellings]

    stock = results()
    with samebytes.jax.enable(any_order=True):
        first, second = results()
    assert first.tobytes() == second.tobytes()
    numpy.testing.assert_allclose(first, stock[0], atol=1e-6)


@pytest.mark.parametrize(
    ("layout", "flag", "edit"),
    [("plain", "enable", "swap"), ("plain", "any-order", "reorder"), ("sharded", "enable", "none")],
)
def test_a_train_step_hits_in_a_new_process_and_gives_the_same_bits(layout, flag, edit, tmp_path):
    def step(*arguments):
        command = [sys.executable, "-P", Path(__file__).with_name("train_step.py"), layout]
        return pickle.loads(tools.output_of(*command, tmp_path, *arguments, text=False))

    stock, first, second = step(), step(flag), step(flag, edit, "trace-others")
    assert (first["hits"], second["hits"]) == (0, 1)
    assert second["values"].tobytes() == first["values"].tobytes()
    numpy.testing.assert_allclose(first["values"], stock["values"], atol=1e-5)


def test_a_miss_is_explained(journal):
    def step(x, k):
        return jax.nn.relu(x) * k

    with samebytes.jax.enable():
        jax.jit(step, static_argnums=1)(X, 2.0)
        jax.jit(step, static_argnums=1)(X, 3.0)
    changed = re.findall(r"(?m)^[-+] .*", journal.why("jit_step"))
    assert len(changed) == 2
    assert "dense<3.0" in changed[1]


def test_a_miss_on_more_devices_is_explained(journal):
    def step(x):
        return x + 1

    rows = NamedSharding(jax.sharding.Mesh(numpy.array(jax.devices()), ["x"]), PartitionSpec("x"))
    with samebytes.jax.enable():
        jax.jit(step)(X)
        jax.jit(step)(jax.device_put(X, rows))
    assert re.search(r"(?m)^\+.*num_partitions = 4", journal.why("jit_step"))


def test_donation_and_shardings_survive():
    mesh = jax.sharding.Mesh(numpy.array(jax.devices()), ["x"])
    rows, columns = [
        NamedSharding(mesh, each) for each in (PartitionSpec("x"), PartitionSpec(None, "x"))
    ]
    total = jax.shard_map(
        lambda x: x * jax.lax.psum(x, "x"), mesh=mesh, in_specs=rows.spec, out_specs=rows.spec
    )
    with samebytes.jax.enable():
        x = jax.device_put(X, rows)
        turned = jax.jit(lambda x: jax.lax.with_sharding_constraint(x + 1, columns))(x)
        product = jax.jit(total, donate_argnums=0)(x)
    assert turned.sharding.is_equivalent_to(columns, 3)
    assert x.is_deleted()
    numpy.testing.assert_allclose(product, X * X.sum(0), atol=1e-5)


def test_effects_and_callbacks_survive():
    seen = []

    def body(carried, x):
        jax.debug.callback(lambda x: seen.append(int(x)), x, ordered=True)
        jax.lax.cond(
            x > 1,
            lambda: jax.debug.callback(lambda: seen.append("late"), ordered=True),
            lambda: None,
        )
        return carried, jax.pure_callback(lambda x: x * 2, x, x)

    with samebytes.jax.enable():
        _, doubled = jax.jit(lambda xs: jax.lax.scan(body, 0, xs))(jnp.arange(3))
        jax.effects_barrier()
    assert (seen, doubled.tolist()) == ([0, 1, 2, "late"], [0, 2, 4])


def test_profiles_keep_their_names():
    def step(x):
        with jax.named_scope("layer"):
            return jax.lax.fori_loop(0, 3, lambda _, x: jax.nn.relu(jnp.sin(x)), x)

    def names():
        text = jax.jit(step).lower(X).compile().as_text()
        return set(re.findall(r'(?:maximum|sine)\(.*op_name="(.*?)"', text))

    stock = names()
    with samebytes.jax.enable():
        assert names() == stock
    assert any(re.fullmatch(r"jit\(step\)/layer/.*jit\(relu\)/max", each) for each in stock)


def test_a_failure_of_ours_warns_once_and_compiles_as_stock(monkeypatch, journal):
    monkeypatch.setattr(samebytes.Program, "text", lambda *_, **__: "no MLIR")
    with samebytes.jax.enable(), pytest.warns(UserWarning, match="samebytes failed") as caught:
        assert jax.jit(lambda x: x + 1)(1) + jax.jit(lambda x: x - 1)(1) == 2
    assert len(caught) == 1
    assert journal.report().failures >= 2


def test_an_untested_version_is_left_alone(monkeypatch, journal):
    monkeypatch.setattr(jax, "__version__", "0.13.0")
    with pytest.warns(UserWarning, match="0.9 to 0.12, not 0.13.0"), samebytes.jax.enable():
        assert jax.jit(lambda x: x + 1)(1) == 2
    assert journal.report().misses == 0
