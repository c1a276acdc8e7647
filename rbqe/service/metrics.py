"""The service's Prometheus metrics. No label holds a stream's name, since that may name a patient."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from rbqe.gate.verdicts import VERDICT_OF

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.frames = Counter("rbqe_frames", "Frames that were judged.", ["verdict", "reason"], registry=registry)
        self.refusals = Counter("rbqe_refusals", "Requests that were refused.", ["status"], registry=registry)
        self.drift_warnings = Counter("rbqe_drift_warnings", "Drift warnings of all streams.", registry=registry)
        self.seconds = Histogram(
            "rbqe_judge_seconds", "The time from a received frame to its verdict.", buckets=_SECONDS, registry=registry
        )
        self.pending = Gauge("rbqe_pending_requests", "Frames being received, waiting or judged.", registry=registry)
        self.streams = Gauge("rbqe_streams", "Streams that are being followed.", registry=registry)
        self.alarms = Gauge("rbqe_alarms", "Streams whose alarm is on.", registry=registry)
        # A rate needs a series to exist before its first event.
        for reason, verdict in VERDICT_OF.items():
            self.frames.labels(verdict, reason)
