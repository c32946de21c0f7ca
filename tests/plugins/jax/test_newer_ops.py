"""The ops that JAX 0.11 and 0.12 added, and the marks by which a user steers XLA."""

import re
from collections import Counter

import jax
import jax.numpy as jnp
import numpy
import pytest
from jax import lax
from jax._src.lax import parallel
from jax.experimental import xla_metadata
from jax.sharding import AxisType, Mesh
from jax.sharding import PartitionSpec as P

import samebytes
from samebytes.jax import compilation
from tests.plugins.jax.jax_programs import array

X, Y, TABLE = array(8, 8), array(8, 8).T + 1, array(64, 64)
_MARK = re.compile(r'frontend_attributes = \{.*?\}|optimization_barrier|call_target_name = ".*?"')


def fused_multiply_adds(x, y):
    looped = lax.fori_loop(0, 3, lambda _, c: lax.fma(c, x, y), x)
    return lax.fma(x, y, x), lax.fma(x, x, y), lax.exp2(x), jnp.log2(y), looped


def largest(x, y):
    return [lax.top_k(jnp.round(x), 3, is_stable=each) for each in (True, False)]


def constants_as_arguments(x, y):
    first, second = jnp.asarray(TABLE), jnp.asarray(TABLE[::-1])
    return lax.fori_loop(0, 3, lambda _, c: c * first[:8, :8] - second[:8, :8], x)


def forced_fusions(x, y):
    def norm(a, _):
        return jnp.square(a).sum()

    with xla_metadata.fuse_limit():
        apart = y + x
    return [xla_metadata.must_fuse_call(each)(norm)(x, y) for each in "12"], apart, x + y


def program_order(x, y):
    """An op with no operands is held in its place by a call that ignores its argument."""
    from jax.experimental import overlap

    @overlap.program_order(enforce=True)
    def ordered(x, y):
        return jnp.sin(x) * lax.iota("float32", 8) + jnp.sin(x) * lax.iota("float32", 8) * y

    return ordered(x, y)


def asynchronous_collectives(x, y):
    def part(a):
        first, second = parallel.psum_start(a, "x"), parallel.psum_start(a * 2, "x")
        return second.done() * jnp.sin(a) - first.done()

    mesh = Mesh(numpy.array(jax.devices()), ["x"])
    return jax.shard_map(part, mesh=mesh, in_specs=P("x"), out_specs=P("x"))(x)


SINCE = {
    fused_multiply_adds: (0, 12),
    largest: (0, 11),
    constants_as_arguments: (0, 12),
    forced_fusions: (0, 11),
    program_order: (0, 12),
    asynchronous_collectives: (0, 11),
}


@pytest.mark.parametrize(
    "program", [each for each, version in SINCE.items() if jax.__version_info__ >= version]
)
def test_results_and_marks_are_those_of_jax_alone(program, monkeypatch):
    def results():
        found = jax.jit(lambda *each: program(*each))(X, Y)
        return [numpy.asarray(each) for each in jax.tree.leaves(found)]

    def noting(text, any_order):
        texts.append((text, output := normal_form(text, any_order)))
        return output

    stock, texts, normal_form = results(), [], compilation._normal_form
    monkeypatch.setattr(compilation, "_normal_form", noting)
    for any_order in False, True:
        with samebytes.jax.enable(any_order=any_order):
            for ours, expected in zip(results(), stock, strict=True):
                numpy.testing.assert_allclose(ours, expected, atol=1e-5)
        before, after = [Counter(_MARK.findall(each)) for each in texts.pop()]
        assert after == before


def test_an_unreduced_product_is_summed():
    def product(x, y):
        x, y = jax.reshard(x, P(None, "x")), jax.reshard(y, P("x"))
        return jax.reshard(jnp.dot(x, y, out_sharding=P(unreduced={"x"})), P())

    mesh = jax.make_mesh((4,), ("x",), axis_types=(AxisType.Explicit,))
    with jax.set_mesh(mesh), samebytes.jax.enable(any_order=True):
        numpy.testing.assert_allclose(jax.jit(product)(X, Y), X @ Y, atol=1e-5)
