"""The result of a scene. It stays on the server, and its files go straight to disk."""

import os
from typing import TYPE_CHECKING

from segfuse import InputError
from segfuse.core import Geometry
from segfuse.io import split_suffix
from segfuse_client.calls import Handle, call
from segfuse_client.modes import Async, Mode
from segfuse_client.uploads import form_fields

if TYPE_CHECKING:
    from segfuse_client.job import Job


class RemoteScene(Handle[Mode]):
    """What `Client.segment` returns at `working_size="full"`. It lasts as long as its job.

    Attributes
    ----------
    job : Job
        The job that made it.
    shape : (H, W)
    region_count : int
    geometry : Geometry or None
        Where a GeoTIFF lies.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> client = Client("http://127.0.0.1:8000")
    >>> scene = client.segment("examples/coffee.jpg", working_size="full", regions=12)
    >>> scene.shape, scene.region_count
    ((321, 481), 12)
    >>> scene.save("out/coarse.tif", regions=4)
    """

    def __init__(self, job: "Job[RemoteScene[Mode], Mode]") -> None:
        super().__init__(job._connection)
        summary, self.job = job.state.result or {}, job
        self.shape: tuple[int, int] = summary["height"], summary["width"]
        self.region_count: int = summary["region_count"]
        self.geometry = Geometry.from_json(summary["geometry"]) if "geometry" in summary else None

    def __repr__(self) -> str:
        return f"RemoteScene(shape={self.shape}, region_count={self.region_count})"

    @call
    async def save(
        self,
        path: str | os.PathLike[str],
        *,
        output: str | None = None,
        regions: int | None = None,
        level: float | None = None,
        min_area: int | None = None,
        simplify: float | None = None,
    ) -> None:
        """Write one output, as `segfuse.save` does. It waits for as long as a worker draws it.

        Parameters
        ----------
        path : path-like
            The file. Unless `output` is given, its suffix says what to write, and `.png` is the
            overview.
        output : str, optional
            The name of one of the job's files, such as "regions.gpkg".
        regions, level, min_area, simplify : optional
            As for `segfuse.save`.

        Raises
        ------
        InputError
            If the job has no such file, or an option is wrong.
        NotFoundError
            If the server no longer has the job.
        """
        files = [name for name in self.job.state.links if "." in name]
        by_suffix = {split_suffix(name)[1]: name for name in files if name != "preview.png"}
        name = output or by_suffix.get(split_suffix(path)[1].replace(".tiff", ".tif"))
        if name not in files:
            raise InputError(f"{path}: end the name like, or give as output, {', '.join(files)}")
        cut = {"regions": regions, "level": level, "min_area": min_area, "simplify": simplify}
        await self._connection.save(self.job._path(f"/{name}"), path, form_fields(cut))


AsyncScene = RemoteScene[Async]
