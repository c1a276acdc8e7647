"""The whole method on synthetic frames."""

from pathlib import Path

from rbqe.experiment.launch import evaluate, train
from rbqe.experiment.sweep.overrides import quoted


def run_demo(out: Path) -> None:
    """Models that an earlier demo trained in `out` are used again."""
    shared = ["-m", "profile=demo", f"output_dir={quoted(out.as_posix())}"]
    train([*shared, "model=yolo_primary,yolo,segformer,unetpp"])
    evaluate([*shared, "referee=yolo,segformer,unetpp,medsam", "threshold=0.3,0.5,0.7"])
