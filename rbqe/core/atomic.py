"""Files that are whole or absent, whenever the process dies."""

import os
import platform
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout

from rbqe.core.errors import InputError, OutputError, RbqeError

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_DRAFT = re.compile(r"\.(?:(\w{8})-(\d+)-)?[0-9a-f]{12}\.partial.*")
_FAILED_WRITE = re.compile(r"[^:]*\(os error \d+\)|PytorchStreamWriter failed|unexpected pos")
"""How safetensors and PyTorch report it, with errors of their own."""


def _draft_of(path: Path) -> Path:
    suffix = ".nii.gz" if path.name.endswith(".nii.gz") else path.suffix
    _remove_dead_drafts(path.parent.absolute())
    return path.with_name(f".{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:12]}.partial{suffix}")


@lru_cache(1024)
def _remove_dead_drafts(folder: Path) -> None:
    """Those of this machine's processes that were killed. A folder is looked through only at its first write."""
    for draft in folder.glob(f".{_HOST}-*.partial*") if os.name == "posix" else ():
        if found := _DRAFT.fullmatch(draft.name):
            with suppress(OSError):
                try:
                    os.kill(int(found[2]), 0)
                except ProcessLookupError:
                    _remove(draft)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _cannot_write(path, error.strerror or error) from error
    except Exception as error:
        if isinstance(error, RbqeError) or not (found := _FAILED_WRITE.search(str(error))):
            raise
        raise _cannot_write(path, found[0].strip()) from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path`, with the same suffix, that takes its place if the block succeeds."""
    draft = _draft_of(path)
    try:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty hidden sibling of `path` that takes its place if the block succeeds."""
    draft, former = _draft_of(path), _draft_of(path)
    try:
        with _writing(path):
            draft.mkdir(parents=True)
            yield draft
            if path.exists():
                path.rename(former)
            draft.rename(path)
        shutil.rmtree(former, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_folder(path: Path) -> None:
    """It loses its name first, so that nobody finds a part of it."""
    shutil.rmtree(path.rename(_draft_of(path)), ignore_errors=True)


def remove_drafts(folder: Path) -> None:
    """Remove what a killed process left half written. Only the folder's sole writer may do this."""
    for draft in [path for path in folder.rglob(".*.partial*") if _DRAFT.fullmatch(path.name)]:
        _remove(draft)


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft)
    else:
        draft.unlink(missing_ok=True)


@contextmanager
def sole_writer(path: Path, refusal: str) -> Iterator[None]:
    """Hold `path` for this command alone. If another holds it, raise `refusal` at once. A killed holder frees it."""
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(refusal) from None
    except OSError as error:
        raise _cannot_write(path, error.strerror or error) from error
    try:
        yield
    finally:
        # Removed while it is held: filelock tries again where the file that it locked has gone.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def _cannot_write(path: Path, reason: object) -> OutputError:
    return OutputError(f"Cannot write {path}: {reason}. Check the folder, its permissions and the free space.")
