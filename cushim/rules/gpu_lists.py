"""The GPUs that a command names, and that its toolkit or this machine cannot supply."""

from __future__ import annotations

from cushim.base.cure import adapting
from cushim.base.fast_stdlib import Sequence
from cushim.call.call import Call
from cushim.call.choice.gpus import (
    destined_gpus,
    fallback_target,
    is_dropped,
    is_unserved,
    obstacle,
    unserved,
)
from cushim.call.job import FrontEnd, Job
from cushim.cuda.gpus import number, other_name
from cushim.machine.gpu import local_gpus
from cushim.overlay import bridges
from cushim.rules.finding import change, explain, note
from cushim.rules.rule import Findings, Phase, on_compile
from cushim.rules.steps.folders import bridge_of


@on_compile(
    "unsupported-gpu",
    cause="the command names a GPU that the toolkit dropped, or that it or clang does not know",
    lasting_fix="take that GPU out of the build file, or use tools that support it",
)
def unsupported_gpu(call: Call, job: Job) -> Findings:
    if not (gpus := unserved(call, job)):
        return
    needed = [gpu for gpu in gpus if is_destined(call, gpu)]
    first, *others = dict.fromkeys([*needed, *gpus])
    cause, cures = obstacle(call, job, first)
    cause += f" (likewise {', '.join(others)})" if others else ""
    adapt = adapting("let cushim build for the GPUs that are left, or for the target")
    yield explain(cause, adapt if can_be_dropped(call, job, gpus) else None, *cures)


def is_destined(call: Call, gpu: str) -> bool:
    return any(number(gpu) == number(destined) for destined in destined_gpus(call))


def can_be_dropped(call: Call, job: Job, gpus: Sequence[str]) -> bool:
    """Not a GPU that the code must run on. And none takes the place of one that is too new."""
    lost = [gpu for gpu in gpus if not renamed(call, job, gpu)]
    if job.kind == FrontEnd.SYCL or any(is_destined(call, gpu) for gpu in lost):
        return False
    return len(lost) < len(job.gpus) or all(is_dropped(call, job, gpu) for gpu in lost)


def renamed(call: Call, job: Job, gpu: str) -> str:
    """What this toolkit calls an unserved GPU, if it has another name for it."""
    return (
        other_name(gpu) if other_name(gpu) and not is_unserved(call, job, other_name(gpu)) else ""
    )


@on_compile(
    "cmake-native",
    Phase.REFINE,
    cause="CMake asks this machine what `native` means, and it has no GPU",
    repair="has CMake's test program answer with the GPU that was chosen",
    lasting_fix="pass -DCMAKE_CUDA_ARCHITECTURES=NN",
)
def cmake_native(call: Call, job: Job) -> Findings:
    if not any(arg.value.endswith("/CMakeCUDACompilerABI.cu") for arg in call.command.sources):
        return
    gpus = call.settings.arch or (fallback_target(call, job).gpus if call.settings.adapt else ())
    if gpus and not local_gpus(call.ctx):
        folder, step = bridge_of(call.ctx, bridges.pretended_gpus(gpus))
        if (header := f"{folder}/{bridges.GPUS_HEADER}") not in call.command.values("-include"):
            yield change(f"`native` is to mean {', '.join(gpus)}", "-include", header, steps=[step])


@on_compile(
    "misses-gpu",
    Phase.LOAD,
    cause="nothing that the command makes runs on the target GPU, which may be meant",
    lasting_fix="add that GPU to the build's own list, or build with --adapt",
)
def misses_gpu(call: Call, job: Job) -> Findings:
    if not job.named or not job.makes_code or call.is_probe:
        return
    unnamed = [gpu for gpu in destined_gpus(call) if gpu not in job.gpus]
    if not unnamed:
        return
    from cushim.call.codes import codes_of, runs_there

    codes = codes_of(call, job)
    if missed := [gpu for gpu in unnamed if codes and not runs_there(call, job, codes, gpu)]:
        yield note(f"nothing that this command makes will run on {', '.join(missed)}")
