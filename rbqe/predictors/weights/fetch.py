"""Finding and downloading pretrained weights. Weights that cannot be had are an error, never a random start.

This module imports no torch, so that a sweep can check all its weights in a moment, before any work.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.errors import RemoteEntryNotFoundError

from rbqe.core.console import log
from rbqe.core.errors import MissingWeightsError
from rbqe.core.machine import cache_home
from rbqe.core.shell import shell_command
from rbqe.data.io.download import PROBE_SECONDS, DownloadError, download, failure_cause, require_reachable

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
MEDSAM_FILE = "medsam_vit_b.pth"

_HUB_NAME = re.compile(r"\w[\w-]*/[\w.-]+")
_FILE_SUFFIXES = (".pt", ".pth", ".bin", ".safetensors")


@dataclass(frozen=True)
class PublishedFile:
    """A weights file that its authors publish outside the Hugging Face hub."""

    url: str
    checksum: str
    terms: str


PUBLISHED = {
    "yolov8n-seg.pt": PublishedFile(
        "https://github.com/ultralytics/assets/releases/download/v8.3.0/yolov8n-seg.pt",
        "sha256:a7cd8f929e1903d78a12a48efecab430209f18dc46cb96c3599a5980c63c423c",
        "7 MB, AGPL-3.0",
    ),
    MEDSAM_FILE: PublishedFile(
        "https://zenodo.org/records/10689643/files/medsam_vit_b.pth",
        "md5:3bb6db55bd0c9ca30b61248bca72f8d6",
        "375 MB, CC BY 4.0",
    ),
}

# Keyed by the start of a weights setting.
_ALTERNATIVES = {
    "yolov8n-seg.pt": "Or use profile=cpu, which trains YOLO from scratch.",
    "nvidia/mit-b0": "Or use profile=cpu, which trains SegFormer from scratch.",
    "smp-hub/resnet34.imagenet": "Or start from timm's ImageNet weights with {setting}=timm/resnet34.a1_in1k.",
    "smp-hub/tu-": "A tu- encoder needs timm's weights, as in {setting}=timm/resnet34.a1_in1k for tu-resnet34.",
}


def check_weights(source: str | None, setting: str = "model.weights") -> Literal["at hand", "to download"]:
    """Say whether the weights `source` are on this machine or can be downloaded, without downloading them.

    Raises:
        MissingWeightsError: They are neither. Its message has the command that gets them, and names `setting`.
    """
    if source is None or _at_hand(source):
        return "at hand"
    with _asking_for(source, setting):
        if source in PUBLISHED:
            require_reachable(PUBLISHED[source].url)
        else:
            headers = partial(hub.get_hf_file_metadata, timeout=PROBE_SECONDS)
            _first_on_hub(source, WEIGHT_FILES, lambda file: headers(hub.hf_hub_url(source, file)))
    return "to download"


def find_weights(source: str, setting: str = "model.weights") -> Path:
    """Return the file or folder that holds the weights `source`, and download them if they are not here yet.

    `source` is a local path, the name of a file in `PUBLISHED`, or a name on the Hugging Face hub.
    """
    if found := _at_hand(source):
        return found
    with _asking_for(source, setting):
        if published := PUBLISHED.get(source):
            log.info("Downloading %s (%s).", published.url, published.terms)
            return download(published.url, published.checksum, _download_path(source))
        return _download_from_hub(source)


def portable_weights(source: str | None) -> str | None:
    """A weights setting without this machine's folders: a hub name whole, and a local path by its last part."""
    return local.resolve().name if source and (local := Path(source).expanduser()).exists() else source


def start_name(source: str | None) -> str:
    return "from scratch" if source is None else f"from {portable_weights(source)}"


def _is_hub_name(source: str) -> bool:
    # A mistyped local path must not be sent to the hub.
    return (
        bool(_HUB_NAME.fullmatch(source)) and not source.endswith(_FILE_SUFFIXES) and not Path(source).parent.is_dir()
    )


def _at_hand(source: str) -> Path | None:
    if (local := Path(source).expanduser()).exists():
        return local
    if source in PUBLISHED:
        return _download_path(source) if _download_path(source).is_file() else None
    for name in WEIGHT_FILES if _is_hub_name(source) else ():
        if isinstance(file := hub.try_to_load_from_cache(source, name), str):
            return Path(file).parent
    return None


def _download_path(name: str) -> Path:
    return cache_home() / "weights" / name


@contextmanager
def _asking_for(source: str, setting: str) -> Iterator[None]:
    """Around any request for weights. Whatever keeps them from this machine becomes a `MissingWeightsError`."""
    if source not in PUBLISHED and not _is_hub_name(source):
        raise MissingWeightsError(
            f"There are no weights at {source}. Set {setting}= to a file, a folder or a name on the Hugging Face hub."
        )
    if constants.HF_HUB_OFFLINE:
        raise _missing(source, setting, "HF_HUB_OFFLINE is set, which switches all downloads of weights off.")
    try:
        yield
    except DownloadError as error:
        raise _missing(source, setting, str(error)) from error


def _download_from_hub(name: str) -> Path:
    """Download file by file, since some mirrors of the hub serve a repository's files but not its listing."""
    log.info("Downloading %s from the Hugging Face hub.", name)
    get = partial(hub.hf_hub_download, name)
    # The weights come last, so that weights in the cache mean a finished download.
    _first_on_hub(name, ["config.json"], get, required=False)
    return Path(_first_on_hub(name, WEIGHT_FILES, get)).parent


def _first_on_hub(name: str, files: Sequence[str], request: Callable[[str], Any], required: bool = True) -> Any:
    """Return the answer to `request` for the first of `files` that the repository `name` holds."""
    address = f"https://huggingface.co/{name}"
    for file in files:
        try:
            return request(file)
        except RemoteEntryNotFoundError:
            continue
        except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
            raise DownloadError(f"{address} cannot be reached: {failure_cause(error)}.") from error
    if required:
        raise DownloadError(f"{address} offers neither {' nor '.join(files)}.")
    return None


def _missing(source: str, setting: str, cause: str) -> MissingWeightsError:
    if source in PUBLISHED:
        command, target = shell_command("curl", "-L", "-o", source, PUBLISHED[source].url), source
    else:
        target = source.split("/")[1]
        command = shell_command("hf", "download", source, "--local-dir", target)
    alternatives = [text.format(setting=setting) for start, text in _ALTERNATIVES.items() if source.startswith(start)]
    lines = [
        f"The weights {source} are not on this machine. {cause}",
        "Get them on a machine that can reach them:",
        f"  {command}",
        " ".join([f"Then copy {target} here and set {setting}= to its path.", *alternatives]),
    ]
    return MissingWeightsError("\n".join(lines))
