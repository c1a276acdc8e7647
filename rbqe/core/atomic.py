"""Files that are whole or absent, whenever the process dies."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rbqe.core.errors import InputError, OutputError


def _draft_of(path: Path) -> Path:
    suffix = ".nii.gz" if path.name.endswith(".nii.gz") else path.suffix
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial{suffix}")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path`, with the same suffix, that takes its place if the block succeeds."""
    draft = _draft_of(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from error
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
        draft.mkdir(parents=True)
        yield draft
        if path.exists():
            path.rename(former)
        draft.rename(path)
        shutil.rmtree(former, ignore_errors=True)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_folder(path: Path) -> None:
    """It loses its name first, so that nobody finds a part of it."""
    shutil.rmtree(path.rename(_draft_of(path)), ignore_errors=True)


def remove_drafts(folder: Path) -> None:
    """Remove what a killed process left half written. Only the folder's sole writer may do this."""
    for draft in list(folder.rglob(".????????????.partial*")):
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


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
        raise _cannot_write(path, error) from error
    try:
        yield
    finally:
        # Removed while it is held: filelock tries again where the file that it locked has gone.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def _cannot_write(path: Path, error: OSError) -> OutputError:
    reason = error.strerror or error
    return OutputError(f"Cannot write {path}: {reason}. Check the folder, its permissions and the free space.")
