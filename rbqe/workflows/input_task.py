"""One input of a run over several, as this process or a worker of a cluster does it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from rbqe.core.errors import RbqeError
from rbqe.core.words import counted
from rbqe.pipeline.request import ScoringRequest
from rbqe.signals.plugins import load_plugins
from rbqe.workflows.run import RunOutputs, run_input


@dataclass(frozen=True)
class InputTask:
    """All that a worker needs to run one input."""

    name: str
    source: Path
    request: ScoringRequest
    out: Path
    outputs: RunOutputs

    def run(self) -> "InputResult":
        """What goes wrong with this input does not stop the others."""
        load_plugins(self.request.plugins)
        try:
            writer = run_input(self.source, self.request, self.out, self.outputs)
        except (RbqeError, OSError) as cause:
            return InputResult(self.name, error=str(cause))
        failures = writer.notices.failures
        error = f"{counted(failures, 'failure')}, listed in {self.out}." if failures else ""
        return InputResult(self.name, writer.path, writer.tally.frames, writer.tally.reasons, error)


@dataclass(frozen=True)
class InputResult:
    name: str
    table: Path | None = None
    frames: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    error: str = ""
