import threading
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import rbqe
from rbqe.core.errors import InputError
from rbqe.core.identity import ModelIdentity
from rbqe.gate.record import DriftLimit, Models
from tests.made_up_files import disc, frame_of

GATE = rbqe.Gate(cutoff=0.8, referees=["mine"])
NONE = disc(radius=0)
FRAMES = {
    ".": frame_of(disc(), disc()),
    "x": frame_of(disc(), disc(80)),
    "m": frame_of(NONE, disc()),
    "u": frame_of(disc(), NONE),
    "0": frame_of(NONE, NONE),
}


def red(frame):
    return frame[..., 0] > 127


def green(frame):
    return frame[..., 1] / 255


class Known:
    def __init__(self, weights, function=red):
        self.identity, self.function = ModelIdentity(weights_sha256=weights, backend="toy"), function

    def __call__(self, frame):
        return self.function(frame)


def watch(pattern, **options):
    monitor = rbqe.Monitor(red, {"mine": green}, GATE, **options)
    seen = [monitor(FRAMES[letter]) for letter in pattern]
    return monitor, seen, "".join("!" if each.alarm else "." for each in seen)


def test_verdicts():
    _, seen, _ = watch(".xmu0")
    assert [each.reason for each in seen] == ["agree", "disagree", "possible_miss", "unconfirmed", "both_empty"]
    assert [each.verdict for each in seen] == ["accept", "review", "review", "review", "nothing_found"]
    assert np.array_equal(seen[1].referees["mine"].mask, disc(80))


def test_odd_frames_neither_raise_nor_end_the_alarm():
    monitor, seen, alarms = watch("..x.....xxmx.xxx......x..", fps=10)
    assert alarms == "..........!!!!!!!!!......"
    assert seen[2].verdict == "review"
    (event,) = monitor.events
    assert (event.start_s, event.end_s, event.frames, event.flagged_frames) == (0.8, 1.6, 8, 7)
    assert event.reason == "disagree"
    monitor.reset()
    assert monitor.events == []


def test_the_window_follows_the_frame_rate():
    assert "!" in watch("xxxxx")[2]
    assert "!" not in watch("xxxxx", fps=60)[2]


def test_an_event_takes_the_given_times():
    monitor = rbqe.Monitor(red, green, GATE, fps=10)
    for time_s in (5.0, 5.1, 5.4):
        monitor(FRAMES["x"], time_s)
    assert (monitor.events[0].start_s, monitor.events[0].end_s) == (5.0, 5.5)


@pytest.mark.parametrize(
    ("referee", "cause"),
    [
        (lambda frame: 1 / 0, "ZeroDivisionError"),
        (lambda frame: None, "height × width"),
        (lambda frame: np.full(frame.shape[:2], np.nan), "NaN"),
        (lambda frame: np.ones((50, 50), bool), "padding or stretching"),
    ],
)
def test_a_failing_model_is_never_accepted(referee, cause, caplog):
    monitor = rbqe.Monitor(red, referee, GATE)
    seen = [monitor(FRAMES["."]) for _ in range(5)]
    assert {(each.verdict, each.reason) for each in seen} == {("review", "error")}
    assert cause in seen[0].error
    assert seen[-1].alarm
    assert caplog.text.count(cause) == 1


@pytest.mark.parametrize("frame", [None, FRAMES["."][..., :2], FRAMES["."] / 128 - 1, FRAMES["."] * np.nan, "a.png"])
def test_a_bad_frame_does_not_end_the_stream(frame):
    monitor = rbqe.Monitor(red, green, GATE)
    assert [monitor(frame).reason, monitor(FRAMES["."]).reason] == ["error", "agree"]


def test_a_smaller_mask_is_resized_and_a_scribbled_frame_is_not_passed_on():
    def scribbling(frame):
        mask, frame[:] = red(frame)[::2, ::2], 0
        return mask

    frame = FRAMES["."].copy()
    assert rbqe.Monitor(scribbling, green, GATE)(frame).verdict == "accept"
    assert np.array_equal(frame, FRAMES["."])


def test_a_coupled_referee_gets_the_primary():
    def echo(frame, primary):
        return primary

    echo.coupled = True
    assert rbqe.Monitor(red, echo, GATE)(FRAMES["x"]).score == 1


def test_only_a_referee_that_allows_it_runs_beside_the_primary():
    both = threading.Barrier(2, timeout=10)
    primary, referee = (Known(name, lambda frame: (both.wait(), red(frame))[1]) for name in "ab")
    referee.concurrent = True
    assert rbqe.Monitor(primary, referee, GATE)(FRAMES["."]).verdict == "accept"
    threads = []
    rbqe.Monitor(red, lambda frame: threads.append(threading.current_thread()), GATE)(FRAMES["."])
    assert threads == [threading.current_thread()]


def test_identities():
    models = Models(primary=Known("a").identity, referees={"mine": Known("b").identity})
    gate = GATE.model_copy(update={"models": models})
    assert rbqe.Monitor(Known("a"), Known("b"), gate).verified
    assert not rbqe.Monitor(Known("a"), green, gate).verified
    for referee, message in ((Known("c"), "differs"), (Known("a"), "same weights"), ({"other": green}, "not among")):
        with pytest.raises(InputError, match=message):
            rbqe.Monitor(Known("a"), referee, gate)


def test_drift_is_told_once():
    gate = GATE.model_copy(update={"drift": [DriftLimit(frames=10, usual=0.9, limit=0.7)]})
    monitor = rbqe.Monitor(red, green, gate)
    assert not any(monitor(FRAMES["."]).drift for _ in range(30))
    assert sum(bool(monitor(FRAMES["x"]).drift) for _ in range(30)) == 1


