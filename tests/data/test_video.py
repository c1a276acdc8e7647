import re
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from rbqe.core.errors import InputError
from rbqe.data.io.video import Video, write_video
from tests.data.videos import number_of, numbered_frame, save_numbered
from tests.made_up_files import disc, frame_of, save_video

FRAMES = [frame_of(disc(20 + 3 * index), disc(100 - 3 * index)) for index in range(30)]


def nearest(pixels):
    return int(np.argmin([np.abs(frame.astype(int) - pixels).mean() for frame in FRAMES]))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "libx264"), ("a.avi", "mjpeg")],
)
def test_frames_in_order_with_times_and_by_seeking(tmp_path, name, codec):
    video = Video(save_video(tmp_path / name, FRAMES, codec=codec))
    assert video.survey() == (30, None)
    frames = list(video.frames())
    assert [nearest(frame.pixels) for frame in frames] == list(range(30))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(30) / 10)
    assert [frame.index for frame in video.frames(10, 13)] == [10, 11, 12]
    for frame in [*frames[::7], *frames[3:6], frames[5]]:
        assert np.array_equal(video.frame_at(frame.index, frame.time_s), frame.pixels)


def test_a_truncated_video_says_so(tmp_path):
    path = save_video(tmp_path / "a.mp4", FRAMES, codec="mjpeg", movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    count, shortfall = Video(path).survey()
    assert 0 < count < 20
    assert "of its 3.0 seconds" in shortfall


def test_a_damaged_frame_keeps_its_place(tmp_path):
    path = save_video(tmp_path / "a.avi", FRAMES, codec="mjpeg")
    with av.open(str(path)) as container:
        packet = bytes(list(container.demux())[12])
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet))))
    frames = list(Video(path).frames())
    assert [frame.index for frame in frames if frame.pixels is None] == [12]
    assert (nearest(frames[13].pixels), frames[12].time_s) == (13, 1.2)


