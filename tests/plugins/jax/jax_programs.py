"""JAX programs in which a careless merge or swap changes what XLA stores, or how it shards.

Each is a function with its arguments. Those in `sharded()` need four devices.
"""

import re
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

_COLLECTIVE = re.compile(
    r"= (\S+|\(.*?\)) (all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)[-\w]*\("
)


@dataclass(frozen=True)
class Compiled:
    shardings: list
    collectives: list
    temporary_bytes: int


def compiled(function, *arguments):
    executable = jax.jit(lambda *each: function(*each)).lower(*arguments).compile()
    shardings = jax.tree.leaves([executable.input_shardings, executable.output_shardings])
    return Compiled(
        [str(getattr(each, "spec", "")) for each in shardings],
        sorted(_COLLECTIVE.findall(executable.as_text())),
        executable.memory_analysis().temp_size_in_bytes,
    )


def array(*shape):
    return numpy.random.default_rng(len(shape) + sum(shape)).random(shape, "float32")


def kmeans(points, centres):
    def nearest(centres):
        return ((points[:, None, :] - centres[None]) ** 2).sum(-1).argmin(1)

    def step(_, centres):
        owner = nearest(centres)
        sizes = jax.ops.segment_sum(jnp.ones(len(points)), owner, len(centres))
        return jax.ops.segment_sum(points, owner, len(centres)) / jnp.maximum(sizes, 1)[:, None]

    return nearest(lax.fori_loop(0, 10, step, centres))


def broadcast_in_a_loop(v):
    c = lax.fori_loop(0, 4, lambda _, c: c + (v[:, None] * c[None, :]).max(1), v)
    return (v[:, None] + c[None, :]).min(1)


def broadcast_in_a_branch(v):
    c = lax.cond(v[0] > 1, lambda: (v[:, None] * v[None, :]).max(1), lambda: v)
    return c + (v[:, None] + v[None, :]).min(1)


def broadcast_before_a_switch(v):
    first = (v[:, None] - v[None, :]).max(0)
    ways = [lambda k=k: (v[:, None] * k + first[None, :]).min(1) for k in (2, 3, 4)]
    return lax.switch(v[0].astype(int), ways)


def two_masks(v):
    def mask():
        return jnp.arange(len(v))[:, None] > jnp.arange(len(v))[None, :]

    early = jnp.where(mask(), v, 0).max(1)
    return lax.scan(lambda c, _: (jnp.where(mask(), c, 1).min(1), None), early, None, 3)[0]


def equal_starts(x):
    def step(_, state):
        return tuple(each * 0.5 + x * k for k, each in enumerate(state))

    return lax.fori_loop(0, 5, step, (jnp.zeros_like(x),) * 3)


def equal_carries(x, y):
    return lax.fori_loop(0, 5, lambda _, c: (c[0] * 2, c[1] * 2, c[2] + c[0]), (x, x, y))


def unchanging_carry(x, y):
    s = jnp.sin(y)
    return lax.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, c[1] + s, c[2] * 2), (0, x, s))[
        2
    ]


def equal_arms(x, y):
    a, b = lax.cond(x[0, 0] > 0.5, lambda: (x, y * 2), lambda: (x, y + x))
    return a + 1, b


def layers(weights, x, checkpoint=lambda f: f):
    for each in weights:
        x = checkpoint(lambda x, w: x + jax.nn.gelu(x @ w) * jnp.tanh(x))(x, each)
    return (x**2).mean()


def scanned_layers(weights, x, checkpoint=lambda f: f):
    layer = checkpoint(lambda x, w: (x + jax.nn.silu(x @ w), None))
    return (lax.scan(layer, x, weights)[0] ** 2).mean()


def attention(q, k, v):
    mask = jnp.tril(jnp.ones((len(q), len(k)), bool))
    return jax.nn.softmax(jnp.where(mask, q @ k.T, -1e9)) @ v


