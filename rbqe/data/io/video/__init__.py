"""Video files: their frames with numbers and times, and writing one."""

from rbqe.data.io.video.reader import Video, VideoFrame, frame_name
from rbqe.data.io.video.writer import write_video

__all__ = ["Video", "VideoFrame", "frame_name", "write_video"]
