"""What a SYCL command says about NVIDIA GPUs, and whether its driver hears it."""

from __future__ import annotations

from cushim.argv.dialects import LINK, PREPROCESS
from cushim.argv.parse import Arg
from cushim.base.fast_stdlib import NamedTuple, re
from cushim.binary import device
from cushim.call.call import Call, once
from cushim.call.clang.traits import refuses_sycl_target
from cushim.call.job import FrontEnd, Job, link_if_any, offload_archs, unless_waived
from cushim.cuda.gpus import NATIVE, gpu_or_native, in_order, parse_gpu
from cushim.toolkit.abilities import FATBINARY, LIBDEVICE, PTXAS

TRIPLE = "nvptx64-nvidia-cuda"
BACKEND = "-Xsycl-target-backend"
_ALIAS = "nvidia_gpu_"


class Request(NamedTuple):
    arg: Arg
    gpus: tuple[str, ...]
    heard: bool  # False if the driver ignores or rejects this spelling.


def targets_of(call: Call) -> list[str]:
    return [target for target in call.command.value("-fsycl-targets").split(",") if target]


def is_nvidia(target: str) -> bool:
    return target.startswith(("nvptx64", _ALIAS))


def is_misspelt(call: Call, target: str) -> bool:
    if target.startswith(_ALIAS):
        return bool(gpu_in(target)) and refuses_sycl_target(call, target)
    return target.startswith((f"{TRIPLE}-sm_", f"{TRIPLE}-sycldevice"))


def gpu_in(target: str) -> str:
    return parse_gpu("sm_" + target.partition("sm_")[2]) if is_nvidia(target) else ""


@once
def requests_of(call: Call) -> list[Request]:
    """Each option, other than -fsycl-targets, that tries to name a GPU."""
    command = call.command
    requests = []
    for arg in command.args:
        name, _, triple = arg.name.partition("=")
        match = re.fullmatch(r"(--offload-arch|--cuda-gpu-arch|-march)=([\w,]+)", arg.value)
        if name not in (BACKEND, "-Xs") or not match or (triple and not is_nvidia(triple)):
            continue
        gpus = tuple(map(gpu_or_native, match[2].split(",")))
        addressed = triple == TRIPLE if triple else len(targets_of(call)) == 1
        plain = match[1] != "-march" and gpus == (match[2],) and gpus != (NATIVE,)
        if all(gpus):
            requests.append(Request(arg, gpus, name == BACKEND and addressed and plain))
    bare = offload_archs(command)
    for arg in dict(bare):
        gpus = tuple(gpu for other, gpu in bare if other == arg)
        if all(gpus):
            requests.append(Request(arg, gpus, command.has("--offload-new-driver")))
    return requests


def sycl_job(call: Call) -> Job | None:
    command = call.command
    link = link_if_any(call)
    held = link.gpus_of(device.SYCL) if link else ()
    targets = targets_of(call)
    if not (any(map(is_nvidia, targets)) if targets else held):
        return None
    arg = command.last("-fsycl-targets")
    named = [(arg, gpu) for gpu in map(gpu_in, targets) if arg and gpu]
    named += [(request.arg, gpu) for request in requests_of(call) for gpu in request.gpus]
    # The compile leaves bitcode. ptxas and fatbinary run only at the link.
    pieces = (LIBDEVICE, PTXAS, FATBINARY) if command.mode == LINK else (LIBDEVICE,)
    makes_code = command.mode != PREPROCESS
    return Job(FrontEnd.SYCL, unless_waived(command, *pieces), tuple(named), makes_code, held)


def dropped_gpus(call: Call, linked: tuple[str, ...]) -> tuple[str, ...]:
    """The GPUs of objects that would lose all their kernels in a link for `linked` alone."""
    link = link_if_any(call)
    each = [
        {image.gpu for image in module.images if image.carrier == device.SYCL and image.gpu}
        for module in (link.modules if link else ())
    ]
    return in_order(gpu for gpus in each if gpus.isdisjoint(linked) for gpu in gpus)
