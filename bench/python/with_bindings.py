"""The cases of cuda.bindings."""
import cuda.bindings
from cuda.bindings import driver

from common import Clock

VERSION = cuda.bindings.__version__


def checked(result):
    status, *values = result
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(status.name)
    return values[0] if values else None


checked(driver.cuInit(0))
CONTEXT = checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(0))))
checked(driver.cuCtxSetCurrent(CONTEXT))
clock = Clock(lambda: checked(driver.cuCtxSynchronize()))


def current(count, _size):
    get_current = driver.cuCtxGetCurrent
    with clock:
        for _ in range(count):
            get_current()
    checked(get_current())


def limit(count, _size):
    get_limit, stack_size = driver.cuCtxGetLimit, driver.CUlimit.CU_LIMIT_STACK_SIZE
    with clock:
        for _ in range(count):
            get_limit(stack_size)
    checked(get_limit(stack_size))


def push_pop(count, _size):
    push, pop, context = driver.cuCtxPushCurrent, driver.cuCtxPopCurrent, CONTEXT
    with clock:
        for _ in range(count):
            push(context)
            pop()
    checked(push(context))
    checked(pop())
