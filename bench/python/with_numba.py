"""The cases of Numba."""
import functools
import math
import random

import cupy as cp
import numpy

# Numba's CUDA target still asks for this old name.
numpy.row_stack = numpy.vstack

import numba
from numba import cuda

from arrays import clock, expect_map, inputs, repeat

VERSION = numba.__version__
BLOCK = 256


def formula(addend):
    @cuda.jit
    def kernel(x, y, out):
        i = cuda.grid(1)
        if i < out.size:
            out[i] = math.sqrt(x[i] * x[i] + y[i] * y[i]) * 0.5 + addend

    return kernel


compiled = formula(1)


@functools.cache
def operands(size):
    """The output as CuPy's, and all three as Numba's own arrays, which it launches with fastest."""
    x, y, _ = inputs(size)
    out = cp.empty_like(x)
    return out, [cuda.as_cuda_array(array) for array in (x, y, out)]


def launcher(kernel, size):
    return functools.partial(kernel[-(-size // BLOCK), BLOCK], *operands(size)[1])


def map(count, size):
    repeat(count, launcher(compiled, size))
    expect_map(operands(size)[0], size)


def small_queued(count, size):
    launch = launcher(compiled, size)
    with clock:
        for _ in range(count):
            launch()
    expect_map(operands(size)[0], size)


def first_run(count, size):
    addend = random.random() + 1
    out, _ = operands(size)
    repeat(count, lambda: launcher(formula(addend), size)())
    expect_map(out, size, addend)
