"""What a reviewer meets on labelled videos: the frames flagged, the alarms that were false, and the misses caught.

python -m benchmarks.fit.video BUNDLE/gate.json BUNDLE/scores.csv [--fps 25]

Each group is one video, with its frames in the order of their names.
"""

import argparse
from pathlib import Path

from benchmarks.timing import print_header, print_row
from rbqe import Gate
from rbqe.core.console import command_line
from rbqe.gate.calibration.frames import frames_for
from rbqe.gate.calibration.rates import gate_rates
from rbqe.gate.calibration.tables import labelled_frames
from rbqe.gate.record import USUAL_FAILURE
from rbqe.gate.verdicts import Judgement
from rbqe.pipeline.stream.alarm import Alarm
from rbqe.scores.primary import read_primary_scores

TITLES = {
    "reviewed": "frames sent to review",
    "no_polyp_reviewed": "frames with no polyp that are sent to review",
    "sensitivity": "wrong masks sent to review",
    "misses_reviewed": "polyps that the primary missed outright, sent to review",
    "rightly_empty_reviewed": "frames that the primary rightly left empty, sent to review",
    "risk": "failures among the accepted frames",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gate", type=Path)
    parser.add_argument("scores", type=Path)
    parser.add_argument("--fps", type=float, default=25)
    arguments = parser.parse_args()
    gate, table = Gate.load(arguments.gate), read_primary_scores(arguments.scores)
    frames, _ = labelled_frames([table], [frames_for(gate, table)], USUAL_FAILURE, None, required=True)
    print_header("", "share", "count")
    rates = gate_rates(frames, gate)
    for name, title in TITLES.items():
        if rate := rates.get(name):
            print_row(title, f"{rate.pooled:.0%}", f"{int(rate.happened.sum()):,} of {rate.frames:,}")
    false_events, events = 0, 0
    for _, video in frames.sort_values("image").groupby("group"):
        alarm = Alarm(arguments.fps)
        for number, row in enumerate(video.itertuples()):
            alarm.update(Judgement(row.verdict, row.reason), number, number / arguments.fps)
        events += len(alarm.events)
        false_events += sum(not video["failed"].iloc[e.first_frame : e.last_frame + 1].any() for e in alarm.events)
    minutes = len(frames) / arguments.fps / 60
    print(
        f"\n{events} events in {minutes:.2f} minutes. "
        f"{false_events} of them hold no failure, which is {false_events / minutes:.1f} a minute."
    )


if __name__ == "__main__":
    with command_line():
        main()
