"""What `triton_on_gpu.py` runs. Each workload makes its inputs, and returns a call that gives its
results: Liger Kernel's ops and `torch.compile`'s, forward and backward, and kernels of our own."""

from collections.abc import Callable
from functools import partial

import torch
import triton
import triton.language as tl
from liger_kernel.transformers import functional as liger
from torch.nn import functional
from torch.nn.attention.flex_attention import flex_attention
from triton.tools.tensor_descriptor import TensorDescriptor

Work = Callable[[], list[torch.Tensor]]

ROWS, WIDTH, WORDS = 4096, 4096, 32000
MATRIX, ROW, LOGITS, HEADS = (ROWS, WIDTH), (WIDTH,), (1024, WORDS), (4, 16, 2048, 64)


def random(shape: tuple[int, ...]) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def both_ways(function: Callable, *shapes: tuple[int, ...]) -> Work:
    inputs = [random(each).requires_grad_() for each in shapes]

    def work() -> list[torch.Tensor]:
        result = function(*[each.clone() for each in inputs])  # Some work in place.
        loss = result.float().sin().sum()
        gradients = torch.autograd.grad(loss, inputs, allow_unused=True)
        return [result, *[each for each in gradients if each is not None]]

    return work


def compiled(function: Callable, *shapes: tuple[int, ...]) -> Work:
    return both_ways(torch.compile(function, options={"deterministic": True}), *shapes)


def labels() -> torch.Tensor:
    return torch.arange(LOGITS[0], device="cuda") * 31 % WORDS


@triton.jit
def product(a, b, c, depth):
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for start in range(0, depth, 64):
        left = a.load([row, start])
        right = b.load([column, start])
        total = tl.dot(left, right.T, total)
    c.store([row, column], total.to(tl.bfloat16))


def product_by_descriptors() -> Work:
    a, b, c = random(MATRIX), random(MATRIX), random(MATRIX)
    tiles = [(a, [128, 64]), (b, [128, 64]), (c, [128, 128])]
    descriptors = [TensorDescriptor.from_tensor(*each) for each in tiles]

    def work() -> list[torch.Tensor]:
        product[ROWS // 128, WIDTH // 128](*descriptors, WIDTH)
        return [c]

    return work


@triton.jit
def attend(q, k, v, out, length):
    head = tl.program_id(1) * length * 64
    tile = head + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    query = tl.load(q + tl.program_id(0) * 4096 + tile)
    total, weight = tl.zeros((64, 64), tl.float32), tl.zeros((64,), tl.float32)
    for start in range(0, length * 64, 4096):
        key = tl.load(k + start + tile)
        value = tl.load(v + start + tile)  # Early, so that the first product hides its wait.
        scores = tl.exp(tl.dot(query, key.T) * 0.125)
        weight += tl.sum(scores, 1)
        total = tl.dot(scores.to(tl.bfloat16), value, total)
    tl.store(out + tl.program_id(0) * 4096 + tile, (total / weight[:, None]).to(tl.bfloat16))


def attention(stages: int) -> Work:
    tensors, (batch, heads, length, _) = [random(HEADS) for _ in range(4)], HEADS

    def work() -> list[torch.Tensor]:
        attend[length // 64, batch * heads](*tensors, length, num_stages=stages)
        return tensors[-1:]

    return work


_LIGER = {
    "rms_norm": (partial(liger.liger_rms_norm, eps=1e-6), MATRIX, ROW),
    "layer_norm": (partial(liger.liger_layer_norm, eps=1e-6), MATRIX, ROW, ROW),
    "add_rms_norm": (lambda *x: sum(liger.liger_fused_add_rms_norm(*x, 1e-6)), MATRIX, MATRIX, ROW),
    "group_norm": (
        lambda *x: liger.liger_group_norm(*x, 64, 8, 1e-6),
        (64, 64, 4096),
        (64,),
        (64,),
    ),
    "poly_norm": (liger.liger_poly_norm, MATRIX, (3,), ()),
    "swiglu": (liger.liger_swiglu, MATRIX, MATRIX),
    "geglu": (liger.liger_geglu, MATRIX, MATRIX),
    "dyt": (liger.liger_dyt, MATRIX, (1,), ROW, ROW),
    "softmax": (liger.liger_softmax, MATRIX),
    "sparsemax": (liger.liger_sparsemax, MATRIX),
    "rope": (lambda *x: sum(liger.liger_rope(*x)), HEADS, HEADS, (1, 2048, 64), (1, 2048, 64)),
    "cross_entropy": (lambda x: liger.liger_cross_entropy(x, labels()), LOGITS),
    "jsd": (lambda x, y: liger.liger_jsd(x.log_softmax(1), y.log_softmax(1)), LOGITS, LOGITS),
    "kl_div": (lambda x, y: liger.liger_kl_div(x.log_softmax(1), y.softmax(1)), LOGITS, LOGITS),
    "tvd": (lambda x, y: liger.liger_tvd(x.softmax(1), y.softmax(1)), LOGITS, LOGITS),
    "neighborhood": (liger.liger_fused_neighborhood_attention, *[(4, 8, 512, 64)] * 3),
    "attn_res": (liger.liger_attn_res, (4, 2, 1024, WIDTH), ROW, ROW),
}
_INDUCTOR = {
    "gelu": (lambda x, y, bias: functional.gelu(x + bias) * y, MATRIX, MATRIX, ROW),
    "layer_norm": (lambda x, y, w: functional.layer_norm(x + y, ROW, w, w), MATRIX, MATRIX, ROW),
    "softmax": (lambda x, y: (x * 0.1 + y).softmax(1), MATRIX, MATRIX),
    "cross_entropy": (lambda x: functional.cross_entropy(x, labels()), LOGITS),
    "scan": (lambda x, y: (x * y).cumsum(1) + x.T, MATRIX, MATRIX),
    "pooling": (lambda x: functional.avg_pool2d(x.relu(), 3, 1), (32, 64, 64, 64)),
    "flex_attention": (flex_attention, HEADS, HEADS, HEADS),
}
WORKLOADS: dict[str, Callable[[], Work]] = {
    **{f"Liger's {name}": partial(both_ways, *each) for name, each in _LIGER.items()},
    **{f"Inductor's {name}": partial(compiled, *each) for name, each in _INDUCTOR.items()},
    "a product by descriptors": product_by_descriptors,
    "attention in one stage": partial(attention, 1),
    "attention in three stages": partial(attention, 3),
}
