"""A script that compiles and runs one train step of a flax transformer, and pickles what it saw.

train_step.py plain|sharded CACHE [enable|any-order] [swap|reorder] [trace-others]
"""

import pickle
import sys
import time

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import samebytes

layout, cache, *flags = sys.argv[1:]
REORDER = "reorder" in flags
SWAP = REORDER or "swap" in flags
ROWS = NamedSharding(Mesh(numpy.array(jax.devices()), ["x"]), PartitionSpec("x"))


def constrained(x):
    return jax.lax.with_sharding_constraint(x, ROWS) if layout == "sharded" else x


class Layer(nn.Module):
    @nn.compact
    def __call__(self, x):
        attended = nn.SelfAttention(4)(nn.LayerNorm()(x), mask=nn.make_causal_mask(x[..., 0]))
        x = attended + x if SWAP else x + attended
        gate, up = nn.Dense(64)(x), nn.Dense(64)(x)
        if REORDER:
            up = constrained(nn.relu(up))
            gate = constrained(nn.silu(gate))
            return nn.Dense(32)(up * gate) + x
        gate = constrained(nn.silu(gate))
        up = constrained(nn.relu(up))
        return x + nn.Dense(32)(gate * up)


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(100, 32)(tokens)
        for _ in range(2):
            x = Layer()(x)
        return nn.Dense(100)(x)


def loss(parameters, tokens):
    scores = nn.log_softmax(Transformer().apply(parameters, tokens[:, :-1]))
    return -jnp.take_along_axis(scores, tokens[:, 1:, None], -1).mean()


def step(parameters, tokens):
    def updated(old, slope):
        return -0.1 * slope + old * 0.99 if REORDER else 0.99 * old + slope * -0.1

    return jax.tree.map(updated, parameters, jax.grad(loss)(parameters, tokens))


generator = numpy.random.default_rng(0)
tokens = generator.integers(100, size=(8, 17), dtype="int32")
shapes = jax.eval_shape(Transformer().init, jax.random.key(0), tokens[:, :-1])
parameters = jax.tree.map(lambda x: generator.normal(0, 0.1, x.shape).astype("float32"), shapes)
tokens = jax.device_put(tokens, ROWS) if layout == "sharded" else tokens

jax.config.update("jax_compilation_cache_dir", cache)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
if "enable" in flags or "any-order" in flags:
    samebytes.jax.enable(any_order="any-order" in flags)
if "trace-others" in flags:
    jax.jit(jax.grad(lambda x: nn.silu(nn.relu(x)).sum())).lower(jnp.zeros((8, 16, 64)))
    jax.jit(loss).lower(parameters, tokens)

start, before = time.process_time(), samebytes.jax.report()
compiled = jax.jit(step).lower(parameters, tokens).compile()
seconds, hits = time.process_time() - start, samebytes.jax.report().hits - before.hits
values = numpy.concatenate(
    [numpy.ravel(each) for each in jax.tree.leaves(compiled(parameters, tokens))]
)
pickle.dump({"values": values, "hits": hits, "seconds": seconds}, sys.stdout.buffer)
