"""Files on their way from the page cache to the device, as in ruby/files.rb."""
import atexit
import functools
import shutil
import tempfile

import numpy as np
import safetensors.numpy

from common import Clock, expect

VERSION = safetensors.__version__
TENSORS = 16


@functools.cache
def saved(name, size):
    folder = tempfile.mkdtemp(prefix="sgc-cuda-bench")
    atexit.register(shutil.rmtree, folder)
    path, floats = f"{folder}/{name}", np.full(size // 4, 1.5, "f4")
    if name.endswith(".npy"):
        np.save(path, floats)
    else:
        safetensors.numpy.save_file({f"layer{i}": part for i, part in enumerate(np.split(floats, TENSORS))}, path)
    return path


def timed(count, size, synchronize, load):
    with Clock(synchronize):
        tensors = [tensor for _ in range(count) for tensor in load()]
        synchronize()
    expect(sum(tensor.nbytes for tensor in tensors), count * size)
    expect(tensors[-1][-1].item(), 1.5)


def load_npy(count, size):
    import cupy

    path = saved("one.npy", size)
    timed(count, size, cupy.cuda.runtime.deviceSynchronize, lambda: [cupy.load(path)])


def load_safetensors(count, size):
    import torch
    from safetensors.torch import load_file

    path = saved("model.safetensors", size)
    timed(count, size, torch.cuda.synchronize, lambda: load_file(path, device="cuda").values())
