"""Where a container has lost bytes. FFmpeg steps over such places, and tells nobody but its log."""

import mmap
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from rbqe.data.io.video.packets import MATROSKA, TRANSPORT_STREAM, Packet

_TRANSPORT_LAYOUTS = ((188, 0), (192, 4), (192, 0), (204, 0))
"""The size of a transport packet, and the place of its sync byte."""
_SYNC_BYTE, _PADDING_ID = 0x47, 0x1FFF
_CLUSTER = bytes.fromhex("1f43b675")
_IN_OR_BETWEEN_CLUSTERS = set(
    map(bytes.fromhex, ["a3", "a0", "e7", "bf", "a7", "ab", "ec", "1c53bb6b", "1254c367", "114d9b74", "1043a770"])
)
"""Matroska's elements: blocks, a cluster's time, checksum and place, padding, cues, tags, the index and chapters."""


class Damage:
    """Reads the file's bytes only when asked, which is only where the time stamps jump."""

    def __init__(self, path: Path, container_name: str) -> None:
        self._path, self._container = path, container_name

    def lies_among(self, packets: Sequence[Packet]) -> bool:
        """Whether bytes are lost among these neighbouring packets."""
        if any(packet.corrupt for packet in packets):
            return True
        positions = [packet.position for packet in packets if packet.position is not None]
        first, last = min(positions, default=0), max(positions, default=0)
        if self._container == MATROSKA:
            return any(first <= end and start <= last for start, end in self._broken_clusters)
        if self._container == TRANSPORT_STREAM:
            content = np.memmap(self._path, mode="r")[first : last + 1]
            return not any(_is_continuous(content[offset:], size) for size, offset in _TRANSPORT_LAYOUTS)
        return False

    def cuts_off(self, packets: Sequence[Packet]) -> bool:
        """Whether a transport stream, which states no length, ends inside one of its packets."""
        rest = self._path.stat().st_size - max((packet.position or 0 for packet in packets), default=0)
        whole = any(rest % size in (0, 188) for size, _ in _TRANSPORT_LAYOUTS)
        return self._container == TRANSPORT_STREAM and not whole

    @cached_property
    def _broken_clusters(self) -> list[tuple[int, int]]:
        """Byte ranges. Each element states its size, so the next must start where it ends, and they fill a cluster."""
        broken = []
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            place = cluster = content.find(_CLUSTER)
            cluster_end = None
            while 0 <= place < len(content):
                name = _vint(content, place)
                size = _vint(content, place + len(name))
                inside, unknown = place + len(name) + len(size), (1 << 7 * len(size)) - 1
                end = inside + (int.from_bytes(size) & unknown)
                if name == _CLUSTER:
                    if cluster_end is not None:
                        broken.append((cluster, place))
                    cluster, cluster_end, place = place, None if end - inside == unknown else end, inside
                elif name in _IN_OR_BETWEEN_CLUSTERS and end <= (cluster_end or len(content)):
                    place, cluster_end = end, None if end == cluster_end else cluster_end
                else:
                    place, cluster_end = content.find(_CLUSTER, place + 1), None
                    broken.append((cluster, place if place >= 0 else len(content)))
        return broken


def _vint(content: mmap.mmap, place: int) -> bytes:
    """The bytes of a Matroska number, whose leading zeros give its length."""
    return content[place : place + 9 - int.from_bytes(content[place : place + 1]).bit_length()]


def _is_continuous(content: np.ndarray, size: int) -> bool:
    """Each transport packet starts with the sync byte, and those of one stream count from 0 to 15 without a jump."""
    if (content[::size] != _SYNC_BYTE).any():
        return False
    headers = content[: len(content) // size * size].reshape(-1, size)[:, :4].astype(int)
    stream_ids, counters = (headers[:, 1] & 0x1F) << 8 | headers[:, 2], headers[:, 3] & 0x0F
    return all((np.diff(counters[stream_ids == one]) % 16 <= 1).all() for one in set(stream_ids) - {_PADDING_ID})
