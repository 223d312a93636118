"""What the peers' cases for whole arrays share. They all work on CuPy's memory, and wait for each result."""
import functools
import math

import cupy as cp

from common import Clock, expect

KEYS = 1_000_000
synchronize = cp.cuda.runtime.deviceSynchronize
clock = Clock(synchronize)


@functools.cache
def inputs(size):
    """Two arrays of floats, and one of keys."""
    x, y = (cp.random.random(size, dtype=cp.float32) for _ in range(2))
    return x, y, cp.random.randint(0, KEYS, size, dtype=cp.int32)


def repeat(count, work):
    with clock:
        for _ in range(count):
            result = work()
            synchronize()
    return result


def expect_share(total, size, share):
    expect(float(total) / size, share, within=3 / math.sqrt(size))


def expect_map(out, size, addend=1):
    x, y, _ = inputs(size)
    expect(out[-1], math.hypot(float(x[-1]), float(y[-1])) * 0.5 + addend, within=1e-5)
