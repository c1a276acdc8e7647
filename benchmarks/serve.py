"""`rbqe serve` under load: whether its answers equal `Monitor`'s, its memory over time, and its throughput.

Each client sends the JPEG files of PolypGen-video as one stream, as fast as they are answered. The clients run on the
same machine as the service, and so take some of its cores.
"""

import json
import logging
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from time import monotonic, process_time

import numpy as np
import psutil

from benchmarks import timing
from rbqe import Gate, Monitor
from rbqe.data.io.images import decode_frame
from rbqe.pipeline.monitor import Observation
from rbqe.pipeline.stream.state import StreamState
from rbqe.workflows.bundle import write_bundle

FIELDS = ("verdict", "reason", "gate_score", "estimated_dice", "error")
FPS, MEMORY_SAMPLES = 25, 10


def bundle_of(models: Path, folder: Path) -> Path:
    gate = Gate(cutoff=0.7, referees=["segformer"])
    write_bundle(folder, gate, ("yolo", models / timing.YOLO), {"segformer": models / timing.SEGFORMER})
    return folder


def monitor_rows(monitor: Monitor, files: list[bytes], rounds: int) -> dict[str, tuple[float, float]]:
    """Frames a second and CPU milliseconds a frame, with and without the decoding that the service cannot skip."""
    frames, rows = [decode_frame(content) for content in files], {}
    for title, feed in (
        ("Monitor, on arrays", frames.__getitem__),
        ("Monitor, with decoding", lambda n: decode_frame(files[n])),
    ):
        start, cpu = monotonic(), process_time()
        for number in range(rounds * len(files)):
            monitor(feed(number % len(files)))
        done = rounds * len(files)
        rows[title] = done / (monotonic() - start), 1000 * (process_time() - cpu) / done
    return rows


def post(connection: HTTPConnection, content: bytes, query: str = "") -> dict:
    connection.request("POST", f"/v1/judge{query}", content)
    return json.loads(connection.getresponse().read())


def follow(
    port: int, client: int, files: list[bytes], expected: list[Observation], gate: Gate, end: float
) -> tuple[list[float], int]:
    """One client's seconds for each answer, and the number of answers that were not `Monitor`'s."""
    stream, seconds, wrong = StreamState(gate, FPS), [], 0
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for number in count(client * 7):
            if (start := monotonic()) > end:
                break
            answer, seen = (
                post(connection, files[number % len(files)], f"?stream={client}"),
                expected[number % len(files)],
            )
            seconds.append(monotonic() - start)
            place, update = stream.next_frame, stream.update(seen)
            state = {"frame": place, "alarm": update.alarm, "drift": update.drift, "frozen": update.frozen}
            wrong += answer.get("stream") != state or any(answer[name] != getattr(seen, name) for name in FIELDS)
    return seconds, wrong


def measure(bundle: Path, files: list[bytes], clients: int, seconds: float) -> None:
    monitor = Monitor.load(bundle, fps=FPS)
    expected = [monitor(decode_frame(content)) for content in files]
    rows = monitor_rows(monitor, files, rounds=max(1, round(seconds / 60)))
    command = [sys.executable, "-m", "rbqe", "serve", str(bundle), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            assert service.stdout is not None
            port, process = (
                int(service.stdout.readline().rpartition(":")[2].partition(".")[0]),
                psutil.Process(service.pid),
            )
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                # A network is compiled for each shape of frame when it first meets it.
                for content in files:
                    post(connection, content)
            start, cpu, memory = monotonic(), sum(process.cpu_times()[:2]), []
            with ThreadPoolExecutor(clients) as threads:
                running = [
                    threads.submit(follow, port, n, files, expected, monitor.gate, start + seconds)
                    for n in range(clients)
                ]
                while wait(running, seconds / MEMORY_SAMPLES).not_done:
                    memory.append(process.memory_info().rss / 1e6)
            taken = np.concatenate([client.result()[0] for client in running])
            rate, cpu = len(taken) / (monotonic() - start), sum(process.cpu_times()[:2]) - cpu
        finally:
            service.terminate()
    rows[f"rbqe serve, {clients} clients"] = rate, 1000 * cpu / len(taken)
    timing.print_header("route", "frames a second", "of Monitor's on arrays", "CPU time a frame, ms")
    for title, (own_rate, milliseconds) in rows.items():
        timing.print_row(
            title, f"{own_rate:.1f}", f"{own_rate / rows['Monitor, on arrays'][0]:.0%}", f"{milliseconds:.1f}"
        )
    wrong, (median, slowest) = sum(client.result()[1] for client in running), 1000 * np.percentile(taken, [50, 99])
    print(f"\n{len(taken) - wrong:,} of {len(taken):,} answers equal Monitor's, alarms and drift included.")
    print(f"An answer takes {median:.0f} ms at the median and {slowest:.0f} ms at the 99th percentile, with its wait.")
    print(f"The service's memory at each tenth of the run, in MB: {', '.join(f'{size:.0f}' for size in memory)}")
    if wrong:
        raise SystemExit(1)


def main() -> None:
    parser = timing.options(__doc__)
    parser.add_argument("--bundle", type=Path, help="default: one of the YOLO and the SegFormer of --models")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--frames", type=int, default=200)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    paths = timing.spread(sorted((arguments.data / "PolypGen-video" / "images").rglob("*.jpg")), arguments.frames)
    with tempfile.TemporaryDirectory() as scratch:
        bundle = arguments.bundle or bundle_of(timing.models_folder(arguments), Path(scratch))
        measure(bundle, [path.read_bytes() for path in paths], arguments.clients, arguments.seconds)


if __name__ == "__main__":
    main()
