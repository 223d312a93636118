"""The layers of examples/semantic_search in eager PyTorch, from tokens on the host to a vector on the host."""
import functools
import os

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from common import Clock, expect

VERSION = torch.__version__
TOKENS = [101, 2129, 2079, 1045, 8670, 3489, 7852, 1029, 102]
FIRST = 0.0422
WIDTH, HEADS, DEPTH = 384, 12, 6


@functools.cache
def weights(device):
    folder = os.environ.get("MINILM_FOLDER", os.path.expanduser("~/.cache/all-MiniLM-L6-v2"))
    stored = {name: it.float() for name, it in load_file(f"{folder}/model.safetensors", device=device).items()}

    def affine(name):
        return stored[f"{name}.weight"], stored[f"{name}.bias"]

    def layer(name):
        parts = zip(*(affine(f"{name}.attention.self.{part}") for part in ("query", "key", "value")))
        rest = "attention.output.dense attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"
        return [[torch.cat(part) for part in parts], *(affine(f"{name}.{part}") for part in rest.split())]

    tables = [stored[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")]
    return tables, affine("embeddings.LayerNorm"), [layer(f"encoder.layer.{index}") for index in range(DEPTH)]


@torch.inference_mode()
def forward(tokens, device):
    (words, positions, kinds), norm, layers = weights(device)
    length = len(tokens)
    x = F.layer_norm(words[torch.tensor(tokens, device=device)] + positions[:length] + kinds[0], [WIDTH], *norm, 1e-12)
    for attention, merge, first_norm, widen, narrow, second_norm in layers:
        parts = F.linear(x, *attention).view(1, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(*parts).transpose(1, 2).reshape(length, WIDTH)
        x = F.layer_norm(x + F.linear(mixed, *merge), [WIDTH], *first_norm, 1e-12)
        x = F.layer_norm(x + F.linear(F.gelu(F.linear(x, *widen)), *narrow), [WIDTH], *second_norm, 1e-12)
    return F.normalize(x.sum(0), dim=0).cpu()


def embed(count, _size):
    with Clock(torch.cuda.synchronize):
        for _ in range(count):
            vector = forward(TOKENS, "cuda")
    expect(vector[0], FIRST, within=1e-3)
