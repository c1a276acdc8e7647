"""How many threads an engine may use."""

import os

import cv2


def engine_threads() -> int:
    """The value of `OMP_NUM_THREADS`, which PyTorch also obeys. If it is not set, 0, which means all cores."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return int(wanted) if wanted.isdecimal() else 0


def usable_cores() -> int:
    return engine_threads() or cv2.getNumberOfCPUs()


def leaves_half_the_cores(threads: int) -> bool:
    """Whether a second model can run beside this one without either waiting for a core."""
    return 0 < 2 * threads <= cv2.getNumberOfCPUs()
