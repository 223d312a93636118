"""The cases of PyTorch."""
import functools

import torch

from arrays import KEYS, expect_map, expect_share, inputs, repeat
from common import expect

VERSION = torch.__version__


@functools.cache
def tensors(size):
    return [torch.from_dlpack(array) for array in inputs(size)]


def map(count, size):
    x, y, _ = tensors(size)
    expect_map(repeat(count, lambda: torch.sqrt(x * x + y * y) * 0.5 + 1), size)


def fused_sum(count, size):
    """`where` is faster than selecting."""
    x, _, _ = tensors(size)
    expect_share(repeat(count, lambda: torch.where(x > 0.5, x * x, 0).sum().item()), size, 7 / 24)


def select(count, size):
    x, _, _ = tensors(size)
    expect_share(len(repeat(count, lambda: x[x > 0.5])), size, 0.5)


def running_sum(count, size):
    x, _, _ = tensors(size)
    expect_share(repeat(count, lambda: torch.cumsum(x, 0))[-1], size, 0.5)


def largest(count, size):
    x, _, _ = tensors(size)
    expect(repeat(count, lambda: torch.topk(x, 100)).values[-1], 1 - 100 / size, within=60 / size + 1e-7)


def sum_by_key(count, size):
    x, _, keys = tensors(size)
    expect_share(repeat(count, lambda: torch.zeros(KEYS, device="cuda").index_add_(0, keys, x)).sum(), size, 0.5)
