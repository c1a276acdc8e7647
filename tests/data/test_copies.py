import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from rbqe.data.datasets.copies import MOST_DIFFERING_BITS, find_copies, perceptual_hash
from rbqe.data.io.images import read_frame


def as_jpeg(frame, size=None, quality=75):
    resized = cv2.resize(frame, size) if size else frame
    return cv2.imdecode(cv2.imencode(".jpg", resized, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def test_the_search_agrees_with_scipys_hamming_distance():
    random = np.random.default_rng(0)
    bits = (random.random(256) < 0.5) ^ (random.random((60, 256)) < 0.04)
    bits[0] = ~bits[1]
    hashes = [np.packbits(row).tobytes().hex() for row in bits]
    expected = cdist(bits[:20], bits, "hamming") * 256 <= MOST_DIFFERING_BITS
    assert 0.2 < expected.mean() < 0.8
    found = [positions.tolist() for positions in find_copies(hashes[:20], hashes)]
    assert found == [np.flatnonzero(row).tolist() for row in expected]
    assert [positions.size for positions in find_copies(hashes[:2], [])] == [0, 0]


@pytest.mark.parametrize(("size", "quality"), [(None, 50), ((352, 352), 75), ((256, 200), 75)])
def test_a_real_frames_jpeg_copy_is_found_and_no_other_videos_frame_is(shared_data, size, quality):
    videos = sorted((shared_data / "PolypGen-video/images").iterdir())
    frames = [read_frame(min(video.iterdir())) for video in videos]
    copies = [perceptual_hash(as_jpeg(frame, size, quality)) for frame in frames]
    found = [positions.tolist() for positions in find_copies(copies, list(map(perceptual_hash, frames)))]
    assert found == [[number] for number in range(12)]
