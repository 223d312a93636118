"""The Python side of the benchmark. harness/worker.rb describes the protocol.

Its arguments name the peers. The case `cupy.launch` is the function `launch(count, size)` of with_cupy.py.
"""
import importlib
import platform
import sys
import traceback

import common

PEERS = {"cupy": "CuPy", "core": "cuda.core", "bindings": "cuda.bindings", "files": "safetensors",
         "cupy_arrays": "CuPy", "torch": "PyTorch", "numba": "Numba", "minilm": "MiniLM on PyTorch", "nccl": "NCCL"}


def describe(error):
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


def load(peer):
    """The peer's cases, or the reason why there are none."""
    try:
        return importlib.import_module(f"with_{peer}")
    except Exception as error:
        return f"not available: {describe(error)}"


def answer(cases, name, count, size):
    if isinstance(cases, str):
        return f"error {cases}"
    try:
        getattr(cases, name)(count, size)
    except Exception as error:
        traceback.print_exc()
        return f"error {describe(error)}"
    return f"ok {common.Clock.seconds}"


def main():
    peers = {peer: load(peer) for peer in sys.argv[1:]}
    versions = (f"{PEERS[peer]} {getattr(cases, 'VERSION', 'not available')}" for peer, cases in peers.items())
    print(f"ok {platform.python_version()}, {', '.join(versions)}", flush=True)
    for line in sys.stdin:
        case, count, size = line.split()
        peer, name = case.split(".")
        print(answer(peers[peer], name, int(count), int(size)), flush=True)


main()
