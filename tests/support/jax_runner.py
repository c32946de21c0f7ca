"""A script that runs StableHLO on the CPU. It needs only JAX, so it can have its own Python.

It reads a pickled list of modules whose `@main` takes two `tensor<4xi32>` and a `tensor<i32>`. For
each it writes, pickled, the results for each of `INPUTS` as plain lists.
"""

import pickle
import sys

import jax
import numpy
from jax.extend import backend

INPUTS = [
    ([0, 1, 2, 3], [5, -7, 11, 2], 0),
    ([9, -4, 0, 1 << 30], [3, 3, -1, 8], 3),
    ([-2, 6, 13, 5], [1, 0, 21, -9], 6),
    ([17, 4, -8, 100], [-6, 2, 7, 19], -3),
]


def results_of(text):
    client = backend.get_backend("cpu")
    device = client.devices()[0]
    executable = client.compile_and_load(text, [device], backend.get_compile_options(1, 1))
    rows = [[jax.device_put(numpy.int32(each), device) for each in row] for row in INPUTS]
    return [[numpy.asarray(each).tolist() for each in executable.execute(row)] for row in rows]


if __name__ == "__main__":
    pickle.dump([results_of(text) for text in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
