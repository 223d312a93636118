"""The cases of CuPy.

Results are checked on the host, so that a check compiles no kernel. A case imports the library that it needs, so that
a missing one fails that case alone.
"""
import contextlib
import functools

import cupy as cp
import numpy as np

from common import SOURCE, Clock, expect

VERSION = cp.__version__
ENTRIES_PER_ROW = 10
STEP_ELEMENTS = 1024
ALIVE = 8
stream = cp.cuda.Stream(non_blocking=True)
clock = Clock(cp.cuda.runtime.deviceSynchronize)


def last(array):
    return array.ravel()[-1:].get()[0]


def set_last(array, value):
    array.ravel()[-1:].set(np.full(1, value, array.dtype))


@functools.cache
def kernels():
    return cp.RawModule(code=SOURCE)


@functools.cache
def saxpy_parts():
    return kernels().get_function("saxpy"), cp.empty(256, "f4"), cp.empty(256, "f4")


@contextlib.contextmanager
def checked_saxpy(launches):
    with stream:
        saxpy, x, y = saxpy_parts()
        for vector in (x, y):
            vector.set(np.ones(256, "f4"))
        yield saxpy, np.float32(2), x, y, np.int32(256)
        expect(last(y), 1 + 2 * launches)


def launch(count, _size):
    with checked_saxpy(count) as (saxpy, a, x, y, n), clock:
        for _ in range(count):
            saxpy((1,), (256,), (a, x, y, n))


def launch_sync(count, _size):
    with checked_saxpy(count) as (saxpy, a, x, y, n), clock:
        for _ in range(count):
            saxpy((1,), (256,), (a, x, y, n))
            stream.synchronize()


class Solver:
    """The loop of ruby/steps.rb."""

    def __init__(self):
        self.scale, self.add, self.damp = (kernels().get_function(name) for name in ("scale", "add", "damp"))
        self.x, self.y, self.scratch = (cp.empty(STEP_ELEMENTS, "f4") for _ in range(3))
        self.constants = np.float32(3), np.float32(0.25), np.int32(STEP_ELEMENTS)

    def step(self, scaled, number):
        x, y, (three, quarter, n) = self.x, self.y, self.constants
        self.scale((4,), (256,), (x, scaled, three, n))
        self.add((4,), (256,), (scaled, x, y, n))
        self.damp((4,), (256,), (y, quarter, np.int32(number), n))
        self.x, self.y = y, x


the_solver = functools.cache(Solver)


