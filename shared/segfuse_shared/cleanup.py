"""Making removed jobs vanish: from the blob store, and from Redis's files.

Every API and worker takes part, on threads of its own, so that a slow store delays no lease.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import structlog
from redis import RedisError, ResponseError

from segfuse_shared.blobs import BlobStoreError
from segfuse_shared.store import Store

PAUSE_SECONDS = 1
TRASH_BATCH = 64
TRASH_SECONDS = 5  # after which a folder that was taken, but not removed, is taken again
REMOVERS = 8
ORPHAN_BATCH = 500

log = structlog.get_logger()


def start(store: Store) -> None:
    for chore in (empty_trash, _trash_orphans_when_due, _erase_when_due):
        threading.Thread(target=_repeat, args=(chore, store), daemon=True).start()


def empty_trash(store: Store) -> None:
    """Remove the folders that the scripts have given up."""
    if (blobs := store.blobs) is None:
        return

    def removed(folder: bytes) -> str | None:
        with suppress(BlobStoreError):  # it comes again, and holds up no other
            blobs.remove(folder.decode())
            return folder.decode()
        return None

    taken_until, folders = "0", list[str]()
    with ThreadPoolExecutor(REMOVERS) as removers:
        while True:
            until, taken = store.run(
                "take_trash",
                removed=folders,
                taken_until=taken_until,
                limit=TRASH_BATCH,
                seconds=TRASH_SECONDS,
            )
            taken_until, folders = until.decode(), [*filter(None, removers.map(removed, taken))]
            if not folders:
                return


def trash_orphans(store: Store) -> None:
    """Find what Redis has no note of: written by a process that then died, or before a failover.

    Only this service's own folder is searched, so several may share a blob store.
    """
    if store.blobs:
        folders = store.blobs.folders(store.stats()["root"])
        while batch := list(islice(folders, ORPHAN_BATCH)):
            store.run("trash_orphans", folders=batch)


def erase(store: Store) -> None:
    """Have Redis write its append-only file anew, which leaves out all that has been removed."""
    removals, before = store.run("erased"), store.redis.info()
    if removals is None or not before.get("aof_enabled") or _is_rewriting(before):
        return
    store.redis.bgrewriteaof()
    while _is_rewriting(state := store.redis.info()):
        time.sleep(0.1)
    if state["run_id"] == before["run_id"] and state["aof_last_bgrewrite_status"] == "ok":
        store.run("erased", removals=removals)


def _is_rewriting(state: dict[str, object]) -> bool:
    return bool(state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"])


def _trash_orphans_when_due(store: Store) -> None:
    if store.blobs and store.run(
        "start_chore", name="orphans", seconds=store.settings.orphan_interval
    ):
        trash_orphans(store)


def _erase_when_due(store: Store) -> None:
    if store.run("start_chore", name="erase", seconds=store.settings.erase_interval):
        try:
            erase(store)
        except ResponseError as error:
            log.warning("removed jobs stay in Redis's append-only file", error=str(error))


def _repeat(chore: Callable[[Store], None], store: Store) -> None:
    """Never raises, since nothing would start this thread again."""
    while True:
        try:
            chore(store)
        except (RedisError, BlobStoreError):
            pass  # the sweeper and the blob store tell of it
        except Exception:
            log.exception("cleaning up failed")
        time.sleep(PAUSE_SECONDS)
