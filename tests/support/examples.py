"""The example kernels, with inputs and what NumPy makes of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support import shaders, tools


@dataclass(frozen=True)
class Example:
    path: Path
    entry: str
    groups: tuple
    shapes: list
    reference: object
    shared_bytes: int

    def inputs(self):
        generator = np.random.default_rng(0)
        return [generator.standard_normal(shape, np.float32) for shape in self.shapes]

    def expected(self):
        return self.reference(*[each.astype(np.float64) for each in self.inputs()])

    def job(self, binary, **options):
        buffers = [each.tobytes() for each in self.inputs()] + [bytes(4 * self.expected().size)]
        return shaders.job(binary, buffers, self.groups, entry=self.entry, **options)

    def check(self, buffers):
        found = np.frombuffer(buffers[-1], np.float32)
        np.testing.assert_allclose(
            found, self.expected().ravel(), rtol=1e-4, atol=1e-4 * found.std()
        )


def softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def example(name, *rest):
    return Example(tools.ROOT / f"examples/kernels/{name}.mlir", name, *rest)


EXAMPLES = [
    example("matmul", (16, 16, 1), [(256, 256)] * 2, np.matmul, 2048),
    example("transpose", (64, 32, 1), [(512, 1024)], np.transpose, 1088),
    example("reduction", (512, 1, 1), [(512, 1024)], lambda x: x.sum(axis=1), 256),
    example("softmax", (256, 1, 1), [(256, 1024)], softmax, 128),
    example(
        "attention", (1, 16, 1), [(256, 16)] * 3, lambda q, k, v: softmax(q @ k.T / 4) @ v, 3072
    ),
    Example(tools.ROOT / "examples/two_phase.mlir", "main", (4, 1, 1), [(256,)], np.tanh, 256),
]
