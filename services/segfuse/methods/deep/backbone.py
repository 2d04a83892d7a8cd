"""DINOv2-small (Oquab et al. 2023), run straight from its published safetensors file."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from threading import Lock

import cv2
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from segfuse._runtime.devices import Device
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes, Floats
from segfuse.errors import ModelError
from segfuse.methods.deep.context import PATCH_SIDE
from segfuse.methods.deep.layers import (
    Attention,
    Bfloat16Attention,
    Int8Linear,
    Linear,
    has_instructions,
)

MODEL = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE = "model.safetensors"
TOKEN_DIGEST = (
    "ed49ce51bbafb12d"  # tells it from its relatives, whose features our weights do not fit
)
BLOCKS, WIDTH, TRAINED_GRID = 12, 384, 37
MEAN, SPREAD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's
SHARE = 400  # tokens at most that one thread takes at a time

Weights = Mapping[str, Tensor]

_loading = Lock()


def backbone(device: Device = "cpu") -> "Backbone":
    """The one that the settings name, loaded once in each process. Their device overrides ours."""
    with _loading:
        model = os.environ.get("SEGFUSE_DEEP_MODEL") or MODEL
        return _load(model, os.environ.get("SEGFUSE_DEEP_DEVICE") or device)


def require_cuda() -> None:
    """Raise a `ModelError` unless the backbone can run on a GPU here."""
    backbone("cuda")


class Block:
    """One transformer block, in two steps: no token can attend until all have their keys."""

    def __init__(self, weights: Weights, linear: type[Linear]) -> None:
        roles = [_layer(weights, f"attention.attention.{r}") for r in ("query", "key", "value")]
        side_by_side = map(torch.cat, zip(*roles, strict=True))
        self._project = linear(*_folded(*_layer(weights, "norm1"), *side_by_side))
        self._dense = linear(*_layer(weights, "attention.output.dense"))
        self._widen = linear(*_folded(*_layer(weights, "norm2"), *_layer(weights, "mlp.fc1")))
        self._narrow = linear(*_layer(weights, "mlp.fc2"))
        self._scales = [weights[f"layer_scale{n}.lambda1"] for n in (1, 2)]

    def project(self, tokens: Tensor) -> Sequence[Tensor]:
        """The queries, keys and values."""
        _use_one_thread()
        return self._project(_normalised(tokens)).chunk(3, dim=1)

    def update(self, attention: Attention, share: tuple[Tensor, Tensor]) -> Tensor:
        _use_one_thread()
        tokens, queries = share
        tokens = tokens.addcmul(self._dense(attention(queries)), self._scales[0])
        hidden = self._widen(_normalised(tokens), gelu=True)
        return tokens.addcmul(self._narrow(hidden), self._scales[1])


class Backbone:
    def __init__(self, weights: Weights, linear: type[Linear], attention: type[Attention]) -> None:
        weight, bias = _layer(weights, "embeddings.patch_embeddings.projection")
        self._patch_embedding = Linear(weight.flatten(1), bias)
        self._places = weights["embeddings.position_embeddings"][0]
        self._class_token = weights["embeddings.cls_token"][0] + self._places[:1]
        self._blocks = [Block(_part(weights, f"encoder.layer.{n}."), linear) for n in range(BLOCKS)]
        self._norm, self._attention = _layer(weights, "layernorm"), attention

    def features(
        self, rgb: Bytes, grid: tuple[int, int], depths: Sequence[int], threads: Threads
    ) -> Floats:
        """`[depth, row, column, feature]`: a grid of patches over the image, after so many blocks.

        Threads take fixed shares of the tokens, so that no sum depends on how many there are.
        """
        with _on_this_thread():
            tokens, kept = self._embed(rgb, grid), []
            shares = list(tokens.chunk(-(-len(tokens) // SHARE) if tokens.is_cpu else 1))
            for depth, block in enumerate(self._blocks, start=1):
                queries, keys, values = zip(*threads.share(block.project, shares), strict=True)
                update = partial(block.update, self._attention(torch.cat(keys), torch.cat(values)))
                shares = threads.share(update, list(zip(shares, queries, strict=True)))
                if depth in depths:
                    kept.append(_normalised(torch.cat(shares)[1:], *self._norm))
            return torch.stack(kept).view(-1, *grid, WIDTH).cpu().numpy()

    def _embed(self, rgb: Bytes, grid: tuple[int, int]) -> Tensor:
        places, size = self._places, (grid[1] * PATCH_SIDE, grid[0] * PATCH_SIDE)
        resized = cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC)
        image = places.new_tensor(resized).view(grid[0], PATCH_SIDE, grid[1], PATCH_SIDE, 3)
        patches = image.permute(0, 2, 4, 1, 3).reshape(-1, 3, PATCH_SIDE**2)
        patches.sub_(places.new_tensor(MEAN)[:, None]).div_(places.new_tensor(SPREAD)[:, None])
        tokens = self._patch_embedding(patches.flatten(1))
        trained = places[1:].view(1, TRAINED_GRID, TRAINED_GRID, WIDTH).permute(0, 3, 1, 2)
        tokens += functional.interpolate(trained, grid, mode="bicubic")[0].flatten(1).T
        return torch.cat([self._class_token, tokens])


def _part(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(prefix): weights[name] for name in weights if name.startswith(prefix)}


def _layer(weights: Weights, name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def _folded(gain: Tensor, shift: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """A linear layer that includes a norm's gain and shift: its input then quantises better."""
    return weight * gain, bias + weight @ shift


