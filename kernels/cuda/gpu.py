"""Finds a GPU that kernels can run on."""

import ctypes
from typing import Optional, Tuple

NO_DRIVER = "no NVIDIA driver found"


def has_driver() -> bool:
    """Looks for the driver's library without starting it, which is far quicker than asking Numba."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def find_gpu() -> Tuple[Optional[str], str]:
    """Returns the GPU's name, or None and the reason why there is none."""
    if not has_driver():
        return None, NO_DRIVER
    try:
        from numba import cuda

        if not cuda.is_available():
            return None, "the NVIDIA driver shows no GPU, or the CUDA compiler (the `cuda` extra) is missing"
        name = cuda.get_current_device().name
    except Exception as error:  # a broken CUDA install fails in many ways
        return None, f"CUDA does not start: {' '.join(str(error).split())}"
    return name.decode() if isinstance(name, bytes) else name, ""
