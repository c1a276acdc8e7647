"""`rbqe estimate` and the drift warning against the truth, at other sites and under synthetic changes.

python -m benchmarks.estimate --data DIR --bundle BUNDLE --work FOLDER

The bundle must have seen none of `--sites`. A change is made to every third frame. A second run reuses the scores.
"""

import math
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.changes import CHANGES, changed
from benchmarks.fit.commands import rbqe
from benchmarks.fit.loop import halves
from benchmarks.timing import options, print_header, print_row, samples_of
from rbqe.core.console import command_line
from rbqe.data.datasets.dataset import Sample
from rbqe.gate.calibration.expected import DICE, FAILURE_RATE, difference, usual_values
from rbqe.gate.gate import Gate
from rbqe.gate.verdicts import Judgement
from rbqe.pipeline.bundle import GATE_NAME
from rbqe.pipeline.stream.drift import DriftWatch
from rbqe.scores.primary import as_data_frame, read_primary_scores
from rbqe.stats.prediction_powered import powered_mean
from rbqe.workflows.calibrate import calibrate
from rbqe.workflows.estimate import estimate

SITES, TUNING, STEP = ("CVC-ClinicDB", "CVC-ColonDB", "ETIS-LaribPolypDB"), "pool", 3
STREAM = 300


def score(samples: list[Sample], change: str, bundle: Path, work: Path) -> Path:
    if not (table := work / change / "run/scores.csv").exists():
        random, folder = np.random.default_rng(0), work / change
        for sample in samples if change == "unchanged" else samples[::STEP]:
            frame, truth = sample.read()
            pictures = {"images": changed(frame, change, random)[..., ::-1], "truth": 255 * truth.astype(np.uint8)}
            for kind, picture in pictures.items():
                path = folder / kind / sample.group.replace("/", " ") / f"{Path(sample.image).name:0>4}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(path), picture)
        given = "--bundle", bundle, "--truth", folder / "truth", "--groups", "folder", "--dataset", change
        rbqe("run", folder / "images", *given, "--masks", "none", "--no-overlays", "--out", table.parent)
    return table


def judged(tables: list[Path], gate: Gate) -> pd.DataFrame:
    frames = estimate(list(map(read_primary_scores, tables)), gate=gate).frames
    return frames.assign(site=frames["group"].str.partition(" ")[0])


def figures(frames: pd.DataFrame) -> list[float]:
    """The findings' true and estimated Dice, and their true and estimated failure rate."""
    return frames.loc[frames["found"], ["true_dice", DICE, "failed", FAILURE_RATE]].mean().tolist()


def print_sites(frames: pd.DataFrame, gate: Gate) -> None:
    print_header("site", "Dice", "estimated", "failures", "estimated")
    sites = {site: figures(own) for site, own in frames[frames["dataset"] == "unchanged"].groupby("site")}
    for site, (dice, estimated, *rates) in sites.items():
        print_row(site, f"{dice:.2f}", f"{estimated:.2f}", *(f"{rate:.0%}" for rate in rates))
    dice, estimated, rate, estimated_rate = np.transpose(list(sites.values()))
    print_row("mean error", "", f"{abs(dice - estimated).mean():.3f}", "", f"{abs(rate - estimated_rate).mean():.3f}")
    errors = abs(dice - gate.usual[DICE].mean).mean(), abs(rate - gate.usual[FAILURE_RATE].mean).mean()
    print_row("assuming no change", "", f"{errors[0]:.3f}", "", f"{errors[1]:.3f}")


def print_changes(frames: pd.DataFrame, gate: Gate) -> None:
    print_header(
        "change", "Dice", "estimated", "failures", "estimated", "unfamiliar", "nothing found", "called different"
    )
    frames = frames[frames["image"].isin(frames["image"][frames["dataset"] == "blur"])]
    for change, own in frames.groupby("dataset", sort=False):
        dice, estimated, *rates = figures(own)
        usual = usual_values(own, own["group_id"])
        different = [name for name in usual if difference(usual[name], gate.usual[name]) != "same"]
        shares = (*rates, usual["unfamiliar"].mean, usual["nothing_found"].mean)
        print_row(
            change, f"{dice:.2f}", f"{estimated:.2f}", *(f"{share:.0%}" for share in shares), ", ".join(different)
        )


