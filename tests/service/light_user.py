"""Uses a real light install as its users do, in the current folder. `.ci/check-install` runs it."""

import csv
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import av

from rbqe import Monitor
from tests.service.bundles import SIZE, png, serving, toy_bundle, toy_frame

RBQE = Path(sys.executable).with_name("rbqe")
FRAMES = [toy_frame(shift) for shift in [0] * 5 + [15] * 5]
VERDICTS = ["accept"] * 5 + ["review"] * 5


def prepare():
    toy_bundle(Path())
    with av.open("clip.mp4", "w") as video:
        stream = video.add_stream("libx264", rate=10, height=SIZE[0], width=SIZE[1], options={"crf": "5"})
        for frame in [*(av.VideoFrame.from_ndarray(frame, "rgb24") for frame in FRAMES), None]:
            video.mux(stream.encode(frame))


def check():
    assert not any(map(find_spec, ("torch", "ultralytics", "hydra", "onnx")))

    subprocess.run([RBQE, "run", "clip.mp4", "--bundle", "bundle", "--out", "results"], check=True)
    with Path("results/scores.csv").open(encoding="utf-8-sig") as table:
        assert [row["verdict"] for row in csv.DictReader(table)] == VERDICTS

    monitor = Monitor.load("bundle")
    assert [monitor(frame).verdict for frame in FRAMES] == VERDICTS

    with serving([RBQE], "bundle") as (address, _):
        answers = [build_opener(ProxyHandler({})).open(f"{address}/v1/judge", png(frame)) for frame in FRAMES]
        assert [json.load(answer)["verdict"] for answer in answers] == VERDICTS

    refused = subprocess.run([RBQE, "demo"], capture_output=True, text=True)
    assert "`pip install .`" in refused.stderr and "Traceback" not in refused.stderr, refused.stderr
    print("A bundle runs through run, serve and Monitor in the light install.")


if __name__ == "__main__":
    {"prepare": prepare, "check": check}[sys.argv[1]]()
