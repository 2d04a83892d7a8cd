"""Where the steps' results are kept: as named blobs, so that memory holds only those in use."""

import io
import shutil
import weakref
from os import PathLike
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segfuse.core.arrays import narrowed
from segfuse.core.runs import Runs
from segfuse.io.files import write_atomically
from segfuse.methods.tiling.blocks import Block


class Blobs(Protocol):
    """What a `dict` can do. A blob is there whole, or not at all."""

    def __contains__(self, name: str, /) -> bool: ...

    def __getitem__(self, name: str, /) -> bytes: ...

    def __setitem__(self, name: str, content: bytes, /) -> None: ...

    def __delitem__(self, name: str, /) -> None: ...


class Folder:
    """Blobs as files. Without a path, in a temporary folder that lasts as long as this does."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        if path is None:
            path = mkdtemp(prefix="segfuse-")
            weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        self._path = Path(path).absolute()

    def __contains__(self, name: str) -> bool:
        return (self._path / name).exists()

    def __getitem__(self, name: str) -> bytes:
        return (self._path / name).read_bytes()

    def __setitem__(self, name: str, content: bytes) -> None:
        write_atomically(self._path / name, content)

    def __delitem__(self, name: str) -> None:
        (self._path / name).unlink()


class Store:
    """One plan's arrays: a tile's `pieces`, a block's `merges`, and either's `part`."""

    def __init__(self, blobs: Blobs, key: str) -> None:
        self._blobs, self.key = blobs, key

    def has(self, block: Block, kind: str) -> bool:
        return self._name(block, kind) in self._blobs

    def put(self, block: Block, kind: str, *arrays: ArrayLike) -> None:
        np.savez(content := io.BytesIO(), *arrays)
        self._blobs[self._name(block, kind)] = content.getvalue()

    def get(self, block: Block, kind: str) -> list[NDArray[Any]]:
        with np.load(io.BytesIO(self._blobs[self._name(block, kind)])) as arrays:
            return list(arrays.values())

    def drop(self, block: Block, kind: str) -> None:
        del self._blobs[self._name(block, kind)]

    def put_pieces(self, tile: Block, pieces: Runs) -> None:
        self.put(tile, "pieces", narrowed(pieces.lengths), narrowed(pieces.labels))

    def pieces(self, tile: Block) -> Runs:
        return Runs.from_lengths((len(tile.rows), len(tile.columns)), *self.get(tile, "pieces"))

    def _name(self, block: Block, kind: str) -> str:
        return f"{self.key}/{block.name}.{kind}.npz"
