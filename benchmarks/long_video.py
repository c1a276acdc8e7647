"""`rbqe run` on a 1080p video, against only decoding it and running the networks; resuming; and live latency."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import starmap
from pathlib import Path
from time import perf_counter, process_time
from unittest.mock import patch

import av
import cv2
import numpy as np

from benchmarks import timing
from rbqe import Gate, Monitor, load_predictor
from rbqe.data.io.video import Video
from rbqe.pipeline.bundle import Bundle
from rbqe.pipeline.request import ScoringRequest
from rbqe.pipeline.spec import ModelSpec, ScoringSpec
from rbqe.pipeline.writers.results_folder import RESUME
from rbqe.workflows.run import RunOutputs, run_input

FPS = 25
HELD_FRAMES = 3
"""The sequences are thinned out, so each picture is held this long, and moves a little meanwhile."""
OUTPUTS = {
    "`--no-overlays --masks none`": RunOutputs("none", overlays=False),
    "`--no-overlays --masks flagged`": RunOutputs("flagged", overlays=False),
    "`--no-overlays`": RunOutputs("all", overlays=False),
    "the default, with the annotated video": RunOutputs(),
}


def write_clip(data: Path, path: Path, frames: int) -> Path:
    """PolypGen's frames, enlarged to 1080p, as H.264."""
    samples = timing.samples_of(data, "PolypGen-video", -(-frames // HELD_FRAMES))
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", FPS, options={"preset": "veryfast", "g": "50"}, width=1920, height=1080
        )
        for index in range(frames):
            picture = cv2.resize(samples[index // HELD_FRAMES].read()[0], (1920, 1080))
            moved = np.roll(picture, 8 * (index % HELD_FRAMES), axis=1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(moved, format="rgb24")))
        container.mux(stream.encode())
    return path


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time."""
    clock, cpu = perf_counter(), process_time()
    work()
    return perf_counter() - clock, process_time() - cpu


def keep_first_frames(out: Path, count: int) -> None:
    """Leave the folder as a run that was killed after `count` frames leaves it."""
    journal = out / RESUME / "frames.jsonl"
    journal.write_bytes(b"\n".join(journal.read_bytes().split(b"\n")[: count + 1]))
    (out / "scores.csv").unlink()


def main() -> None:
    parser = timing.options(__doc__)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--bundle", type=Path, help="its models and gate take the place of the two in --models")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--outputs", type=int, default=len(OUTPUTS), help="how many kinds of `run` to time")
    arguments = parser.parse_args()
    timing.require_idle_machine()
    logging.getLogger("rbqe").setLevel(logging.ERROR)
    folder, count = timing.models_folder(arguments), arguments.frames
    models = {"yolo": folder / timing.YOLO, "segformer": folder / timing.SEGFORMER}
    gate = Gate(cutoff=0.5, referees=["segformer"])
    if arguments.bundle:
        bundle = Bundle.open(arguments.bundle)
        models, gate = {bundle.primary_name: bundle.require_primary()} | bundle.referees, bundle.gate
    request = ScoringRequest(
        ScoringSpec(tuple(starmap(ModelSpec, models.items())), gate=gate, backend=arguments.backend)
    )
    primary, *referees = [load_predictor(path, arguments.backend) for path in models.values()]
    # One thread each, so that no waiting thread adds to the CPU time that `run` is measured against.
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):
        networks = [load_predictor(path, arguments.backend) for path in models.values()]
    with tempfile.TemporaryDirectory() as scratch:
        clip, out = write_clip(arguments.data, Path(scratch, "clip.mp4"), count), Path(scratch, "out")

        def forward_passes() -> None:
            for frame in Video(clip).frames():
                for network in networks:
                    network.engine(network.spec.prepare(frame.pixels))

        floor = timed(forward_passes)
        print(f"{count} frames on {primary.identity.backend}. `run` includes loading its models.\n")
        timing.print_header("what", "frames a second", "CPU ms a frame", "times the first row", "kB a frame on disk")

        def report(what: str, seconds: tuple[float, float], size: float | None = None) -> None:
            cells = f"{count / seconds[0]:.1f}", f"{1000 * seconds[1] / count:.1f}", f"{seconds[1] / floor[1]:.2f}"
            timing.print_row(what, *cells, f"{size / count / 1000:.1f}" if size else "")

        report("decoding and the forward passes, on one thread", floor)
        for what, outputs in list(OUTPUTS.items())[: arguments.outputs]:
            shutil.rmtree(out, ignore_errors=True)
            run = partial(run_input, clip, request, out, outputs)
            fresh = timed(run)
            report(what, fresh, sum(file.stat().st_size for file in out.rglob("*") if file.is_file()))
            if outputs == RunOutputs("all", overlays=False):
                keep_first_frames(out, round(0.95 * count))
                resumed = timed(run)
                report(f"the same, resumed at 95%: {resumed[0] / fresh[0]:.0%} of its time", resumed)
        monitor, frames = Monitor(primary, dict(zip(gate.referees, referees, strict=True)), gate), Video(clip).frames()
        taken = timing.milliseconds(lambda _: monitor(next(frames).pixels), range(count))
    median, worst = np.percentile(taken, [50, 99])
    print(
        f"\n`Monitor` with decoding: {1000 / np.mean(taken):.1f} frames a second. "
        f"A frame takes {median:.1f} ms at the median, and {worst:.1f} ms at the 99th percentile."
    )
    if arguments.bundle:
        command = [sys.executable, "-c", "import rbqe, sys; rbqe.Monitor.load(sys.argv[1])", arguments.bundle]
        starts = timing.milliseconds(lambda _: subprocess.run(command, check=True, capture_output=True), range(3))
        print(f"A new process loads the bundle in {np.median(starts) / 1000:.1f} s.")


if __name__ == "__main__":
    main()
