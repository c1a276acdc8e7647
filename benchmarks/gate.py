"""The time of one verdict and of a calibration, and the wait between marks in a review of 10,000 frames at 1080p.

The review runs in Chromium, on synthetic frames. Its wait is from a key's press to the next picture's paint.
"""

import argparse
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

from rbqe import Gate
from rbqe.data.io.images import write_image
from rbqe.data.masks.binary import read_mask
from rbqe.gate.decisions.marks import Marks
from rbqe.review.app import review_server
from rbqe.review.cards import Filter
from rbqe.review.session import ReviewSession
from rbqe.scores.lookup import FrameLookup
from rbqe.scores.meta import ModelRecord, ScoresMeta, meta_path
from rbqe.scores.primary import read_primary_scores
from rbqe.scores.write import write_scores
from rbqe.workflows.calibrate import calibrate

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARK_AND_TIME = """async ([marks, pace]) => {
    const waits = [], frame = () => new Promise(requestAnimationFrame);
    for (let n = 0; n < marks; n++) {
        await new Promise((resume) => setTimeout(resume, pace));
        while (!document.body.classList.contains("ready")) await frame();
        const before = document.getElementById("picture"), start = performance.now();
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "w", bubbles: true}));
        do await frame(); while (document.getElementById("picture") === before);
        await new Promise((painted) => setTimeout(painted));
        waits.push(performance.now() - start);
    }
    return waits;
}"""


def report(title: str, milliseconds: list[float]) -> None:
    print(f"| {title} | {median(milliseconds):.2f} | {max(milliseconds):.2f} |")


def timed(title: str, work: Callable[[], object], rounds: int) -> None:
    milliseconds = []
    for _ in range(rounds):
        start = perf_counter()
        work()
        milliseconds.append(1000 * (perf_counter() - start))
    report(title, milliseconds)


def synthetic_table(folder: Path, frames: int) -> Path:
    """Every frame and mask is a link to one file, which the page nevertheless reads and draws anew each time."""
    random, (rows, columns) = np.random.default_rng(0), np.indices((1080, 1920))
    texture = cv2.resize(random.integers(0, 256, (270, 480, 3), dtype=np.uint8), (1920, 1080))
    discs = {name: np.hypot(rows - 500, columns - x) < 300 for name, x in (("p", 800), ("r", 1000))}
    for name, pixels in {"frames": texture, **discs}.items():
        original = folder / f"{name}.{'jpg' if name == 'frames' else 'png'}"
        write_image(original, pixels)
        (folder / name).mkdir()
        for number in range(frames):
            (folder / name / f"{number}{original.suffix}").hardlink_to(original)
    path, roles = folder / "scores.csv", {"p": "primary", "r": "referee"}
    models = [ModelRecord(name=name, role=role, masks={"": name}) for name, role in roles.items()]
    ScoresMeta(synthetic=True, models=models, frames={"": "frames"}).save(meta_path(path))
    shared = {"primary": "p", "referee": "r", "primary_empty": False, "referee_empty": False}
    shared["mask_sha256"] = FrameLookup(path).mask_sha256(shared | {"dataset": "", "image": "0"})
    scores = enumerate(random.random(frames))
    write_scores(
        path, [shared | {"image": n, "group": n // 20, "agreement_dice": x, "true_dice": x} for n, x in scores]
    )
    return path


def time_the_review(scores: Path, marks: int, pace: int) -> None:
    """All but the worst frames are marked already, since each mark rewrites the file that holds them all."""
    earlier = Marks(read_primary_scores(scores))
    marked = earlier.frames["agreement_dice"].sort_values().index[2 * marks :].tolist()
    earlier.record(dict.fromkeys(marked, "right"), {at: earlier.mask_sha256(at) for at in marked}, blind=False)
    timed(
        f"review: open the table and {len(marked):,} marks",
        lambda: ReviewSession(read_primary_scores(scores)).state(),
        3,
    )
    session = ReviewSession(read_primary_scores(scores))
    timed("review: list every frame", lambda: session.queue_cards(Filter(stretches=False)), 3)
    server = review_server(session)
    with sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(server.url)
        page.wait_for_selector("body.ready")
        page.uncheck("[name=stretches]")
        page.wait_for_selector(f"#progress:has-text('of {len(session.frames):,} marked')")
        page.wait_for_selector("body.ready:not(.preloading)")
        report(f"review: wait after a mark, one each {pace} ms", page.evaluate(MARK_AND_TIME, [marks, pace]))
        page.wait_for_selector("#latest:not(.saving)")
        browser.close()
        server.should_exit = True
    assert len(Marks(read_primary_scores(scores)).current()) == len(marked) + marks, "Some marks were not saved."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--marks", type=int, default=50)
    parser.add_argument("--pace", type=int, default=500, help="Milliseconds that the reviewer looks at each frame.")
    options = parser.parse_args()
    primary, referee = (read_mask(options.data / "predictions" / model / "1.png") for model in ("isbi2023", "unet"))
    print("| step | median ms | slowest ms |", "|---|---|---|", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        scores, out = synthetic_table(Path(folder), options.frames), Path(folder, "gate.json")
        timed(
            f"calibrate on {options.frames:,} rows",
            lambda: calibrate(scores, referee="r", max_risk=0.1, out=out),
            3,
        )
        gate = Gate.load(out)
        timed("`Gate.judge`, 574×500", lambda: gate.judge(primary, referee), 200)
        time_the_review(scores, options.marks, options.pace)


if __name__ == "__main__":
    main()
