"""`segfuse serve`: Redis, workers and the API on this machine."""

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from segfuse_cli.commands.roles import Count, Port
from segfuse_cli.launcher.setup import check_models, listen, load_settings


def serve(
    *,
    host: str = "127.0.0.1",
    port: Port = 8000,
    workers: Count | None = None,
    data_dir: Path = Path("~/.local/share/segfuse"),
    model_dir: Path | None = None,
    default_model: Annotated[str | None, Parameter(metavar="NAME")] = None,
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
    model_dir
        A folder of files from segfuse train, to offer by name. The same as SEGFUSE_MODEL_DIR.
    default_model
        The model of a job that names none. The same as SEGFUSE_DEFAULT_MODEL.
    """
    flags = {"SEGFUSE_MODEL_DIR": model_dir, "SEGFUSE_DEFAULT_MODEL": default_model}
    os.environ.update({name: str(value) for name, value in flags.items() if value})  # for the API
    settings = load_settings()
    check_models(settings)
    from segfuse_cli.launcher.service import run_service

    with listen(host, port, settings) as listener:
        run_service(settings, listener, workers, data_dir.expanduser().resolve())
