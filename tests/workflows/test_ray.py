"""`rbqe run --ray` on a real Ray cluster of two nodes, both on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.made_up_files import SIZE, disc, frame_of, read_rows, save_video
from tests.toy_models import save_channel_model

pytest.importorskip("ray", reason="needs Ray")

FRAMES = 12
CLUSTER = """
import sys
from rbqe.experiment.private_ray import PrivateRay

PrivateRay()
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "object_store_memory": 80_000_000}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
WITNESS = '''
import os, time
from pathlib import Path
import ray, rbqe

@rbqe.signal(better="higher")
def witness(primary):
    """Notes each frame's node, waits until both nodes work, and kills its worker once."""
    with open("frames.txt", "a") as file:
        print(ray.get_runtime_context().get_node_id(), file=file)
    for _ in range(600):
        if len(set(Path("frames.txt").read_text().split())) < 2:
            time.sleep(0.2)
    if len(Path("frames.txt").read_text().split()) > 15 and not os.path.exists("killed"):
        os.mkdir("killed")
        os.kill(os.getpid(), 9)
    return 1
'''


@pytest.fixture
def address():
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as cluster:
        yield cluster.stdout.readline().strip()


def test_two_nodes_give_one_table_and_a_killed_worker_loses_no_finished_frame(address, rbqe_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    videos = [f"{name}.mp4" for name in "abc"]
    for shift, video in enumerate(videos):
        save_video(Path(video), [frame_of(disc(), disc(60 + shift + step)) for step in range(FRAMES)])
    Path("broken.mp4").write_bytes(b"junk")
    Path("witness.py").write_text(WITNESS)
    primary, referee = (save_channel_model(Path(name), channel, SIZE) for channel, name in enumerate(("red", "green")))
    command = ["run", *videos, "broken.mp4", "--primary", primary, "--referee", referee, "--backend", "onnxruntime"]
    ended = subprocess.run(
        [sys.executable, "-m", "rbqe", *command, "--plugin", "witness", "--ray", address, "--out", "spread"],
        env=os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert (ended.returncode, "broken: Cannot read" in ended.stdout) == (1, True), ended.stderr
    nodes = Path("frames.txt").read_text().split()
    assert Path("killed").exists()
    assert len(set(nodes)) == 2
    # Only the frame that was in the middle of being measured is done twice.
    assert len(nodes) == 3 * FRAMES + 1
    rbqe_cli(*command, "--out", "serial")
    serial = [row | {"witness": "1.0"} for row in read_rows(Path("serial/scores.csv"))]
    assert read_rows(Path("spread/scores.csv")) == serial
    assert [row["group"] for row in serial[::FRAMES]] == ["a", "b", "c"]
