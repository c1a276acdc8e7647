"""Reads a request's frame and mask into memory, within the limits. Nothing is written to disk."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from http import HTTPStatus

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from rbqe.core.errors import InputError
from rbqe.service.limits import Limits

_FORM = "A form holds the file `frame`, and may hold the file `mask`, as in: curl -F frame=@a.jpg -F mask=@a.png"


@dataclass(frozen=True)
class Upload:
    """The bytes of the files."""

    frame: bytes
    mask: bytes | None = None
    probabilities: bytes | None = None
    """The `.npz` that nnU-Net saved beside a label volume."""


class _InMemoryParser(MultiPartParser):
    # By default, a file of over 1 MB goes to a temporary file.
    spool_max_size = sys.maxsize


async def read_upload(request: Request, limits: Limits) -> Upload:
    if int(request.headers.get("content-length", 0)) > limits.body_bytes:
        raise _too_large(limits)
    try:
        async with asyncio.timeout(limits.upload_seconds):
            if request.headers.get("content-type", "").lower().startswith("multipart/"):
                return await _read_form(request, limits)
            frame = b"".join([chunk async for chunk in _chunks(request, limits)])
    except (TimeoutError, ClientDisconnect):
        message = f"The body did not arrive whole within {limits.upload_seconds:g} seconds."
        raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, message, {"Connection": "close"}) from None
    if not frame:
        raise InputError("The body is empty. Send an image file, as in: curl --data-binary @frame.jpg")
    return Upload(frame)


async def _read_form(request: Request, limits: Limits) -> Upload:
    try:
        form = await _InMemoryParser(request.headers, _chunks(request, limits), max_files=3, max_fields=4).parse()
    except MultiPartException as error:
        raise InputError(f"The form cannot be read. {error.message} {_FORM}") from error
    try:
        # A browser sends a file that was not chosen as an empty text field.
        parts = [(name, part) for name, part in form.multi_items() if part != ""]
        files = {name: await part.read() for name, part in parts if isinstance(part, UploadFile)}
    finally:
        await form.close()
    if len(files) < len(parts) or "frame" not in files or files.keys() - {"frame", "mask", "probabilities"}:
        raise InputError(f"The form holds {[name[:40] for name, _ in parts]}. {_FORM}. Options go in the URL.")
    return Upload(**files)


async def _chunks(request: Request, limits: Limits) -> AsyncGenerator[bytes, None]:
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        if received > limits.body_bytes:
            raise _too_large(limits)
        yield chunk


def _too_large(limits: Limits) -> HTTPException:
    return HTTPException(413, f"The body is larger than {limits.body_bytes / 1e6:g} MB. Send one frame a request.")