def two_attentions(q, k, v):
    return attention(attention(q, k, v), k, v).sum()


def recurrence(w, xs):
    def cell(h, x):
        gate, new = jnp.split(jnp.concatenate([h, x], -1) @ w, 2, -1)
        h = jax.nn.sigmoid(gate) * h + (1 - jax.nn.sigmoid(gate)) * jnp.tanh(new)
        return h, h

    return lax.scan(cell, jnp.zeros_like(xs[0]), xs)[1].sum()


def adam(w, first, second, x):
    gradient = jax.grad(lambda w: layers([w, w], x))(w)
    first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
    return w - 0.01 * first / (jnp.sqrt(second) + 1e-8), first, second


def conjugate_gradient(a, b):
    return jax.scipy.sparse.linalg.cg(lambda x: a @ (a.T @ x) / a.size + x, b, maxiter=8)[0]


def bodies(positions):
    def pull(p):
        apart = p[:, None] - p[None]
        return (apart / (0.1 + (apart**2).sum(-1, keepdims=True)) ** 1.5).sum(0)

    def step(_, state):
        speeds = state[1] + 0.01 * pull(state[0])
        return state[0] + 0.01 * speeds, speeds

    return lax.fori_loop(0, 4, step, (positions, pull(positions)))


def heat(u):
    def step(_, u):
        return u + 0.1 * sum(jnp.roll(u, by, axis) - u for by in (1, -1) for axis in (0, 1))

    return step(0, lax.fori_loop(0, 4, step, u))


def sinkhorn(x, y):
    def cost():
        return -((x[:, None] - y[None, :]) ** 2)

    def step(_, f):
        g = -jax.nn.logsumexp(cost() + f[:, None], 0)
        return -jax.nn.logsumexp(cost() + g[None, :], 1)

    return jax.nn.logsumexp(cost() + lax.fori_loop(0, 4, step, x)[:, None], 0)


def noise(x):
    def step(x, key):
        return x + jax.random.normal(key, x.shape) * jax.random.bernoulli(key, 0.5, x.shape), None

    return lax.scan(step, x, jax.random.split(jax.random.key(0), 3))[0]


def convolutions(kernel, image):
    for _ in range(3):
        image = jax.checkpoint(lambda x: jax.nn.relu(lax.conv(x, kernel, (1, 1), "SAME")))(image)
    return image.sum()


def repeated_work(x, w):
    def wide():
        return jnp.exp(x @ w)

    first = wide().sum(1, keepdims=True)
    return (wide() / lax.optimization_barrier(first)).max(0)


def plain():
    matrix, vector, weights = array(256, 256), array(2048), array(4, 256, 256)
    dots = partial(jax.checkpoint, policy=jax.checkpoint_policies.dots_saveable)
    return {
        "k-means": (kmeans, array(5000, 32), array(64, 32)),
        "a broadcast in a loop": (broadcast_in_a_loop, vector),
        "a broadcast in a branch": (broadcast_in_a_branch, vector),
        "a broadcast before a switch": (broadcast_before_a_switch, vector),
        "two masks": (two_masks, vector),
        "equal starts": (equal_starts, matrix),
        "equal carries": (equal_carries, matrix, matrix),
        "an unchanging carry": (unchanging_carry, matrix, matrix),
        "equal arms": (equal_arms, matrix, matrix),
        "layers": (jax.grad(layers), list(weights), matrix),
        "remat": (jax.grad(partial(layers, checkpoint=jax.checkpoint)), list(weights), matrix),
        "remat but for dots": (jax.grad(partial(layers, checkpoint=dots)), list(weights), matrix),
        "a scan": (jax.grad(scanned_layers), weights, matrix),
        "remat in a scan": (
            jax.grad(partial(scanned_layers, checkpoint=jax.checkpoint)),
            weights,
            matrix,
        ),
        "attention": (jax.grad(two_attentions, (0, 1, 2)), *[array(512, 32)] * 3),
        "a recurrence": (jax.grad(recurrence), array(128, 128), array(16, 32, 64)),
        "adam": (adam, matrix, matrix, matrix, matrix),
        "conjugate gradients": (conjugate_gradient, matrix, array(256)),
        "bodies": (bodies, array(512, 3)),
        "heat": (heat, matrix),
        "sinkhorn": (sinkhorn, vector, vector),
        "noise": (noise, matrix),
        "convolutions": (jax.grad(convolutions), array(8, 8, 3, 3), array(4, 8, 32, 32)),
        "repeated work": (repeated_work, matrix, matrix),
        "a prefix scan": (lambda x: lax.associative_scan(jnp.logaddexp, x), matrix),
        "sorting": (lambda x: (jnp.sort(x, 1) * jnp.argsort(x, 1), lax.top_k(x, 4)), matrix),
    }