@contextlib.contextmanager
def checked_solver(count):
    with stream:
        solver = the_solver()
        solver.x.set(np.ones(STEP_ELEMENTS, "f4"))
        yield solver
        expect(last(solver.x), 1 + count // 2)


def steps(count, _size):
    with checked_solver(count) as solver, clock:
        for number in range(count):
            solver.step(solver.scratch, number)


def steps_with_temporary(count, _size):
    empty, float32 = cp.empty, np.dtype("f4")
    with checked_solver(count) as solver, clock:
        for number in range(count):
            solver.step(empty(STEP_ELEMENTS, float32), number)


def steps_with_read(count, _size):
    with checked_solver(count) as solver, clock:
        for number in range(count):
            solver.step(solver.scratch, number)
            first = solver.x[0].item()
    expect(first, 1 + count // 2)


@functools.cache
def allocation_turns(count):
    """The slots and sizes of ruby/allocations.rb."""
    sizes, random = [1], [48271]
    while len(sizes) < 34:
        sizes.append(sizes[-1] * 3 // 2 + 1)
    while len(random) < 2 * count:
        random.append(random[-1] * 48271 % 2147483647)
    return [(slot % ALIVE, sizes[size % len(sizes)]) for slot, size in zip(random[::2], random[1::2])]


def allocate(count, _size):
    empty, float32, turns = cp.empty, np.dtype("f4"), allocation_turns(count)
    with stream:
        alive = [empty(1, float32) for _ in range(ALIVE)]
        with clock:
            for slot, elements in turns:
                alive[slot] = None
                alive[slot] = empty(elements, float32)
    expect(alive[slot].size, elements)


@functools.cache
def mirrored(size):
    piece = min(size, 1 << 20)
    host = np.tile(np.random.default_rng(1).integers(0, 256, piece, "u1"), size // piece)
    device = cp.empty(size, "u1")
    device.set(host)
    return device, host


def upload(count, size):
    device, host = mirrored(size)
    host[-1] ^= 0xFF
    with clock:
        for _ in range(count):
            device.set(host)
        clock.synchronize()
    expect(last(device), host[-1])


def download(count, size):
    device, host = mirrored(size)
    host[-1] ^= 0xFF
    with clock:
        for _ in range(count):
            device.get(out=host)
        clock.synchronize()
    expect(host[-1], last(device))


def download_new(count, size):
    device, _ = mirrored(size)
    with clock:
        arrays = [device.get() for _ in range(count)]
    expect(arrays[-1][-1], last(device))


def generate(count, make, *arguments, **options):
    """Each array is released before the next is made. Returns the end of the last one."""
    with stream:
        with clock:
            for _ in range(count):
                array = None
                array = make(*arguments, **options)
            stream.synchronize()
        return array[-1000:].get()


def fill_float(count, size):
    expect(generate(count, cp.full, size // 4, 1.5, np.float32)[-1], 1.5)


def fill_double(count, size):
    expect(generate(count, cp.full, size // 8, 1.1, np.float64)[-1], 1.1)


def ascending(count, size):
    expect(generate(count, cp.arange, size // 4, dtype=np.float32)[-1], size // 4, within=size * 1e-6)


def random(count, size):
    expect(generate(count, cp.random.random, size // 4, dtype=np.float32).mean(), 0.5, within=0.1)


@functools.cache
def generator():
    return cp.random.default_rng(1)


def random_generator(count, size):
    expect(generate(count, generator().random, size // 4, dtype=np.float32).mean(), 0.5, within=0.1)


@functools.cache
def uniform(*shapes):
    return [cp.random.random(shape, dtype=np.float32) for shape in shapes]


def gemm(count, side):
    from cupy.cublas import gemm as multiply

    with stream:
        a, b, c = uniform(*[(side, side)] * 3)
        set_last(c, 0)
        with clock:
            for _ in range(count):
                multiply("N", "N", a, b, out=c)
            stream.synchronize()
        expect(last(c), side / 4, within=side / 40)


def fft(count, side):
    with stream:
        ones = cp.ones((side, side), dtype=cp.complex64)
        with clock:
            for _ in range(count):
                spectrum = cp.fft.fft2(ones)
            stream.synchronize()
        expect(spectrum[0, 0].get().real, side * side)


@functools.cache
def sparse_product(entries):
    """The pattern of ruby/compute.rb: a row has one entry in each band of columns."""
    from cupyx.scipy.sparse import csr_matrix

    rows = entries // ENTRIES_PER_ROW
    band = rows // ENTRIES_PER_ROW
    entry = np.arange(band * ENTRIES_PER_ROW)
    columns = np.tile((entry % ENTRIES_PER_ROW * band + entry * 7919 // 10 % band).astype("i4"), ENTRIES_PER_ROW)
    offsets = np.arange(0, entries + 1, ENTRIES_PER_ROW, dtype="i4")
    values, x, y = uniform(entries, rows, rows)
    matrix = csr_matrix((values, cp.asarray(columns), cp.asarray(offsets)), shape=(rows, rows))
    matrix.has_canonical_format = True
    return matrix, x, y, values[-ENTRIES_PER_ROW:].get() @ x.get()[columns[-ENTRIES_PER_ROW:]]


def spmv(count, entries):
    from cupyx.cusparse import spmv as multiply

    with stream:
        matrix, x, y, wanted = sparse_product(entries)
        set_last(y, -1)
        with clock:
            for _ in range(count):
                multiply(matrix, x, y)
            stream.synchronize()
        expect(last(y), wanted, within=1e-4)


def axpy(count, size):
    from cupy.cublas import axpy as add

    # CuPy takes an array of the right type as it is, and converts any other factor on every call.
    alpha = np.array(2, "f4")
    with stream:
        x, y = uniform(size, size)
        set_last(y, 0)
        with clock:
            for _ in range(count):
                add(alpha, x, y)
            stream.synchronize()
        expect(last(y), 2 * count * last(x), within=count * 1e-3)
