"""The tiles of a scene, and the quadtree of blocks in which they are joined."""

from collections.abc import Iterator
from typing import NamedTuple


class Block(NamedTuple):
    """A square of a scene, cut off at the scene's edges. At level 0 it is a tile."""

    level: int
    rows: range
    columns: range

    @property
    def name(self) -> str:
        return f"{self.level}-{self.rows.start}-{self.columns.start}"

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.rows.start, self.rows.stop), slice(self.columns.start, self.columns.stop)


class Grid(NamedTuple):
    height: int
    width: int
    tile_size: int

    @property
    def root(self) -> Block:
        """The block that is the whole scene. It is never a tile."""
        level = 1
        while self.tile_size << level < max(self.height, self.width):
            level += 1
        return Block(level, range(self.height), range(self.width))

    def parts(self, block: Block) -> list[Block]:
        """The blocks of the next lower level that make up this one."""
        return self._within(block.level - 1, block.rows, block.columns) if block.level else []

    def tiles_at(self, rows: range, columns: range) -> list[Block]:
        """Those that a window touches, in reading order."""
        return self._within(0, rows, columns)

    def walk(self, block: Block) -> Iterator[Block]:
        """A block and all within it, each after its parts. Pieces are numbered in this order."""
        for part in self.parts(block):
            yield from self.walk(part)
        yield block

    def _within(self, level: int, rows: range, columns: range) -> list[Block]:
        side = self.tile_size << level
        return [
            Block(level, range(self.height)[y : y + side], range(self.width)[x : x + side])
            for y in range(rows.start // side * side, rows.stop, side)
            for x in range(columns.start // side * side, columns.stop, side)
        ]
