"""The GPUs of this machine, found without root and remembered until it reboots."""

from __future__ import annotations

import os

from cushim import probe
from cushim.files import identity, listing, read_start, which
from cushim.gpus import in_order, parse_gpu

_COMPUTE_CAPABILITY = (75, 76)  # The driver API's attributes for its major and minor.


def has_driver() -> bool:
    return any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg"))) or bool(which("nvidia-smi"))


def local_gpus() -> tuple[str, ...]:
    """Each kind of GPU that a program started here would see."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and visible.strip() in ("", "-1", "NoDevFiles"):
        return ()
    smi = which("nvidia-smi")
    if not has_driver():
        return ()
    key = [
        *("local GPUs", identity(smi), visible, os.environ.get("SLURM_JOB_ID")),
        read_start("/proc/sys/kernel/random/boot_id", 64),
        [name for name in listing("/dev") if name.startswith("nvidia")],
    ]
    found = probe.remembered(key, lambda: _ask_smi(smi, visible) if smi else _ask_driver())
    return in_order(found or ())


def _ask_smi(smi: str, visible: str | None) -> list[str]:
    status, output = probe.run([smi, "--query-gpu=compute_cap", "--format=csv,noheader"])
    if status:
        return _ask_driver()  # An old nvidia-smi has no such query.
    gpus = [gpu for gpu in map(parse_gpu, output.splitlines()) if gpu]
    indexes = visible.split(",") if visible else []
    if indexes and all(index.isdecimal() and int(index) < len(gpus) for index in indexes):
        return [gpus[int(index)] for index in indexes]
    return gpus


def _ask_driver() -> list[str]:
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    gpus = []
    for device in range(count.value):
        for value, attribute in zip((major, minor), _COMPUTE_CAPABILITY):
            driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
        gpus.append(f"sm_{major.value}{minor.value}")
    return gpus
