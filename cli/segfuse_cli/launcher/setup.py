"""What each role needs before it starts: its settings, and for the API a socket."""

import ipaddress
import os
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from pydantic import ValidationError

if TYPE_CHECKING:
    from segfuse_shared.settings import Settings

FAILED, WRONG_USAGE = 1, 2


def give_up(message: str, status: int = FAILED) -> NoReturn:
    print(f"segfuse: {message}", file=sys.stderr)
    sys.exit(status)


def load_settings() -> "Settings":
    """Read the environment, and set up logging."""
    # The service runs a process per core. NumPy reads these once, when it is first imported.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    from segfuse_shared.logs import configure_logging
    from segfuse_shared.settings import Settings

    try:
        settings = Settings()
    except ValidationError as error:
        faults = (f"SEGFUSE_{str(f['loc'][0]).upper()}: {f['msg']}" for f in error.errors())
        give_up("; ".join(faults), WRONG_USAGE)
    if "SEGFUSE_API_KEY" in os.environ and not settings.api_keys:
        give_up("SEGFUSE_API_KEY protects nothing: the setting is SEGFUSE_API_KEYS", WRONG_USAGE)
    configure_logging(settings)
    return settings


def check_stores(settings: "Settings") -> None:
    """Refuse what would never work. A store that is merely away may come back, so that passes."""
    from redis import RedisError

    from segfuse_shared.connection import connect, forbidden_commands

    if settings.blob_url and not settings.blob_url.bucket:
        make_folder(Path(settings.blob_url.path), "correct SEGFUSE_BLOB_URL")
    try:
        with connect(settings) as redis:
            forbidden = forbidden_commands(redis)
    except TypeError as error:
        give_up(f"SEGFUSE_REDIS_URL has an unknown item in its query ({error})", WRONG_USAGE)
    except RedisError:
        return
    if forbidden:
        give_up(
            f"the user in SEGFUSE_REDIS_URL lacks the permission for {', '.join(forbidden)}: allow "
            "those commands, the keys ~segfuse* and ~_kombu*, and the channels &segfuse:*"
        )


def check_models(settings: "Settings") -> None:
    """Refuse a mistyped name. What befalls the files is for the API to log, and to outlast."""
    from segfuse.methods import SHIPPED_MODELS

    folder = settings.model_dir
    if folder and not folder.is_dir():
        give_up(f"{folder} is no folder: correct --model-dir or SEGFUSE_MODEL_DIR", WRONG_USAGE)
    files = sorted(folder.glob("*.npz")) if folder else []
    names = [*SHIPPED_MODELS, *(file.stem for file in files)]
    if settings.default_model not in names:
        give_up(
            f"unknown default model {settings.default_model!r}: give one of {', '.join(names)}, "
            "or name its folder with --model-dir",
            WRONG_USAGE,
        )


def make_folder(folder: Path, cure: str) -> None:
    """A new one is for this user alone, since it will hold people's images."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        give_up(f"cannot write to {folder} ({error.strerror}): {cure}")


def listen(host: str, port: int, settings: "Settings") -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except socket.gaierror as error:
        give_up(f"cannot find the host {host!r} ({error.strerror}): check --host", WRONG_USAGE)
    private = ipaddress.ip_address(address[0]).is_loopback
    if not (private or settings.api_keys or settings.allow_anonymous):
        give_up(
            f"other machines could reach {host}, and no keys are set: set SEGFUSE_API_KEYS, "
            "or SEGFUSE_ALLOW_ANONYMOUS=true to let anyone in",
            WRONG_USAGE,
        )
    try:
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        give_up(f"cannot listen on {host} port {port} ({reason}): choose another with --port")


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    prefix = os.environ.get("SCRIPT_NAME", "").rstrip("/")
    return f"http://[{host}]:{port}{prefix}" if ":" in host else f"http://{host}:{port}{prefix}"