def first_warning(frames: pd.DataFrame, gate: Gate) -> float:
    """After how many frames. It is infinite where none comes."""
    watch, cells = DriftWatch(gate), frames[["verdict", "reason", "score", "unfamiliarity"]].to_dict("records")
    return next((count for count, row in enumerate(cells, 1) if watch.update(Judgement(**row))), math.inf)


def print_drift(frames: pd.DataFrame, gate: Gate) -> None:
    """Each stream plays whole videos in a random order."""
    random, signal_alone = np.random.default_rng(0), [limit for limit in gate.drift if limit.of == "signal"]
    print_header("change", f"streams of up to {STREAM} frames with a warning", "median delay", "by the signal alone")
    for change, own in frames.groupby("dataset", sort=False):
        videos = [video for _, video in own.groupby("group")]
        streams = [pd.concat(videos[at] for at in random.permutation(len(videos)))[:STREAM] for _ in range(100)]
        delays, earlier = (
            np.array([first_warning(stream, each) for stream in streams])
            for each in (gate, gate.model_copy(update={"drift": signal_alone}))
        )
        warned = np.isfinite(delays)
        delay = f"{np.median(delays[warned]):.0f} frames" if warned.any() else ""
        print_row(change, f"{warned.mean():.0%}", delay, f"{np.isfinite(earlier).mean():.0%}")
    videos = [video for _, video in frames[frames["dataset"] == "unchanged"].groupby("group")]
    false = sum(math.isfinite(first_warning(video, gate)) for video in videos)
    print(f"\nEach on its own, {false} of the {len(videos)} unchanged videos give a warning.")


def print_labels(frames: pd.DataFrame, gate: Gate) -> None:
    """The unchanged videos stand for a source, from which each trial draws as many anew."""
    found, random = frames[frames["found"] & (frames["dataset"] == "unchanged")], np.random.default_rng(0)
    members = list(found.groupby("group").indices.values())
    print_header("labels", "measure", "coverage", "width", "with labels alone", "worth in labels")
    for title, videos in {"5 videos": 5, "10 videos": 10, "100 random findings": 0}.items():
        for column, predicted in (("true_dice", DICE), ("failed", FAILURE_RATE)):
            truth, guess, trials = found[column].to_numpy(), found[predicted].to_numpy(), []
            for _ in range(1000):
                drawn = [members[at] for at in random.integers(len(members), size=len(members))]
                rows, groups = np.concatenate(drawn), np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
                known = groups < videos if videos else random.permutation(len(rows)) < 100
                sample = np.where(known, truth[rows], np.nan), guess[rows], groups
                powered, alone = powered_mean(*sample), powered_mean(*sample, weight=0)
                trials.append(
                    (powered.low <= truth.mean() <= powered.high, powered.high - powered.low, alone.high - alone.low)
                )
            coverage, width, wider = np.mean(trials, axis=0)
            print_row(title, column, f"{coverage:.1%}", f"{width:.2f}", f"{wider:.2f}", f"{(wider / width) ** 2:.1f}×")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sites", nargs="+", default=SITES, help=f"`{TUNING}` is that of benchmarks.fit.loop")
    arguments = parser.parse_args()
    data = arguments.data
    samples = [
        one for site in arguments.sites for one in (halves(data)[1] if site == TUNING else samples_of(data, site))
    ]
    tables = [score(samples, change, arguments.bundle, arguments.work) for change in CHANGES]
    gate = Gate.load(arguments.bundle / GATE_NAME)
    frames = judged(tables, gate)
    for print_table in (print_sites, print_labels, print_changes, print_drift):
        print_table(frames, gate)
        print()
    print("With a gate that is calibrated on every second unchanged video, on the other videos:\n")
    unchanged, videos = read_primary_scores(tables[0]), sorted(set(frames["group"]))[::2]
    table = as_data_frame(unchanged.rows[unchanged.rows["group"].isin(videos)], unchanged.meta)
    frames = judged(tables, gate := calibrate(table, signal=gate.signal, review_share=0.38))
    for print_table in (print_changes, print_drift):
        print_table(frames[~frames["group"].isin(videos)], gate)
        print()


if __name__ == "__main__":
    with command_line():
        main()