def sharded():
    mesh = Mesh(numpy.array(jax.devices()).reshape(2, 2), ("x", "y"))

    def put(shape, *spec):
        return jax.device_put(array(*shape), NamedSharding(mesh, P(*spec)))

    def held(x, *spec):
        return lax.with_sharding_constraint(x, NamedSharding(mesh, P(*spec)))

    def ring(x):
        def step(_, state):
            return state[0] + state[1], lax.ppermute(state[1], "x", [(0, 1), (1, 0)])

        return lax.fori_loop(0, 2, step, (x * 0, x))[0] * lax.psum(x, "x")

    square = (64, 64)
    rows, columns, whole = put(square, "x"), put(square, None, "x"), put(square)
    across, gain, weights = put(square, None, "y"), put((64,)), put((4, 64, 64), None, None, "y")
    doubled, mapped = jax.jit(lambda x: x * 2 + 1), partial(jax.shard_map, mesh=mesh)
    return {
        "one gain, two shardings": (lambda a, b, v: (a * v, b * v), rows, columns, gain),
        "one gain, one sharding": (lambda a, b, v: (a * v, b * v), rows, whole, gain),
        "rows and columns": (lambda a, b: a + b, rows, columns),
        "columns and rows": (lambda a, b: b + a, rows, columns),
        "a comparison": (lambda a, b: b > a, rows, columns),
        "equal sines": (lambda a, b, c: (a + jnp.sin(c), b * jnp.sin(c)), rows, columns, whole),
        "equal zeros": (lambda a, b: (a + jnp.zeros(square), jnp.zeros(square)), rows, columns),
        "one helper": (lambda a, b, c: (doubled(c) + a, doubled(c) + b), rows, columns, whole),
        "a sharded unchanging carry": (unchanging_carry, rows, whole),
        "sharded equal carries": (equal_carries, whole, rows),
        "sharded equal arms": (equal_arms, whole, rows),
        "sharded equal starts": (equal_starts, rows),
        "an unused constraint": (lambda x: (held(y := x + 1, "y"), y)[1], whole),
        "two constraints": (lambda x: (held(x * 2, "x"), held(x * 2, None, "x")), whole),
        "sharded adam": (adam, across, across, whole, rows),
        "sharded remat": (
            jax.grad(partial(layers, checkpoint=jax.checkpoint)),
            [across, put(square, "y")],
            rows,
        ),
        "a sharded scan": (jax.grad(scanned_layers), weights, rows),
        "sharded attention": (jax.grad(two_attentions, (0, 1, 2)), rows, whole, across),
        "sharded k-means": (kmeans, put((1024, 16), "x"), put((8, 16))),
        "sharded heat": (heat, put(square, "x", "y")),
        "sharded noise": (noise, rows),
        "a ring": (mapped(ring, in_specs=P("x"), out_specs=P("x")), rows),
        "half manual": (
            mapped(lambda a, b: b + a, in_specs=P("y"), out_specs=P("y"), axis_names={"y"}),
            rows,
            columns,
        ),
    }
