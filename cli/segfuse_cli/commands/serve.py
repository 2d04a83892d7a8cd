"""`segfuse serve`: Redis, workers and the API on this machine."""

from pathlib import Path

from segfuse_cli.commands.roles import Count, Port
from segfuse_cli.launcher.setup import listen, load_settings


def serve(
    *,
    host: str = "127.0.0.1",
    port: Port = 8000,
    workers: Count | None = None,
    data_dir: Path = Path("~/.local/share/segfuse"),
) -> None:
    """Run the whole service on this machine: Redis, workers and the API. Ctrl-C stops it.

    Parameters
    ----------
    host
        Address to listen on. Beyond loopback, set SEGFUSE_API_KEYS.
    port
        Port to listen on; 0 takes a free one.
    workers
        Jobs to run at once from each queue. By default one per core, and for deep one per four.
    data_dir
        Where jobs and their files are kept, unless SEGFUSE_REDIS_URL or SEGFUSE_BLOB_URL says.
    """
    settings = load_settings()
    from segfuse_cli.launcher.service import run_service

    with listen(host, port, settings) as listener:
        run_service(settings, listener, workers, data_dir.expanduser().resolve())
