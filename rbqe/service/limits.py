"""What the service holds at most. Together these bound its memory."""

from dataclasses import dataclass, replace

MOST_VOXELS = 512 * 512 * 400


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 32_000_000
    upload_seconds: float = 30
    pending_requests: int = 32
    """Those that are being received, waiting or being judged. One more is answered with 503."""
    streams: int = 1000
    stream_idle_seconds: float = 600
    """A stream that has had no frame for so long is forgotten."""
    stream_events: int = 1000
    """A stream keeps only its latest events."""

    def for_volumes(self) -> "Limits":
        """Each request is larger, so fewer may wait. What the user has changed stays."""
        usual, larger = Limits(), {"body_bytes": 500_000_000, "upload_seconds": 300, "pending_requests": 4}
        return replace(self, **{name: larger[name] for name in larger if getattr(self, name) == getattr(usual, name)})
