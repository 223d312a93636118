"""The cases of cuda.core."""
import contextlib
import functools

import cuda.core
import numpy as np
from cuda.bindings import driver

from common import SOURCE, expect
from with_bindings import checked, clock

VERSION = cuda.core.__version__


@functools.cache
def saxpy_parts():
    device = cuda.core.Device()
    device.set_current()
    stream = device.create_stream()
    program = cuda.core.Program(SOURCE, "c++", cuda.core.ProgramOptions(arch=f"sm_{device.arch}"))
    x, y = (device.allocate(1024, stream=stream) for _ in range(2))
    stream.sync()
    return stream, cuda.core.LaunchConfig(grid=1, block=256), program.compile("cubin").get_kernel("saxpy"), x, y


@contextlib.contextmanager
def checked_saxpy(launches):
    stream, config, saxpy, x, y = saxpy_parts()
    host = np.ones(256, "f4")
    for vector in (x, y):
        checked(driver.cuMemcpyHtoD(int(vector.handle), host.ctypes.data, host.nbytes))
    yield stream, config, saxpy, np.float32(2), x, y, np.int32(256)
    checked(driver.cuMemcpyDtoH(host.ctypes.data, int(y.handle), host.nbytes))
    expect(host[-1], 1 + 2 * launches)


def launch(count, _size):
    start = cuda.core.launch
    with checked_saxpy(count) as (stream, config, saxpy, a, x, y, n), clock:
        for _ in range(count):
            start(stream, config, saxpy, a, x, y, n)


def launch_sync(count, _size):
    start = cuda.core.launch
    with checked_saxpy(count) as (stream, config, saxpy, a, x, y, n), clock:
        for _ in range(count):
            start(stream, config, saxpy, a, x, y, n)
            stream.sync()
