"""Opening a video and reading its packets. Nothing here decodes a frame."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

from rbqe.core.errors import InputError
from rbqe.data.io.dicom import dicom_kind, video_stream

TRANSPORT_STREAM = "mpegts"
MATROSKA = "matroska,webm"


@dataclass(frozen=True, slots=True)
class Packet:
    stamp: int | None
    """When its frame is shown, in the stream's ticks."""
    position: int | None
    """In the file, in bytes."""
    keyframe: bool
    corrupt: bool


@contextmanager
def open_stream(path: Path) -> Iterator[tuple[Any, Any]]:
    """Yield the container and its first video stream."""
    # A playlist could name an address, and frames are never fetched or sent.
    # `sortdts` reads an AVI by its index, so that damage does not shift the frames after it.
    options = {"protocol_whitelist": "file", "fflags": "+sortdts"}
    try:
        container = av.open(
            video_stream(path) if dicom_kind(path) == "video" else str(path.resolve()),
            options=options,
            metadata_errors="ignore",
        )
    except av.FFmpegError as error:
        raise InputError(f"Cannot read {path} as a video: {error.strerror}. Copy or export it again.") from error
    with container:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise InputError(f"{path} holds no video that can be decoded. Give an image, a folder or a video.")
        yield container, container.streams.video[0]


def demux(container: Any, *streams: Any) -> Iterator[Any]:
    """The packets of `streams`, or of all, up to where the file ends or breaks off."""
    # Damage can look like the start of a new stream, on which PyAV raises IndexError at the end of the file.
    with suppress(av.FFmpegError, IndexError):
        yield from (packet for packet in container.demux(*streams) if packet.size)


def shows_a_frame(packet: Any, codec: str) -> bool:
    """False for a packet that an edit list hides, a VP8 reference picture, and MPEG-4's placeholder."""
    if codec == "vp8" and not memoryview(packet)[0] & 0x10:
        return False
    return not packet.is_discard and not (codec == "mpeg4" and packet.size < 8)


def list_packets(container: Any, stream: Any) -> tuple[list[Packet], dict[int, float]]:
    """The packets that show a frame, in the order of the file, and the time at which each stream ends."""
    codec = stream.codec_context.name
    packets: list[Packet] = []
    ends: dict[int, float] = {}
    for packet in demux(container):
        end = float(((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
        ends[packet.stream_index] = max(ends.get(packet.stream_index, 0), end)
        if packet.stream_index == stream.index and shows_a_frame(packet, codec):
            packets.append(Packet(packet.pts, packet.pos, packet.is_keyframe, packet.is_corrupt))
    return packets, ends
