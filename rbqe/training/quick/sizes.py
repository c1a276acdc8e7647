"""The two sizes of the quick referee. Both were chosen on PolypGen-video."""

from dataclasses import dataclass

from rbqe.predictors.processing.inputs import InputSpec


@dataclass(frozen=True)
class RefereeSize:
    input: InputSpec
    kept_blocks: float
    """The share of the encoder's blocks that it runs."""
    longer_training: int = 1
    """A smaller referee needs this many times the steps, and each costs less."""


# The last third of the blocks made no better referee.
STANDARD = RefereeSize(InputSpec(size=308), 2 / 3)
# A sixth of the work. Fewer blocks or fewer pixels caught fewer failures, and so did a distilled network.
REAL_TIME = RefereeSize(InputSpec(size=154, interpolation="supersampled"), 1 / 2, longer_training=3)
