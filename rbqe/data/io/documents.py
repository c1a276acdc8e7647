"""The JSON, YAML and text files in which other tools keep annotations and settings."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from rbqe.core.errors import InputError

MAX_JSON_BYTES = 1_500_000_000
"""LVIS, the largest COCO file in common use, has 1.1 GB."""
MAX_TEXT_BYTES = 100_000_000
MAX_YAML_BYTES = 1_000_000
_BYTES_SNIFFED = 65_536
_COCO_KEY = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[\s*[{\]]')
_YOLO_KEY = re.compile(rb"^[ \"']*(train|val|valid|validation|test)[\"']?\s*:", re.MULTILINE | re.IGNORECASE)

Document = TypeVar("Document")


def read_json(path: Path, schema: type[Document], kind: str) -> Document:
    """A file's content, checked against `schema`. `kind` names the format in an error."""
    try:
        return _checked(json.loads(_content(path, MAX_JSON_BYTES)), schema, path, kind)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON: {error}. Correct it, or export it again if it is cut short."
        ) from error


def read_config(path: Path) -> dict[str, Any]:
    return read_json(path, dict, "a JSON object")


def read_yaml(path: Path, schema: type[Document], kind: str) -> Document:
    """As `read_json`. Every value is text at first, so that a class named `no` or `1.10` keeps its name."""
    import yaml

    try:
        return _checked(yaml.load(_content(path, MAX_YAML_BYTES), yaml.BaseLoader), schema, path, kind)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        cause = problem or str(error).partition("\n")[0]
        raise InputError(f"{place} is not valid YAML: {cause}. Correct it, and indent with spaces.") from error


def read_lines(path: Path) -> list[str]:
    try:
        return _content(path, MAX_TEXT_BYTES).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again with that encoding.") from error


def is_coco_file(path: Path) -> bool:
    """Whether a file starts as COCO annotations do. A results file is a list, and does not."""
    start = first_bytes(path) if path.suffix.lower() == ".json" else b""
    return bool(_COCO_KEY.search(start)) and b'"shapes"' not in start and not start.startswith(b"[")


def is_yolo_description(path: Path) -> bool:
    """Whether a file is a YOLO `data.yaml`, under any name, and not the settings of a model or of a training run."""
    start = first_bytes(path) if path.suffix.lower() in (".yaml", ".yml") else b""
    described = bool(_YOLO_KEY.search(start)) or (bool(start) and path.stem in ("data", "dataset"))
    return described and not re.search(rb"^model\s*:", start, re.MULTILINE)


def first_bytes(path: Path) -> bytes:
    """The start of a text file from its first visible character, enough to tell its format. Empty if unreadable."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(_BYTES_SNIFFED).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return b""


def _content(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is above the limit of {limit // 10**6:,} MB for its format. Split it into parts.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


# Built on first use, since every command that reads masks imports every format.
_validator: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _checked(content: Any, schema: type[Document], path: Path, kind: str) -> Document:
    try:
        return _validator(schema).validate_python(content)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        # A step such as `list[str]` names one alternative of a type, not a place in the file.
        place = "".join(step for step in steps if re.fullmatch(r"\[\d+\]|\.(?!str$|int$)\w+", step)).lstrip(".")
        raise InputError(
            f"{path} is not {kind}. At {place or 'its top'}: {first['msg']}. Correct it, or export it again."
        ) from error