def _normalised(tokens: Tensor, gain: Tensor | None = None, shift: Tensor | None = None) -> Tensor:
    return functional.layer_norm(tokens, (WIDTH,), gain, shift, eps=1e-6)


@cache
def _load(model: str, device: str) -> Backbone:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        named = "SEGFUSE_DEEP_DEVICE=" if os.environ.get("SEGFUSE_DEEP_DEVICE") else "the device "
        raise ModelError(
            f"{named}{device} cannot be used ({_first_line(error)}): "
            "name a device that PyTorch has here, or cpu"
        ) from error
    try:
        weights = load_file(_file_of(model))
    except Exception as error:  # the hub, its HTTP client and the file's reader each have their own
        raise ModelError(
            f"the model {model} could not be loaded ({_first_line(error)}): check the connection "
            f"to Hugging Face, or set SEGFUSE_DEEP_MODEL to a folder with the {FILE} of {MODEL}"
        ) from error
    token = weights.get("embeddings.cls_token", torch.zeros(1)).float().numpy()
    if not hashlib.sha256(token.tobytes()).hexdigest().startswith(TOKEN_DIGEST):
        raise ModelError(f"SEGFUSE_DEEP_MODEL={model} is another model: name a copy of {MODEL}")
    is_cpu = torch.device(device).type == "cpu"
    with _on_this_thread():
        return Backbone(
            {name: each.to(device, torch.float32) for name, each in weights.items()},
            Int8Linear if is_cpu and has_instructions("vnni") else Linear,
            Bfloat16Attention if is_cpu and has_instructions("bf16") else Attention,
        )


def _file_of(model: str) -> str | Path:
    """The hub is asked only for a file that is not in its cache."""
    if Path(model).is_dir():
        return Path(model, FILE)
    revision = REVISION if model == MODEL else None  # a copy has commits of its own
    cached = try_to_load_from_cache(model, FILE, revision=revision)
    return cached if isinstance(cached, str) else hf_hub_download(model, FILE, revision=revision)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def _on_this_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    _use_one_thread()
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _use_one_thread() -> None:
    """PyTorch keeps a count of helpers for each thread that calls it."""
    if torch.get_num_threads() != 1:
        torch.set_num_threads(1)
