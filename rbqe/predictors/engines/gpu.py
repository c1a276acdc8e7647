"""Whether this machine has an NVIDIA GPU, and why PyTorch cannot use one that is there. Neither imports PyTorch."""

import ctypes
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_CUDA_SUCCESS = 0
_DRIVER_FOR_CUDA = {12: 525, 13: 580}
_OTHER_BUILD = "install a PyTorch that is built for it (https://pytorch.org/get-started/locally/)"


def gpu_problem() -> str | None:
    """Sentences for the user if a GPU is present but PyTorch will run on the CPU. None in every other case."""
    driver, build = load_driver(), torch_build()
    if driver is None or build is None:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    major, minor = version.value // 1000, version.value % 1000 // 10
    needed = int(build["cuda"].split(".")[0]) if build.get("cuda") else None
    # A driver runs every CUDA of its own major version. Counting GPUs comes last, since it breaks CUDA after a fork.
    if (needed and needed <= major) or not has_gpu():
        return None
    if needed is None:
        return (
            f"This machine has a GPU, but PyTorch {build['__version__']} is built without CUDA, so it uses the CPU. "
            f"The driver supports CUDA {major}.{minor}: {_OTHER_BUILD}."
        )
    newer = f" to version {_DRIVER_FOR_CUDA[needed]} or later" if needed in _DRIVER_FOR_CUDA else ""
    return (
        f"This machine has a GPU, but its driver is too old for PyTorch {build['__version__']}, which uses the CPU "
        f"instead. PyTorch needs CUDA {needed}, and the driver supports CUDA {major}.{minor}. "
        f"Update the NVIDIA driver{newer}, or {_OTHER_BUILD}."
    )


def has_gpu() -> bool:
    """Whether the driver sees a GPU. `CUDA_VISIBLE_DEVICES` can hide them all."""
    driver, count = load_driver(), ctypes.c_int()
    if driver is None or driver.cuInit(0) != _CUDA_SUCCESS:
        return False
    return driver.cuDeviceGetCount(ctypes.byref(count)) == _CUDA_SUCCESS and count.value > 0


def load_driver() -> Any:
    """NVIDIA's driver library, or None where it is not installed."""
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def torch_build() -> dict[str, Any] | None:
    """The names in `torch.version`, read without the seconds that importing PyTorch takes. None without PyTorch."""
    package = find_spec("torch")
    return runpy.run_path(str(Path(package.origin).with_name("version.py"))) if package and package.origin else None
