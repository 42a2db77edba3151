"""Which front end a command runs, and the job that it gives it."""

from __future__ import annotations

from cushim.argv.dialects import LINK, PREPROCESS, QUERY
from cushim.argv.names import Family
from cushim.argv.parse import CUDA, HIP, PTX
from cushim.base.fast_stdlib import re
from cushim.call.call import Call, once
from cushim.call.job import (
    FrontEnd,
    Job,
    generates_code,
    is_relocatable,
    link_if_any,
    offload_archs,
    openmp_targets,
    unless_waived,
)
from cushim.cuda.gpus import NATIVE, gpu_or_native, parse_gpu
from cushim.toolkit.abilities import FATBINARY, HEADERS, LIBDEVICE, NVLINK, PTXAS


@once
def job_of(call: Call) -> Job | None:
    """None for a command that neither nvcc nor one of clang's NVIDIA front ends takes part in."""
    command = call.command
    if command.mode == QUERY:
        return None
    if call.family == Family.NVCC:
        return _nvcc(call)
    if call.family != Family.CLANG or command.inputs(HIP):
        return None
    if command.value("--target").startswith("nvptx"):
        return _nvptx(call)
    if command.has("-fsycl"):
        from cushim.call.clang.sycl import sycl_job

        return sycl_job(call) if command.mode == LINK or command.has("-fsycl-targets") else None
    return _cuda(call) if command.inputs(CUDA) else _openmp(call)


def handles_device_code(call: Call) -> bool:
    if call.family == Family.CMAKE:
        return False
    if call.family == Family.PGI:
        from cushim.call.pgi import in_gpu_mode

        if in_gpu_mode(call.command):
            return True
    job = job_of(call)
    if job and (job.kind != FrontEnd.NVCC or job.makes_code):
        return True
    link = link_if_any(call)
    return bool(link and link.modules)


def _cuda(call: Call) -> Job | None:
    command = call.command
    if command.has("--offload") and "nvptx" not in command.value("--offload"):
        return None
    side = command.last("--cuda-host-only", "--cuda-device-only", "--cuda-compile-host-device")
    only = side.name.split("-")[3] if side else ""
    pieces = [HEADERS] if only == "host" else [HEADERS, LIBDEVICE]
    if generates_code(command) and only == "device":
        pieces += [] if command.has("-S") else [PTXAS]
    elif generates_code(command) and only != "host":
        pieces += [PTXAS, FATBINARY]
        pieces += [NVLINK] if command.mode == LINK and is_relocatable(command) else []
    link = link_if_any(call)
    named, held = tuple(offload_archs(command)), link.gpus_to_link if link else ()
    makes_code = only != "host" and command.mode != PREPROCESS
    return Job(FrontEnd.CLANG_CUDA, unless_waived(command, *pieces), named, makes_code, held)


def _openmp(call: Call) -> Job | None:
    command = call.command
    targets = openmp_targets(command)
    named = offload_archs(command)
    for arg in command.args:
        for_nvidia = arg.name == "-Xopenmp-target" or arg.name.startswith("-Xopenmp-target=nvptx")
        if for_nvidia and (match := re.fullmatch(r"-(?:march|-offload-arch)=(\w+)", arg.value)):
            named.append((arg, gpu_or_native(match[1])))
    named += [(arg, arg.value) for arg in command.all("-march") if arg.value.startswith("sm_")]
    if any(target.startswith("nvptx") for target in targets):
        asked = True
        named = [pair for pair in named if pair[1] or len(targets) == 1]
    else:
        # `native` alone may mean an AMD GPU, unless the user has set an NVIDIA one.
        asked = any(gpu.startswith("sm_") or (gpu and call.settings.arch) for _, gpu in named)
        asked = asked and not targets
    link = link_if_any(call)
    held = link.openmp_gpus if link else ()
    # The options that such a link must be given also offload the sources on its line.
    offloads = (asked and command.has("-fopenmp")) or (held and not command.has("--offload-link"))
    compiles = bool(offloads and command.sources)
    if not (compiles or held):
        return None
    pieces = [LIBDEVICE] if compiles else []
    stays_bitcode = command.has("-foffload-lto", "-fopenmp-target-jit")
    if compiles and generates_code(command) and not stays_bitcode:
        pieces += [] if command.has("-S") and command.has("--cuda-device-only") else [PTXAS]
    if command.mode == LINK and not command.has("-fopenmp-target-jit"):
        pieces.append(NVLINK)
    return Job(FrontEnd.OPENMP, unless_waived(command, *pieces), tuple(named), compiles, held)


def _nvptx(call: Call) -> Job:
    """clang with nvptx as its only target, for LLVM IR or for freestanding C."""
    from cushim.call.sources import wants_libdevice

    command = call.command
    pieces = [LIBDEVICE] if wants_libdevice(call) else []
    compiles = generates_code(command) and bool(command.sources)
    if compiles and not command.has("-S", "-flto"):
        pieces.append(PTXAS)
    if command.mode == LINK:
        pieces.append(NVLINK)
    arg = command.last("-march", "-mcpu")
    named = ((arg, gpu_or_native(arg.value)),) if arg else ()
    return Job(FrontEnd.NVPTX, tuple(pieces), named, compiles)


def _nvcc(call: Call) -> Job:
    command = call.command
    last_arch = command.all("-arch")[-1:]
    named = []
    for arg in (*last_arch, *command.all("-code", "-gencode")):
        gpus = [parse_gpu(text) for text in re.findall(r"(?:sm|compute|lto)_\w+", arg.value)]
        named += [(arg, gpu) for gpu in gpus or [NATIVE if arg.value == NATIVE else ""]]
    link = link_if_any(call)
    held = link.gpus_to_link if link else ()
    compiles = command.mode != PREPROCESS and bool(command.inputs(CUDA, PTX))
    return Job(FrontEnd.NVCC, (PTXAS,), tuple(named), compiles or bool(held), held)
