"""The one cache: files that carry their checksum, under keys that hold all that determines them."""

import json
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

_CHECKSUM_BYTES = 4
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Cache:
    """A folder of results that can be made again. An entry that is absent, unreadable or damaged reads as None."""

    folder: Path

    def get(self, name: str) -> bytes | None:
        try:
            stored = (self.folder / name).read_bytes()
        except OSError:
            return None
        content = stored[:-_CHECKSUM_BYTES]
        if content and stored[-_CHECKSUM_BYTES:] == _checksum(content):
            return content
        log.warning("The cache file %s is damaged, so its content is computed again.", self.folder / name)
        return None

    def put(self, name: str, content: bytes) -> None:
        write_bytes(self.folder / name, content + _checksum(content))

    def get_json(self, name: str) -> Any:
        content = self.get(name)
        return None if content is None else json.loads(content)

    def put_json(self, name: str, value: Any) -> None:
        self.put(name, json.dumps(value).encode())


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
