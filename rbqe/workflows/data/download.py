"""`rbqe data download`: the only command that writes under the data folder."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rbqe.core.console import log
from rbqe.core.errors import InputError, RbqeError
from rbqe.core.hashing import file_sha256
from rbqe.core.shell import shell_command
from rbqe.data.datasets.known import CLINIC, KNOWN, KVASIR, KnownDataset, known_dataset
from rbqe.data.datasets.layouts import find_dataset, open_dataset
from rbqe.data.io.download import DownloadError, download

KVASIR_URL = "https://datasets.simula.no/downloads/kvasir-seg.zip"
KVASIR_SHA256 = "03b30e21d584e04facf49397a2576738fd626815771afbbf788f74a7153478f7"
PRANET_PAGE = "https://github.com/DengPingFan/PraNet"


def download_datasets(
    names: Sequence[str], data_dir: Path, url: str | None = None, archives: Sequence[Path] = ()
) -> Iterator[str]:
    """Unpack `archives`, or else download what can be downloaded, and yield a paragraph about each data set.

    One failure does not stop the others. All are raised together at the end.
    """
    if unknown := [name for name in names if not known_dataset(name)]:
        raise InputError(f"There is no data set {unknown[0]}. Choose from: {', '.join(one.name for one in KNOWN)}.")
    wanted = list(dict.fromkeys(filter(None, map(known_dataset, names)))) or list(KNOWN)
    failures: list[str] = []
    added: list[KnownDataset] = []
    for archive in archives:
        with _noting(failures):
            added += _unpack(archive, wanted, data_dir)
    missing = []
    for known in wanted:
        state = "failed, as explained below"
        with _noting(failures):
            if known is KVASIR and not archives and not find_dataset(data_dir, known.name):
                added += _download_kvasir(url or KVASIR_URL, data_dir)
            if dataset := find_dataset(data_dir, known.name):
                arrival = "added" if known in added else "already here"
                state = f"{arrival}, with {len(dataset.samples)} of {known.frames} frames"
            else:
                state = "missing"
                missing.append(known)
        yield _paragraph(known, state, data_dir)
    if any(known is not KVASIR for known in missing):
        yield _about_the_test_sets(data_dir)
    if failures:
        raise RbqeError("\n".join(failures))


@contextmanager
def _noting(failures: list[str]) -> Iterator[None]:
    try:
        yield
    except (RbqeError, OSError) as error:
        failures.append(str(error))


def _paragraph(known: KnownDataset, state: str, data_dir: Path) -> str:
    return (
        f"{known.name}: {state}\n  page:   {known.page}\n  terms:  {known.terms}; cite {known.credit}\n"
        f"  layout: {data_dir / known.name}/ with {known.layout}"
    )


def _about_the_test_sets(data_dir: Path) -> str:
    return (
        "\nThe test sets cannot be downloaded automatically. Most researchers take all four from TestDataset.zip,\n"
        f"which the README of {PRANET_PAGE} links to. Save it with a browser, and run:\n"
        f"  {_archive_command('TestDataset.zip', data_dir)}\n"
        f"That archive is the usual source of CVC-300, since the one behind CVC-300's own page holds other frames.\n"
        f"It has only 62 of the {CLINIC.frames} frames of {CLINIC.name}. The paper uses all, from that set's own page."
    )


def _archive_command(name: str, data_dir: Path) -> str:
    return shell_command("rbqe", "data", "download", "--archive", name, "--data-dir", data_dir)


def _download_kvasir(url: str, data_dir: Path) -> list[KnownDataset]:
    if Path(url).expanduser().is_file():
        return _unpack(Path(url).expanduser(), [KVASIR], data_dir)
    log.info("Downloading %s (46 MB; %s).", url, KVASIR.terms)
    with _scratch(data_dir) as scratch:
        try:
            archive = download(url, f"sha256:{KVASIR_SHA256}", scratch / "kvasir-seg.zip")
        except DownloadError as error:
            raise RbqeError(
                f"{error}\nYou can save the archive from {KVASIR.page} with a browser, and run:\n"
                f"  {_archive_command('kvasir-seg.zip', data_dir)}"
            ) from error
        return _unpack(archive, [KVASIR], data_dir)


def _unpack(archive: Path, wanted: Sequence[KnownDataset], data_dir: Path) -> list[KnownDataset]:
    """Move each wanted data set of a zip file into `data_dir`, unless it is there already. Returns those moved."""
    if not archive.is_file():
        raise InputError(f"There is no file {archive}. Give --archive the zip file that you saved.")
    with _scratch(data_dir) as scratch:
        try:
            with zipfile.ZipFile(archive) as packed:
                # An archive with no folder at its top is known by its own name.
                packed.extractall(scratch / archive.stem)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{archive} cannot be unpacked ({error}). Save it again, or unpack it by hand.") from error
        found = {known: folder for known, folder in _datasets_in(scratch).items() if known in wanted}
        if not found:
            raise InputError(f"{archive} holds none of these data sets: {', '.join(known.name for known in wanted)}.")
        if KVASIR in found and file_sha256(archive) != KVASIR_SHA256:
            raise InputError(
                f"{archive} is not the official archive of {KVASIR.name}, whose SHA-256 is {KVASIR_SHA256}. "
                f"If you trust it, unpack it by hand as {data_dir / KVASIR.name}."
            )
        new = [known for known in found if not find_dataset(data_dir, known.name)]
        for known in new:
            found[known].rename(data_dir / known.name)
        return new


def _datasets_in(top: Path) -> dict[KnownDataset, Path]:
    """The innermost folder of each public data set that holds frames with masks."""
    found = {}
    for folder in sorted(top.rglob("*/"), key=lambda path: len(path.parts)):
        if (known := known_dataset(folder.name)) and folder.is_dir() and "__MACOSX" not in folder.parts:
            with suppress(InputError):
                open_dataset(folder)
                found[known] = folder
    return found


@contextmanager
def _scratch(data_dir: Path) -> Iterator[Path]:
    """It lies inside `data_dir`, so that a finished folder can be renamed into its place."""
    data_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=data_dir) as scratch:
        yield Path(scratch)