def test_a_rotated_video_comes_upright_as_in_a_player(tmp_path):
    content = bytearray(save_video(tmp_path / "a.mp4", FRAMES[:2]).read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -(1 << 16), 0)
    (tmp_path / "a.mp4").write_bytes(content)
    ours = next(Video(tmp_path / "a.mp4").frames()).pixels
    opencvs = cv2.VideoCapture(str(tmp_path / "a.mp4")).read()[1][..., ::-1]
    assert ours.shape == (128, 96, 3)
    assert np.abs(ours.astype(int) - opencvs).mean() < 3


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda frame: np.rot90(frame, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, 1, 0), lambda frame: frame.transpose(1, 0, 2)),
    ],
)
def test_mirrored_and_turned_videos(tmp_path, matrix, shown):
    path = save_numbered(tmp_path / "a.mp4", range(2))
    stored, content = next(Video(path).frames()).pixels, bytearray(path.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    place = content.index(b"tkhd") + 44
    content[place : place + 20] = struct.pack(">5i", a, b, 0, c, d)
    path.write_bytes(content)
    assert np.array_equal(next(Video(path).frames()).pixels, shown(stored))


def test_pixels_that_are_not_square_are_widened(tmp_path):
    video = Video(save_numbered(tmp_path / "a.mp4", range(2), pixel_aspect=Fraction(2)))
    pixels = next(video.frames(1)).pixels
    assert pixels.shape == (48, 128, 3)
    assert np.abs(pixels[:, ::2].mean(axis=2) - numbered_frame(1).mean(axis=2)).mean() < 15


@pytest.mark.parametrize(
    ("name", "codec", "rate", "step", "fps"),
    [
        ("a.avi", "libx264", 600, 24, 25),
        ("a.avi", "mjpeg", 600, 24, 25),
        ("a.mkv", "libx264", Fraction(30000, 1001), 1, 30000 / 1001),
        ("a.h264", "libx264", 25, 1, 25),
    ],
)
def test_the_rate_is_that_of_the_time_stamps(tmp_path, name, codec, rate, step, fps):
    video = Video(save_numbered(tmp_path / name, range(0, 20 * step, step), codec, rate=rate))
    assert video.fps == pytest.approx(fps)
    assert video.survey() == (20, None)
    assert [frame.time_s for frame in video.frames()] == pytest.approx(np.arange(20) / fps, abs=1e-3)


@pytest.mark.parametrize("name", ["a.ts", "a.m2ts", "a.mkv", "a.mp4"])
@pytest.mark.parametrize("sound_s", [0, 6])
def test_a_pause_in_a_sound_file_is_no_gap(tmp_path, name, sound_s):
    video = Video(save_numbered(tmp_path / name, [*range(30), *range(62, 92)], sound_s=sound_s))
    assert video.survey() == (60, None)
    assert [(frame.index, number_of(frame.pixels)) for frame in video.frames()] == [(n, n) for n in range(60)]


@pytest.mark.parametrize("options", [{}, {"x264-params": "open-gop=1"}, {"x264-params": "intra-refresh=1"}])
@pytest.mark.parametrize("name", ["a.ts", "a.mp4"])
def test_a_later_start_gives_the_same_frames(tmp_path, name, options):
    path = save_numbered(tmp_path / name, range(40), **options)
    with av.open(str(path)) as container:
        plain = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    for start in (0, 11, 12, 23, 25, 39, 40):
        assert np.array_equal([frame.pixels for frame in Video(path).frames(start)], plain[start:])


def test_joined_recordings_whose_clock_restarts_are_counted_through(tmp_path):
    path = save_numbered(tmp_path / "a.ts", range(30))
    path.write_bytes(path.read_bytes() * 2)
    frames = list(Video(path).frames())
    assert [number_of(frame.pixels) for frame in frames] == [*range(30)] * 2
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(60) / 25)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
@pytest.mark.parametrize("sound_s", [0, 5])
@pytest.mark.parametrize("filling", ["zeros", "noise", "nothing"])
def test_after_a_damaged_middle_the_numbers_stay_true(tmp_path, name, sound_s, filling):
    path, random = save_numbered(tmp_path / name, sound_s=sound_s), np.random.default_rng(0)
    whole, sound = path.read_bytes(), [frame.pixels for frame in Video(path).frames()]
    for _ in range(3):
        start, size = (round(random.uniform(*shares) * len(whole)) for shares in ((0.3, 0.5), (0.15, 0.25)))
        patch = {"zeros": bytes(size), "noise": random.bytes(size), "nothing": b""}[filling]
        path.write_bytes(whole[:start] + patch + whole[start + size :])
        video = Video(path)
        frames = list(video.frames())
        assert [frame.index for frame in frames] == list(range(120))
        assert [frame.time_s for frame in frames] == pytest.approx(np.arange(120) / 25 + frames[0].time_s, abs=1e-3)
        lost = [frame.index for frame in frames if frame.pixels is None]
        assert 5 < len(lost) < 70
        assert all(np.array_equal(frame.pixels, sound[frame.index]) for frame in frames if frame.index not in lost)
        assert [frame.index for frame in video.frames(lost[3]) if frame.pixels is None] == lost[3:]
        count, problem = video.survey()
        named = re.search(r"is damaged. It lacks \d+ frames? from (\S+) s to (\S+) s", problem)
        assert count == 120
        assert lost[0] / 25 <= float(named[1]) < float(named[2]) <= (lost[-1] + 1) / 25


@pytest.mark.parametrize(("name", "sound_s"), [("a.mkv", 0), ("a.mkv", 4.8), ("a.ts", 4.8)])
def test_a_video_that_is_cut_off_says_so(tmp_path, name, sound_s):
    path = save_numbered(tmp_path / name, sound_s=sound_s)
    assert Video(path).survey() == (120, None)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 1])
    assert re.search(r"(ends|breaks off) after [23]\.\d", Video(path).survey()[1])
    assert all(frame.pixels is None or number_of(frame.pixels) == frame.index for frame in Video(path).frames())


def test_no_video(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"Cannot read .*a\.mp4 as a video"):
        Video(tmp_path / "a.mp4")


def test_written_video_keeps_uneven_times_and_pads_odd_sides(tmp_path):
    times = [0, 0.04, 0.5, 0.54]
    with write_video(tmp_path / "a.mp4", 25) as add:
        for frame, time_s in zip(FRAMES, times, strict=False):
            add(frame[:95, :127], time_s)
    frames = list(Video(tmp_path / "a.mp4").frames())
    assert [frame.time_s for frame in frames] == times
    assert [nearest(frame.pixels) for frame in frames] == [0, 1, 2, 3]
