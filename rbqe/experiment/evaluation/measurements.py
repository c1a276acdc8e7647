"""A job's rows and timings. They do not depend on the threshold, so jobs share them through the cache."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from rbqe.core.checked import read_checked, write_checked
from rbqe.scores.rows import Row


@dataclass
class Measurements:
    rows: list[Row] = field(default_factory=list)
    seconds: dict[str, list[float]] = field(default_factory=lambda: {"primary": [], "referee": [], "tta": []})
    trained_on: int = 0
    """How many frames were left out because a model has learnt from them."""

    def median_seconds(self, part: str) -> float | None:
        known = [seconds for seconds in self.seconds[part] if not math.isnan(seconds)]
        return median(known) if known else None

    def save(self, path: Path) -> None:
        write_checked(path, json.dumps(asdict(self)).encode())

    @classmethod
    def cached(cls, path: Path) -> "Measurements | None":
        content = read_checked(path)
        return None if content is None else cls(**json.loads(content))
