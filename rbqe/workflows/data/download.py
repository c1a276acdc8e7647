"""`rbqe data download`: the only command that writes under the data folder."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pooch

from rbqe.core.console import log
from rbqe.core.errors import InputError, RbqeError
from rbqe.data.datasets.known import KNOWN, KVASIR, KnownDataset, known_dataset
from rbqe.data.datasets.layouts import find_dataset

KVASIR_URL = "https://datasets.simula.no/downloads/kvasir-seg.zip"
KVASIR_SHA256 = "03b30e21d584e04facf49397a2576738fd626815771afbbf788f74a7153478f7"


def download_datasets(names: Sequence[str], data_dir: Path, url: str | None = None) -> Iterator[str]:
    """A paragraph for each data set."""
    if unknown := [name for name in names if not known_dataset(name)]:
        raise InputError(f"There is no data set {unknown[0]}. Choose from: {', '.join(one.name for one in KNOWN)}.")
    for known in filter(None, map(known_dataset, names)) if names else KNOWN:
        if dataset := find_dataset(data_dir, known.name):
            state = f"already here, with {len(dataset.samples)} of {known.frames} frames"
        elif known is KVASIR:
            _fetch_kvasir(url or KVASIR_URL, data_dir)
            state = f"downloaded to {data_dir / known.name}"
        else:
            state = "get it from its page yourself"
        yield _paragraph(known, state, data_dir)


def _paragraph(known: KnownDataset, state: str, data_dir: Path) -> str:
    return (
        f"{known.name}: {state}\n  page:   {known.page}\n  terms:  {known.terms}; cite {known.credit}\n"
        f"  layout: {data_dir / known.name}/ with {known.layout}"
    )


def _fetch_kvasir(url: str, data_dir: Path) -> None:
    log.info("Downloading %s (46 MB; %s).", url, KVASIR.terms)
    pooch.get_logger().setLevel("WARNING")
    data_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=data_dir) as scratch:
        unpack = pooch.Unzip(extract_dir="unpacked")
        try:
            pooch.retrieve(url, KVASIR_SHA256, "archive.zip", scratch, unpack, progressbar=sys.stderr.isatty())
        except (OSError, ValueError) as error:
            raise RbqeError(
                f"{KVASIR.name} could not be downloaded from {url}: {error}\n"
                f"Get it from {KVASIR.page} with a browser, and unpack it as {data_dir / KVASIR.name}."
            ) from error
        (Path(scratch) / "unpacked" / KVASIR.name).rename(data_dir / KVASIR.name)
