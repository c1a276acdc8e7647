"""JSON files that users keep, each with a format version."""

import json
from os import PathLike
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from rbqe.core.atomic import write_text
from rbqe.core.errors import InputError

_IN_WORDS = {"extra_forbidden": "there is no such key", "missing": "this key is missing"}


class StoredRecord(BaseModel):
    """A subclass raises the default of `format_version` when its format changes, and migrates in a validator."""

    format_version: int = 1

    def save(self, path: str | PathLike[str]) -> None:
        write_text(Path(path), self.model_dump_json(indent=2) + "\n")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            fields = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from error
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{path} has no format_version, so rbqe did not write it.")
        if version > cls.model_fields["format_version"].default:
            raise InputError(f"{path} has format version {version}, which a newer rbqe wrote. Upgrade rbqe.")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(f"{path} cannot be used: {describe_invalid(error)}.") from error


def describe_invalid(error: ValidationError) -> str:
    """Pydantic's findings on one line."""
    causes = (
        (".".join(map(str, fault["loc"])), _IN_WORDS.get(fault["type"], fault["msg"])) for fault in error.errors()
    )
    return "; ".join(f"{key}: {cause.removeprefix('Value error, ')}".lstrip(": ") for key, cause in causes)
