"""The one cache: files that carry their checksum, under keys that hold all that determines them."""

import json
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from rbqe.core.atomic import write_bytes
from rbqe.core.console import log
from rbqe.core.hashing import file_sha256, json_sha256
from rbqe.core.machine import cache_home

MAX_MODEL_BYTES = 2 * 1024**3
_CHECKSUM_BYTES = 4
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Cache:
    """A folder of results that can be made again. An entry that is absent, unreadable or damaged reads as None."""

    folder: Path
    max_bytes: int | None = None
    """Beyond this, the entries that were used least recently are dropped."""

    def get(self, name: str) -> bytes | None:
        try:
            stored = (self.folder / name).read_bytes()
        except OSError:
            return None
        content = stored[:-_CHECKSUM_BYTES]
        if content and stored[-_CHECKSUM_BYTES:] == _checksum(content):
            if self.max_bytes:
                with suppress(OSError):
                    os.utime(self.folder / name)
            return content
        log.warning("The cache file %s is damaged, so its content is computed again.", self.folder / name)
        return None

    def put(self, name: str, content: bytes) -> None:
        write_bytes(self.folder / name, content + _checksum(content))
        if self.max_bytes:
            _drop_least_used(self.folder / name, self.max_bytes)

    def get_json(self, name: str) -> Any:
        content = self.get(name)
        return None if content is None else json.loads(content)

    def put_json(self, name: str, value: Any) -> None:
        self.put(name, json.dumps(value).encode())


def model_cache() -> Cache:
    """Models in the form that runs fastest on this machine."""
    return Cache(cache_home() / "converted", MAX_MODEL_BYTES)


def cache_key(*inputs: object, code: Iterable[str], libraries: Iterable[str] = ()) -> str:
    """A key that changes with the inputs, with the code that computes the result, and with the libraries' versions.

    `code` names folders or files of this package, such as `signals`. So a fixed bug never keeps its cached answers.
    """
    return json_sha256(inputs, [_source_sha256(part) for part in code], [_version(name) for name in libraries])[:32]


@cache
def _source_sha256(part: str) -> str:
    path = _PACKAGE / part
    return json_sha256(*map(file_sha256, sorted(path.rglob("*.py")) if path.is_dir() else [path]))


@cache
def _version(library: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    return None


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _drop_least_used(newest: Path, max_bytes: int) -> None:
    # Another process may be doing the same.
    with suppress(OSError):
        total = 0
        for path in sorted(newest.parent.glob("[!.]*"), key=os.path.getmtime, reverse=True):
            total += path.stat().st_size
            if total > max_bytes and path != newest:
                path.unlink()
