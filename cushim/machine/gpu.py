"""This machine's GPUs and driver, found without root and remembered until it reboots."""

from __future__ import annotations

import os

from cushim.base.answers import cached
from cushim.base.context import Context
from cushim.base.fast_stdlib import Any, Callable, NamedTuple, suppress
from cushim.base.files import find_in, identity, listing, read_start
from cushim.base.text import numbers_in
from cushim.cuda.gpus import in_order, parse_gpu
from cushim.cuda.markers import DRIVER_FOLDERS

_COMPUTE_CAPABILITY = (75, 76)  # The driver API's attributes for its major and minor.
_DEVICES = ("/dev/nvidiactl", "/dev/dxg", "/dev/nvgpu", "/dev/nvhost-ctrl-gpu")
_STEERING = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "SLURM_JOB_ID")


def has_driver(ctx: Context) -> bool:
    return any(map(os.path.exists, _DEVICES)) or bool(_smi(ctx))


def local_gpus(ctx: Context) -> tuple[str, ...]:
    """Each kind of GPU that a program started here would see."""
    visible = ctx.env.get("CUDA_VISIBLE_DEVICES")
    # The driver stops reading at the first entry that is neither an index nor a UUID.
    hidden = visible is not None and not visible.strip().startswith((*"0123456789", "GPU-", "MIG-"))
    if hidden or not has_driver(ctx):
        return ()
    return _until_reboot(ctx, "local GPUs", lambda: in_order(_find_gpus(ctx, visible)))


def driver_release(ctx: Context) -> tuple[int, ...]:
    """The newest CUDA whose PTX the driver compiles. Empty if there is no driver to ask."""
    return _until_reboot(ctx, "driver", lambda: _find_release(ctx)) if has_driver(ctx) else ()


def _until_reboot(ctx: Context, what: str, find: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
    boot = read_start("/proc/sys/kernel/random/boot_id", 64)
    devices = [name for name in listing("/dev") if name.startswith("nvidia")]
    key = [what, identity(_smi(ctx)), *map(ctx.env.get, _STEERING), boot, devices]
    return cached(ctx, key, find) or ()


def _smi(ctx: Context) -> str:
    return ctx.which("nvidia-smi") or find_in(["/usr/lib/wsl/lib"], "nvidia-smi")


def _query(ctx: Context, field: str) -> list[str]:
    status, output = ctx.run([_smi(ctx), f"--query-gpu={field}", "--format=csv,noheader"])
    return [] if status else output.split()


def _find_gpus(ctx: Context, visible: str | None) -> list[str]:
    """nvidia-smi is quicker, but only the driver knows which GPU an index means."""
    listed = list(filter(None, map(parse_gpu, _query(ctx, "compute_cap"))))
    if listed and (visible is None or len(set(listed)) == 1):
        return listed
    if (seen := _ask_driver()) or not visible:
        return seen
    by_bus = ctx.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    wanted = tuple(name.strip() for name in visible.split(","))
    return [
        gpu
        for index, (gpu, uuid) in enumerate(zip(listed, _query(ctx, "uuid")))
        if (by_bus and str(index) in wanted)
        or (uuid.startswith("GPU-") and uuid.startswith(wanted))
    ] or listed


def _find_release(ctx: Context) -> tuple[int, ...]:
    import ctypes

    if release := numbers_in(ctx.run([_smi(ctx)])[1], r"CUDA (?:UMD )?Version *: (\d+)\.(\d+)"):
        return release
    driver, version = _driver(), ctypes.c_int()
    if not driver or driver.cuDriverGetVersion(ctypes.byref(version)):
        return ()
    return version.value // 1000, version.value % 1000 // 10


def _driver() -> Any:
    import ctypes

    for name in ("libcuda.so.1", find_in(DRIVER_FOLDERS, "libcuda.so.1")):
        with suppress(OSError):
            return ctypes.CDLL(name) if name else None
    return None


def _ask_driver() -> list[str]:
    import ctypes

    driver = _driver()
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if not driver or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    gpus = []
    for device in range(count.value):
        for value, attribute in zip((major, minor), _COMPUTE_CAPABILITY):
            driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
        gpus.append(f"sm_{major.value}{minor.value}")
    return gpus


class TargetMachine(NamedTuple):
    """The machines that will run the code. Each part is empty if nothing tells."""

    gpus: tuple[str, ...]
    driver: tuple[int, ...]


def target_machine(ctx: Context, gpus: tuple[str, ...], driver: tuple[int, ...]) -> TargetMachine:
    """As the settings describe them, and else as this machine is."""
    return TargetMachine(gpus or local_gpus(ctx), driver or driver_release(ctx))
