"""A place in a bucket or in the file system, as a URL names it."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self


@dataclass(frozen=True)
class Location:
    bucket: str
    """Empty for the file system."""

    path: str
    """Absolute in the file system. In a bucket it has no leading slash, and may be empty."""

    @classmethod
    def parse(cls, url: str) -> Self:
        """All after the scheme is taken literally, as the AWS command line takes it."""
        scheme, _, rest = url.partition("://") if not url.startswith("/") else ("file", "", url)
        bucket, _, path = rest.removesuffix("/").partition("/")
        steps = path.split("/") if path else []
        if (scheme, bool(bucket)) not in (("s3", True), ("file", False)) or not rest:
            raise ValueError("give s3://BUCKET/PATH or file:///ABSOLUTE/PATH")
        if not re.fullmatch(r"[\w.-]*", bucket, re.ASCII):
            raise ValueError(
                "a bucket's name has only letters, digits, dots, dashes and underscores"
            )
        if {"", ".", ".."} & set(steps) or re.search(r"[\x00-\x1f\x7f]", path):
            raise ValueError("give the path without '.', '..', '//' or control characters")
        return cls(bucket, path if bucket else f"/{path}")

    def holds(self, other: "Location") -> bool:
        return self.bucket == other.bucket and PurePosixPath(other.path).is_relative_to(self.path)
