"""DINOv2-small (Oquab et al. 2023), run straight from its published safetensors file."""

import hashlib
import os
from collections.abc import Iterator, Sequence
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

MODEL = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE = "model.safetensors"
TOKEN_DIGEST = (
    "ed49ce51bbafb12d"  # tells it from its relatives, whose features our weights do not fit
)
WIDTH, HEADS, TRAINED_GRID = 384, 6, 37
MEAN, SPREAD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's
SHARE = 400  # tokens at most that one thread takes at a time
HAS_ONEDNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]

_loading = Lock()


def backbone(device: Device = "cpu") -> "Backbone":
    """The one that the settings name, loaded once in each process. Their device overrides ours."""
    with _loading:
        model = os.environ.get("SEGFUSE_DEEP_MODEL") or MODEL
        return _load(model, os.environ.get("SEGFUSE_DEEP_DEVICE") or device)


def require_cuda() -> None:
    """Raise a `ModelError` unless the backbone can run on a GPU here."""
    backbone("cuda")


class Backbone:
    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = weights

    def features(
        self, rgb: Bytes, grid: tuple[int, int], depths: Sequence[int], threads: Threads
    ) -> Floats:
        """`[depth, row, column, feature]`: a grid of patches over the image, after so many blocks.

        Threads take fixed shares of the tokens, so that no sum depends on how many there are.
        """
        with _on_this_thread():
            tokens, kept = self._embed(rgb, grid), []
            shares = tokens.chunk(-(-len(tokens) // SHARE) if tokens.is_cpu else 1)
            for block in range(max(depths)):
                projected = threads.share(partial(self._keys_and_values, block), shares)
                keys, values = torch.cat(projected, dim=3)
                shares = tuple(threads.share(partial(self._block, block, keys, values), shares))
                if block + 1 in depths:
                    kept.append(self._normalised("layernorm", torch.cat(shares)[1:]))
            return torch.stack(kept).view(-1, *grid, WIDTH).cpu().numpy()

    def _embed(self, rgb: Bytes, grid: tuple[int, int]) -> Tensor:
        weights, size = self._weights, (grid[1] * PATCH_SIDE, grid[0] * PATCH_SIDE)
        places = weights["embeddings.position_embeddings"][0]
        resized = cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC)
        image = (places.new_tensor(resized) - places.new_tensor(MEAN)) / places.new_tensor(SPREAD)
        patches = image.view(grid[0], PATCH_SIDE, grid[1], PATCH_SIDE, 3).permute(0, 2, 4, 1, 3)
        tokens = self._linear(
            "embeddings.patch_embeddings.projection", patches.flatten(2).flatten(0, 1)
        )
        trained = places[1:].T.reshape(1, WIDTH, TRAINED_GRID, TRAINED_GRID)
        tokens += functional.interpolate(trained, grid, mode="bicubic")[0].flatten(1).T
        return torch.cat([weights["embeddings.cls_token"][0] + places[:1], tokens])

    def _keys_and_values(self, block: int, tokens: Tensor) -> Tensor:
        _use_one_thread()
        normal = self._normalised(f"encoder.layer.{block}.norm1", tokens)
        return torch.stack([self._heads(block, role, normal) for role in ("key", "value")])

    def _block(self, block: int, keys: Tensor, values: Tensor, tokens: Tensor) -> Tensor:
        _use_one_thread()
        name = f"encoder.layer.{block}"
        queries = self._heads(block, "query", self._normalised(f"{name}.norm1", tokens))
        attention_output = functional.scaled_dot_product_attention(queries, keys, values)
        attention_output = self._linear(
            f"{name}.attention.output.dense", attention_output[0].transpose(0, 1).flatten(1)
        )
        tokens = tokens.addcmul(attention_output, self._weights[f"{name}.layer_scale1.lambda1"])
        hidden = self._linear(f"{name}.mlp.fc1", self._normalised(f"{name}.norm2", tokens))
        mlp_output = self._linear(f"{name}.mlp.fc2", functional.gelu(hidden))
        return tokens.addcmul(mlp_output, self._weights[f"{name}.layer_scale2.lambda1"])

    def _heads(self, block: int, role: str, tokens: Tensor) -> Tensor:
        projected = self._linear(f"encoder.layer.{block}.attention.attention.{role}", tokens)
        return projected.view(1, len(tokens), HEADS, -1).transpose(1, 2)

    def _linear(self, name: str, tokens: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        if tokens.is_cpu and HAS_ONEDNN:  # on AMD it has twice the speed of the default
            tokens = tokens.to_mkldnn()
        return functional.linear(tokens, weight.flatten(1), bias).to_dense()

    def _normalised(self, name: str, tokens: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(tokens, (WIDTH,), weight, bias, eps=1e-6)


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
    return Backbone({name: each.to(device, torch.float32) for name, each in weights.items()})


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