def test_models_that_share_one_buffer_do_not_agree_through_it():
    buffer = np.zeros(NONE.shape, dtype=bool)

    def into_buffer(channel):
        return lambda frame: np.greater(frame[..., channel], 127, out=buffer)

    monitor = rbqe.Monitor(into_buffer(0), into_buffer(1), GATE)
    first = monitor(frame_of(disc(30), disc(95)))
    assert (first.score, first.verdict) == (0, "review")
    monitor(FRAMES["0"])
    assert np.array_equal(first.referees["mine"].mask, disc(95))


def test_a_camera_may_overwrite_its_frame_while_the_models_run():
    frame = frame_of(disc(30), disc(95))

    def interrupted(own):
        frame[:] = frame_of(disc(30), disc(30))
        return red(own)

    assert rbqe.Monitor(Known("a", interrupted), Known("b", green), GATE)(frame).score == 0


@pytest.mark.parametrize(
    "faulty",
    [
        rbqe.Prediction.from_probabilities(np.full(NONE.shape, np.nan)),
        rbqe.Prediction.from_probabilities(np.full(NONE.shape, -8.0)),
        rbqe.Prediction(NONE, np.full(NONE.shape, np.inf)),
        rbqe.Prediction(NONE, confidence=float("nan")),
    ],
)
def test_impossible_probabilities_are_never_taken_for_an_empty_mask(faulty):
    for primary, referee in ((faulty, NONE), (NONE, faulty)):
        assert rbqe.Monitor(lambda _, own=primary: own, lambda _, own=referee: own, GATE)(FRAMES["0"]).reason == "error"
        assert GATE.judge(primary, referee).reason == "error"


def test_a_hard_mask_under_a_soft_gate_fails_only_its_frame():
    answers = iter([green(FRAMES["."]), disc(), green(FRAMES["."])])
    gate = rbqe.Gate(signal="fused_agreement", cutoff=0.1, referees=["mine"])
    monitor = rbqe.Monitor(lambda frame: frame[..., 0] / 255, lambda _: next(answers), gate)
    seen = [monitor(FRAMES["."]) for _ in range(3)]
    assert [each.reason for each in seen] == ["agree", "error", "agree"]
    assert "needs the models' probabilities" in seen[1].error


@pytest.mark.parametrize("fps", [Fraction(30000, 1001), np.int64(30), np.float32(29.97), Decimal("29.97")])
def test_any_kind_of_number_is_a_rate(fps):
    monitor, _, alarms = watch("x" * 6, fps=fps)
    assert alarms == "....!!"
    assert monitor.events[0].end_s == pytest.approx(0.2, abs=1e-3)


@pytest.mark.parametrize("fps", [0, -1, float("nan"), "25", None, True])
def test_what_is_no_rate_is_refused(fps):
    with pytest.raises(InputError, match="fps must be"):
        watch(".", fps=fps)


def test_two_look_ups_of_one_method_are_twins():
    model = Known(None)
    with pytest.raises(InputError, match="Twins"):
        rbqe.Monitor(model.__call__, model.__call__, GATE)


def test_a_gate_with_no_referee_judges_the_primary_by_its_own_confidence():
    gate = rbqe.Gate(signal="confidence", cutoff=0.8, referees=[])
    seen = [rbqe.Monitor(lambda _, peak=peak: disc() * peak, None, gate)(FRAMES["."]) for peak in (0.9, 0.6, 0.4)]
    assert [(each.verdict, each.reason) for each in seen] == [
        ("accept", "confident"),
        ("review", "unsure"),
        ("nothing_found", "empty"),
    ]
    assert rbqe.Monitor(lambda _: 1 / 0, None, gate)(FRAMES["."]).reason == "error"


def test_a_gate_on_augmented_views_runs_them():
    gate = rbqe.Gate(signal="tta_pairwise_dice", cutoff=0.9, referees=[])
    assert rbqe.Monitor(red, None, gate)(FRAMES["."]).reason == "confident"
    assert rbqe.Monitor(lambda frame: frame[..., 0] > 215, None, gate)(FRAMES["."]).reason == "unsure"


def test_a_gate_of_one_class_judges_that_class():
    gate = rbqe.Gate(cutoff=0.8, referees=["mine"], class_name="organ")
    by_class = [lambda frame, find=find: {"organ": red(frame), "lesion": find(frame)} for find in (red, green)]
    assert rbqe.Monitor(*by_class, gate)(FRAMES["x"]).reason == "agree"
    assert rbqe.Monitor(*by_class, GATE)(FRAMES["x"]).reason == "disagree"
    assert rbqe.Monitor(red, green, gate)(FRAMES["x"]).reason == "disagree"


def test_a_model_that_hangs_misses_the_deadline_and_gets_no_frame_until_it_returns():
    released, calls = threading.Event(), []

    def hanging(frame):
        calls.append(frame)
        released.wait()
        return green(frame)

    monitor = rbqe.Monitor(red, hanging, GATE, deadline=0.05)
    seen = [monitor(FRAMES["."]) for _ in range(3)]
    assert {(each.verdict, each.reason) for each in seen} == {("review", "error")}
    assert "deadline" in seen[0].error
    assert len(calls) <= 1
    released.set()
    # The late answer belongs to an earlier frame, and must not be given for this one.
    later = (monitor(FRAMES["x"]).reason for _ in range(2000))
    assert next(reason for reason in later if reason != "error") == "disagree"
