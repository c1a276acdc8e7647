"""Whether the fast path changes the answer: its masks and the AUC on the external frames, against fp32 PyTorch's."""

import logging
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import timing
from rbqe import agreement, load_predictor
from rbqe.core.console import progress
from rbqe.data.datasets.dataset import Sample
from rbqe.signals.overlap import overlap

FAILURE_BELOW = 0.5


def measure(paths: list[Path], backend: str, samples: list[Sample]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """For each frame and model, the Dice between the two backends' masks; and for each backend, the Dice of the
    primary with the truth, followed by its Dice with each referee."""
    plain, fast = ([load_predictor(path, name) for path in paths] for name in ("torch", backend))
    same, scores = [], []
    for sample in progress(samples, "Frames", len(samples)):
        frame, truth = sample.read()
        masks = [[predict(frame).mask for predict in models] for models in (plain, fast)]
        same.append([overlap(*pair).dice for pair in zip(*masks, strict=True)])
        scores.append(
            [
                [overlap(primary, truth).dice, *(agreement(primary, other).agreement_dice for other in referees)]
                for primary, *referees in masks
            ]
        )
    return [model.identity.backend for model in fast], np.array(same), np.array(scores)


def auc_cells(scores: np.ndarray, referee: int) -> list[str]:
    """Each backend is judged on its own primary's failures, as its user would be."""
    failed = scores[..., 0] < FAILURE_BELOW
    if not referee or failed.all(axis=0).any() or not failed.any(axis=0).all():
        return ["", "", ""]
    plain, fast = (roc_auc_score(failed[:, side], -scores[:, side, referee]) for side in (0, 1))
    return [f"{plain:.4f}", f"{fast:.4f}", f"{fast - plain:+.4f}"]


def main() -> None:
    parser = timing.options(__doc__)
    parser.add_argument("--primary", type=Path, help="default: the YOLO of --models")
    parser.add_argument("--referee", type=Path, action="append", help="repeat for several; default: the SegFormer")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--frames", type=int, default=300, help="spread evenly over the external sets; 0 for all")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rbqe").setLevel(logging.INFO)
    models = timing.models_folder(arguments)
    paths = [arguments.primary or models / timing.YOLO, *(arguments.referee or [models / timing.SEGFORMER])]
    external = [sample for name in timing.EXTERNAL for sample in timing.samples_of(arguments.data, name)]
    backends, same, scores = measure(paths, arguments.backend, timing.spread(external, arguments.frames))
    timing.print_header("model", "backend", "frames", "mean Dice with fp32", "lowest", "AUC in fp32", "AUC", "change")
    for index, (path, backend, dices) in enumerate(zip(paths, backends, same.T, strict=True)):
        timing.print_row(
            path.name, backend, len(dices), f"{dices.mean():.5f}", f"{dices.min():.4f}", *auc_cells(scores, index)
        )


if __name__ == "__main__":
    main()
