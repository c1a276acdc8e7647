"""Reads a request's frame and mask into memory, within the limits. Nothing is written to disk."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from http import HTTPStatus

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from rbqe.core.errors import InputError
from rbqe.service.forms import read_form
from rbqe.service.limits import Limits

_FORM = "A form holds the file `frame`, and may hold the file `mask`, as in: curl -F frame=@a.jpg -F mask=@a.png"


@dataclass(frozen=True)
class Upload:
    """The bytes of the files."""

    frame: bytes
    mask: bytes | None = None
    probabilities: bytes | None = None
    """The `.npz` that nnU-Net saved beside a label volume."""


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
    parts = await read_form(request.headers["content-type"], _chunks(request, limits))
    files = dict(parts)
    if len(files) < len(parts) or "frame" not in files or files.keys() - {"frame", "mask", "probabilities"}:
        raise InputError(f"The form holds {[name[:40] for name, _ in parts]}. {_FORM}. Options go in the URL.")
    if empty := [name for name, content in parts if not content]:
        raise InputError(f"The form's `{empty[0]}` is empty. Send the file in it, or leave it out.")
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
