"""The same request in each driver's own spelling."""

from __future__ import annotations

from cushim.argv.dialects import COMPILE
from cushim.argv.nvcc_args import gpu_options, linker_words
from cushim.argv.parse import Arg
from cushim.base.fast_stdlib import Sequence
from cushim.call.call import Call
from cushim.call.choice.gpus import target_of
from cushim.call.clang.traits import clang_of
from cushim.call.job import FrontEnd, Job, openmp_targets
from cushim.cuda.gpus import NATIVE
from cushim.rules.finding import Edit
from cushim.rules.rule import Findings

SYCL_BACKEND = "-Xsycl-target-backend=nvptx64-nvidia-cuda"


def gpu_words(call: Call, job: Job, gpus: Sequence[str]) -> list[str]:
    """Options that name these GPUs, or the oldest where the output can be for only one."""
    command = call.command
    if not gpus:
        return []
    if job.kind == FrontEnd.NVCC:
        makes_lto = command.has("-dlto") and (command.mode == COMPILE or command.sources)
        single = makes_lto or command.has("-ptx", "-cubin", "-optix-ir", "-ltoir")
        return gpu_options(gpus[:1] if single else gpus)
    if job.kind == FrontEnd.NVPTX:
        return [f"-march={gpus[0]}"]
    if job.kind == FrontEnd.SYCL:  # A list would build only its first GPU.
        return [word for gpu in gpus for word in (SYCL_BACKEND, f"--offload-arch={gpu}")]
    major = clang_of(call).major
    targets = openmp_targets(command)
    if job.kind == FrontEnd.OPENMP and targets and (major < 16 or len(targets) > 1):
        triple = next((target for target in targets if target.startswith("nvptx")), targets[0])
        return [f"-Xopenmp-target={triple}", f"-march={gpus[0]}"]
    single = command.has("--cuda-device-only") and command.has("-o")
    option = "--offload-arch" if major > 10 else "--cuda-gpu-arch"
    return [f"{option}={gpu}" for gpu in (gpus[:1] if single else gpus)]


def name_the_target(call: Call, job: Job) -> Findings:
    """Add the target GPU to a command that names none, or put it in the place of `native`."""
    target = target_of(call, job)
    if not target.why:
        return
    reason = f"build for {', '.join(target.gpus)}: {target.why}"
    if not job.native:
        yield Edit(reason, add=gpu_words(call, job, target.gpus))
        return

    def resolved(arg: Arg) -> list[str]:
        others = [gpu for gpu in job.by_arg[arg] if gpu not in ("", NATIVE)]
        return gpu_words(call, job, [*others, *target.gpus])

    yield Edit(reason, replace={arg: resolved(arg) for arg in job.native})


def library_words(call: Call, path: str, keep: bool) -> list[str]:
    """A shared library that the program needs always, or only if the link uses it."""
    switch = "--no-as-needed" if keep else "--as-needed"
    return linker_words(call.command, "--push-state", switch, path, "--pop-state")
