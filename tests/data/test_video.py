import struct

import av
import cv2
import numpy as np
import pytest

from rbqe.core.errors import InputError
from rbqe.data.io.video import Video, write_video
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
    for frame in frames[::7]:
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
