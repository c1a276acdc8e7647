"""A file of finished work, from which a killed run resumes."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rbqe.core.errors import OutputError
from rbqe.core.hashing import json_sha256, short_hash


class Journal:
    """One checksummed line for each image. A later line replaces an earlier one, and a damaged one is passed over.

    Only what earlier runs wrote can be read, and only its place in the file is held in memory.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[str, int] = {}
        self.times: dict[str, float | None] = {}
        """The `time_s` of each entry."""
        for offset, entry in self._scan():
            self._offsets[entry["image"]], self.times[entry["image"]] = offset, entry.get("time_s")

    def __len__(self) -> int:
        return len(self._offsets)

    def get(self, image: str) -> dict[str, Any]:
        """The entry, which is empty where there is none."""
        if image not in self._offsets:
            return {}
        with self._path.open("rb") as file:
            file.seek(self._offsets[image])
            return dict(json.loads(file.readline())["entry"])

    def put(self, image: str, **fields: Any) -> None:
        entry = {"image": image} | fields
        try:
            with self._path.open("ab") as file:
                # The line starts with its break, so one that an earlier run left half written cannot spoil it.
                file.write(b"\n" + json.dumps({"check": _checksum(entry), "entry": entry}).encode())
        except OSError as error:
            raise OutputError(f"Cannot write {self._path}: {error.strerror}. Free some space and run again.") from error

    def _scan(self) -> Iterator[tuple[int, dict[str, Any]]]:
        offset = 0
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError):
                    stored = json.loads(line)
                    if stored["check"] == _checksum(stored["entry"]):
                        yield offset, stored["entry"]
                offset += len(line)


def _checksum(entry: dict[str, Any]) -> str:
    return short_hash(json_sha256(entry))
