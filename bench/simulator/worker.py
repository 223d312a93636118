"""Numba's side of bench/simulator.rb. harness/worker.rb describes the protocol, and saxpy is the only case."""
import platform
import sys
import time

try:
    import numba
    import numpy
    from numba import cuda
except ImportError as error:
    print(f"error {error}", flush=True)
    sys.exit()


@cuda.jit
def saxpy(a, x, y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] += a * x[i]


def seconds_per_thread(size):
    x, y = (cuda.to_device(numpy.full(size, value, numpy.float32)) for value in (3, 1))
    started = time.process_time()
    saxpy[size // 256, 256](2.0, x, y, size)
    seconds = time.process_time() - started
    assert y.copy_to_host()[-1] == 7
    return seconds / size


print(f"ok {platform.python_version()}, Numba {numba.__version__}", flush=True)
for line in sys.stdin:
    _, count, size = line.split()
    print(f"ok {sum(seconds_per_thread(int(size)) for _ in range(int(count)))}", flush=True)
