"""Whether a new job would be accepted now, and if not, why."""

import secrets
import time
from contextlib import suppress
from functools import lru_cache

from segfuse_shared.admission import RefusedError
from segfuse_shared.blobs import INPUTS, BlobStoreError, ObjectBlobs
from segfuse_shared.store import Store


def ready_workers(store: Store) -> int:
    """Raises what a small job would meet. A key's own share and a lack of workers do not count."""
    stats = store.stats(store.disk_room())
    if store.blobs:
        _probe(store.blobs, stats["root"], not stats["stored"], int(time.monotonic()))
    for space, is_full in stats["full"].items():
        if is_full:
            raise RefusedError(f"{space}_full")
    return int(stats["workers"])


def disk_is_full(store: Store) -> bool:
    """That of the blob store. Where Redis is on it too, this is why Redis does not answer."""
    with suppress(BlobStoreError):
        room = store.disk_room()
        return room is not None and room <= 0
    return False


@lru_cache(maxsize=1)
def _probe(blobs: ObjectBlobs, root: str, is_empty: bool, second: int) -> None:
    """Anyone may ask, so a success stands for the rest of its second."""
    if is_empty:
        blobs.make_root(root)
    folder = f"{root}/probe-{secrets.token_hex(8)}"
    blobs.put(f"{folder}/{INPUTS}/0", b"probe")
    blobs.remove(folder)
