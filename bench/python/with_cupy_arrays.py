"""CuPy's cases for whole arrays."""
import random

import cupy as cp

from arrays import KEYS, expect_map, expect_share, inputs, repeat

VERSION = cp.__version__


def formula(addend):
    return cp.fuse(kernel_name="fused")(lambda a, b: cp.sqrt(a * a + b * b) * 0.5 + addend)


fused = formula(1)


def map(count, size):
    x, y, _ = inputs(size)
    expect_map(repeat(count, lambda: fused(x, y)), size)


def first_run(count, size):
    x, y, _ = inputs(size)
    addend = random.random() + 1
    expect_map(repeat(count, lambda: formula(addend)(x, y)), size, addend)


def sum(count, size):
    x, _, _ = inputs(size)
    expect_share(repeat(count, lambda: x.sum().item()), size, 0.5)


def fused_sum(count, size):
    """`where` is faster than selecting."""
    x, _, _ = inputs(size)
    expect_share(repeat(count, lambda: cp.where(x > 0.5, x * x, 0).sum().item()), size, 7 / 24)


def sort(count, size):
    x, _, _ = inputs(size)
    expect_share(repeat(count, lambda: cp.sort(x))[size // 4] * size, size, 0.25)


def sum_by_key(count, size):
    x, _, keys = inputs(size)
    expect_share(repeat(count, lambda: cp.bincount(keys, x, KEYS)).sum(), size, 0.5)
