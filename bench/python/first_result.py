"""The shortest program that compiles a kernel, runs it and prints a result."""
import os

import cupy as cp
import numpy as np

with open(os.path.join(os.path.dirname(__file__), "..", "kernels.cu")) as source:
    saxpy = cp.RawModule(code=source.read()).get_function("saxpy")
x, y = (cp.asarray(np.ones(256, "f4")) for _ in range(2))
saxpy((1,), (256,), (np.float32(2), x, y, np.int32(256)))
print(float(y.get()[-1]), flush=True)
