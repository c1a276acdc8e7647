"""How well the doubt map finds the primary's wrong pixels, against the primary's own entropy, and how often each
verdict on a lesion is borne out by the truth."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.metrics import average_precision_score, roc_auc_score

from rbqe.core.prediction import Mask, Prediction
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.read import read_scores
from rbqe.signals.doubt import doubt_map
from rbqe.signals.lesions import lesions, referee_votes

ENTROPY = "primary's entropy"
STRIDE, BINS, RESAMPLES = 2, 1024, 200


def maps(primary: Prediction, referees: Mapping[str, Prediction]) -> Iterator[tuple[str, np.ndarray]]:
    if primary.probabilities is not None:
        # It ranks pixels exactly as their entropy does.
        yield ENTROPY, np.minimum(primary.probabilities, 1 - primary.probabilities)
    for name, referee in referees.items():
        yield f"doubt from {name}", doubt_map(primary, [referee])
    if len(referees) > 1:
        yield "doubt from the panel", doubt_map(primary, referees.values())


def thinned(prediction: Prediction) -> Prediction:
    soft = prediction.probabilities
    return Prediction(prediction.mask[::STRIDE, ::STRIDE], None if soft is None else soft[::STRIDE, ::STRIDE])


def histogram(doubt: np.ndarray, wrong: Mask) -> np.ndarray:
    """The right pixels and then the wrong ones, in bins of log odds, which keep faint doubts apart."""
    bins = ((np.clip(logit(np.clip(doubt, 0, 1)), -20, 20) + 20) / 40 * (BINS - 1)).astype(np.intp)
    return np.bincount((bins + BINS * wrong).ravel(), minlength=2 * BINS)


def measure(metric: Callable[..., float], counts: np.ndarray) -> float:
    return metric(np.repeat([0, 1], BINS), np.tile(np.arange(BINS), 2), sample_weight=counts)


def real_lesions(primary: Mask, referees: list[Mask], truth: Mask) -> Iterator[tuple[str, bool]]:
    """A lesion is real where the truth, put in the referee's place, confirms it."""
    anyone, _ = referee_votes(primary, referees)
    real = [{one.box for one in lesions(side, [truth]) if one.status == "confirmed"} for side in (primary, anyone)]
    for lesion in lesions(primary, referees):
        yield lesion.status, lesion.box in real[lesion.status == "possibly_missed"]


def tally(rows: pd.DataFrame, sources: FrameLookup) -> tuple[dict[str, dict[str, np.ndarray]], Counter]:
    """Each map's histogram for each group, on the frames that have a truth and every mask."""
    counts: dict[str, dict[str, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2 * BINS)))
    names, found = list(rows["referee"].unique()), Counter()
    for row in rows.drop_duplicates(["dataset", "image"]).to_dict("records"):
        truth, primary = sources.truth(row), sources.prediction(row["primary"], row)
        referees = {name: sources.prediction(name, row) for name in names}
        if not (truth and primary and all(referees.values())):
            continue
        found.update(["frames", *real_lesions(primary.mask, [one.mask for one in referees.values()], truth.mask)])
        wrong = (primary.mask != truth.mask)[::STRIDE, ::STRIDE]
        for name, doubt in maps(thinned(primary), {name: thinned(one) for name, one in referees.items()}):
            counts[name][row["group"] or f"{row['dataset']}/{row['image']}"] += histogram(doubt, wrong)
    return counts, found


def gain(ours: Mapping[str, np.ndarray], entropy: Mapping[str, np.ndarray]) -> str:
    """The 95% interval of the difference in average precision, over resamples of the groups."""
    both = np.array([[ours[group], entropy[group]] for group in entropy])
    weights = np.random.default_rng(0).multinomial(len(both), [1 / len(both)] * len(both), RESAMPLES)
    pairs = [[measure(average_precision_score, one) for one in pair] for pair in np.tensordot(weights, both, 1)]
    return "{:+.3f} to {:+.3f}".format(*np.quantile(np.subtract(*np.transpose(pairs)), [0.025, 0.975]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", type=Path, nargs="+", required=True, help="tables whose masks and truths are kept")
    parser.add_argument("--referee", action="append", help="default: all that are uncoupled")
    options = parser.parse_args()
    pixel_lines, lesion_lines = [], []
    for path in options.scores:
        table, sources = read_scores([path]), FrameLookup(path)
        if options.referee:
            table = table[table["referee"].isin(options.referee)]
        for (primary, seed), rows in table[~table["coupled"]].groupby(["primary", "seed"]):
            counts, found = tally(rows, sources)
            lead = f"| {primary}{seed and f', seed {seed}'}{' (synthetic)' * sources.meta.synthetic} |"
            for name, groups in counts.items():
                total = sum(groups.values())
                areas = " | ".join(f"{measure(one, total):.3f}" for one in (roc_auc_score, average_precision_score))
                interval = gain(groups, counts[ENTROPY]) if ENTROPY in counts and name != ENTROPY else ""
                share = total[BINS:].sum() / total.sum()
                pixel_lines.append(f"{lead} {found['frames']} | {share:.1%} | {name} | {areas} | {interval} |")
            statuses = ("confirmed", "unconfirmed", "possibly_missed")
            cells = (f"{found[status, True]} of {found[status, True] + found[status, False]}" for status in statuses)
            lesion_lines.append(f"{lead} {' | '.join(cells)} |")
    print("| primary | frames | wrong pixels | map | ROC-AUC | average precision | its gain over entropy, 95% |")
    print("|---" * 7 + "|", *pixel_lines, sep="\n")
    print("\n| primary | confirmed lesions that are real | unconfirmed | possibly missed |")
    print("|---" * 4 + "|", *lesion_lines, sep="\n")


if __name__ == "__main__":
    main()
