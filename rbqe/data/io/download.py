"""Downloading a file whose checksum is known. Data sets and pretrained weights both come through here."""

import sys
import warnings
from http.client import IncompleteRead
from pathlib import Path

import pooch
import requests
from urllib3.exceptions import InsecureRequestWarning

from rbqe.core.console import log
from rbqe.core.errors import RbqeError

PROBE_SECONDS = 2.0
_CHUNK_BYTES = 1 << 16
_INCOMPLETE_CHAIN = "unable to get local issuer certificate"


class DownloadError(RbqeError):
    """A download failed. The message names the address and the cause, and the caller adds the remedy."""


def download(url: str, checksum: str, destination: Path) -> Path:
    """Download `url` to the file `destination`, unless it is there already with the right checksum.

    `checksum` is `sha256:HEX` or `md5:HEX`. The file appears only once it is whole and its checksum matches.

    Some servers leave the intermediate certificate out of their chain, which browsers repair and Python rejects.
    Such a server is used anyway if the checksum is a SHA-256, since that proves the content whoever sent it.
    """
    try:
        try:
            _retrieve(url, checksum, destination, verify=True)
        except requests.exceptions.SSLError as error:
            if _INCOMPLETE_CHAIN not in str(error) or not checksum.startswith("sha256:"):
                raise
            log.warning("The certificate of %s cannot be verified, so the file is checked by its SHA-256 alone.", url)
            with warnings.catch_warnings(action="ignore", category=InsecureRequestWarning):
                _retrieve(url, checksum, destination, verify=False)
    except OSError as error:
        raise DownloadError(f"The download of {url} failed: {failure_cause(error)}.") from error
    except ValueError as error:
        raise DownloadError(
            f"The download of {url} was discarded, because it does not have the expected checksum ({checksum}). "
            "The file on the server may have changed, or a proxy may have answered in its place."
        ) from error
    return destination


def require_reachable(url: str) -> None:
    """Raise a `DownloadError` if the server does not offer `url`. It asks for the headers only."""
    try:
        requests.head(url, timeout=PROBE_SECONDS, allow_redirects=True).raise_for_status()
    except requests.ReadTimeout:
        # The server is there, only slow. The download itself waits longer.
        return
    except OSError as error:
        raise DownloadError(f"{url} cannot be reached: {failure_cause(error)}.") from error


def failure_cause(error: BaseException) -> str:
    """Say in a few words why a request failed. HTTP libraries wrap the cause in several errors of their own."""
    chain = [error]
    while inner := chain[-1].__cause__ or (None if chain[-1].__suppress_context__ else chain[-1].__context__):
        chain.append(inner)
    # A second attempt has the first one's failure in its chain, so the outermost cause is the one that counts.
    for link in chain:
        if (response := getattr(link, "response", None)) is not None:
            return f"the server answered with HTTP status {response.status_code}"
        if problem := getattr(link, "verify_message", None):
            return f"the server's certificate was rejected ({problem})"
        if isinstance(link, TimeoutError):
            return "the server did not answer in time"
        if isinstance(link, OSError) and link.strerror and isinstance(link.errno, int):
            return link.strerror
        if isinstance(link, IncompleteRead):
            return "the connection broke before the whole file had arrived"
    return " ".join(str(chain[-1]).split()).rstrip(".")


def _retrieve(url: str, checksum: str, destination: Path, verify: bool) -> None:
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=_CHUNK_BYTES, verify=verify)
    pooch.retrieve(url, checksum, destination.name, destination.parent, downloader=downloader)
