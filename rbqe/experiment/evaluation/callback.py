"""The Lightning callback that collects each frame's agreement."""

from dataclasses import asdict
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from rbqe.pipeline.scorer import ScoredFrame
from rbqe.scores.rows import FrameKey


class AgreementCallback(Callback):
    """Its state does not depend on the threshold, so the jobs of a sweep share it through the cache."""

    def __init__(self) -> None:
        self.frames: list[ScoredFrame] = []
        self.trained_on = 0
        """How many frames were left out because a model has learnt from them."""

    def on_predict_batch_end(
        self, _: Trainer, __: LightningModule, scored: ScoredFrame | tuple[()], *rest: Any
    ) -> None:
        if isinstance(scored, ScoredFrame):
            self.frames.append(scored)
        else:
            self.trained_on += 1

    def state_dict(self) -> dict[str, Any]:
        return {"frames": [asdict(frame) for frame in self.frames], "trained_on": self.trained_on}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.frames = [ScoredFrame(**frame | {"key": FrameKey(**frame["key"])}) for frame in state_dict["frames"]]
        self.trained_on = state_dict["trained_on"]
