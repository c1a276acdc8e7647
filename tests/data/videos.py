"""Made-up videos whose frames show their own number."""

from fractions import Fraction

import av
import numpy as np

_TEXTURE = np.random.default_rng(0).integers(0, 255, (12, 16, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)


def numbered_frame(number):
    """A moving texture, under the number's eight bits as black and white blocks."""
    frame = np.roll(_TEXTURE, number, axis=1)
    frame[:16] = np.unpackbits(np.uint8(number)).repeat(8)[None, :, None] * 255
    return frame


def number_of(pixels):
    return int(np.packbits(pixels[8, 4::8, 1] > 127)[0])


def save_numbered(path, ticks=range(120), codec="libx264", sound_s=0, rate=25, pixel_aspect=None, **options):
    """A frame at each of `ticks`, which count at `rate`, with a keyframe every 12 frames."""
    muxing = {"fflags": "+bitexact"} | ({"cluster_time_limit": "400"} if path.suffix in (".mkv", ".webm") else {})
    with av.open(str(path), "w", container_options=muxing) as container:
        stream = container.add_stream(codec, rate, options={"g": "12", "sc_threshold": "0", "threads": "1"} | options)
        stream.height, stream.width = _TEXTURE.shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        sound = container.add_stream("mp2", 32_000, layout="mono") if sound_s else None
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(numbered_frame(number), format="rgb24")
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, round(32_000 * sound_s)), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 32_000, 0
            container.mux(sound.encode(silence) + sound.encode())
    return path
