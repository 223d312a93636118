"""An all-reduce with another process, as in ruby/ranks.rb. Run as a program, this file is that process."""
import ast
import functools
import os
import subprocess
import sys

os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", NCCL_HOSTID=f"rank{os.getpid()}")

import cupy
from cupy.cuda import nccl

from common import Clock, expect

VERSION = nccl.get_version()


@functools.cache
def arrays(size):
    return cupy.cuda.Stream(non_blocking=True), *(cupy.full(size // 4, 1.5, "f4") for _ in range(2))


def reduce(world, count, size):
    stream, source, result = arrays(size)
    cupy.cuda.runtime.deviceSynchronize()

    def call():
        world.allReduce(source.data.ptr, result.data.ptr, source.size, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, stream.ptr)

    call()
    with Clock(stream.synchronize):
        for _ in range(count):
            call()
        stream.synchronize()
    expect(result[-1], 3)


@functools.cache
def ranks():
    identity = nccl.get_unique_id()
    peer = subprocess.Popen([sys.executable, "-B", __file__, repr(identity)], stdin=subprocess.PIPE, text=True)
    return peer, nccl.NcclCommunicator(2, identity, 0)


def all_reduce(count, size):
    peer, world = ranks()
    print(count, size, file=peer.stdin, flush=True)
    reduce(world, count, size)


if __name__ == "__main__":
    second = nccl.NcclCommunicator(2, ast.literal_eval(sys.argv[1]), 1)
    for line in sys.stdin:
        reduce(second, *map(int, line.split()))
