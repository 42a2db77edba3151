"""OpenMP offload with clang: the GPU, the device runtime, the link and the host runtime."""

from __future__ import annotations

import os

from cushim.argv.parse import Arg
from cushim.base.files import find_in, same_file
from cushim.call.call import Call
from cushim.call.choice.gpus import target_of
from cushim.call.choice.toolkit import choice_of
from cushim.call.clang.clang_search import outdates_openmp_runtime
from cushim.call.clang.openmp import host_runtime, runtime_for
from cushim.call.clang.traits import clang_of
from cushim.call.job import Job, link_if_any, openmp_targets
from cushim.cuda.gpus import NATIVE
from cushim.machine.loader import loader_finds
from cushim.rules.args import gpu_words, name_the_target
from cushim.rules.finding import Edit, change, explain, note
from cushim.rules.rule import Findings, Phase, on_compile
from cushim.rules.run_paths import run_path_words
from cushim.toolkit.abilities import NVLINK, label

_RUNTIME_OPTION = "--libomptarget-nvptx-bc-path"


@on_compile(
    "openmp-arch",
    cause="OpenMP offload names no GPU on a machine with none, or in a spelling that is not heeded",
    repair="names the GPU as this clang wants it; a lone `native` may mean AMD, so needs `arch`",
    lasting_fix="pass --offload-arch=sm_NN (clang 14: -Xopenmp-target -march=sm_NN)",
)
def openmp_arch(call: Call, job: Job) -> Findings:
    major = clang_of(call).major

    def is_unheard(arg: Arg) -> bool:
        too_early = arg.name == "--offload-arch" and major < 15
        return arg.name == "-march" or (too_early and bool(openmp_targets(call.command)))

    for arg, gpus in job.by_arg.items():
        if is_unheard(arg) and all(gpu not in ("", NATIVE) for gpu in gpus):
            reason = f"{' '.join(call.command.typed(arg))} does not set the GPU for this clang"
            yield Edit(reason, replace={arg: gpu_words(call, job, gpus)})
    # At a link, clang 19 alone takes the GPU from the objects without asking the machine.
    if job.native or (_offloads(call, job) and (job.makes_code or major != 19)):
        yield from name_the_target(call, job)


def _offloads(call: Call, job: Job) -> bool:
    return call.command.has("-fopenmp") and bool(job.named or openmp_targets(call.command))


@on_compile(
    "openmp-runtime",
    cause="clang misses its own OpenMP device runtime, or LIBRARY_PATH leads to a stale one",
    repair=f"adds `{_RUNTIME_OPTION}` with a sound one",
    lasting_fix=f"pass {_RUNTIME_OPTION}=LLVM/lib, or install this clang's libomp-dev package",
)
def openmp_runtime(call: Call, job: Job) -> Findings:
    clang = clang_of(call)
    if not job.makes_code or call.command.has("-nogpulib", _RUNTIME_OPTION):
        return
    runtimes = [runtime_for(call, gpu) for gpu in target_of(call, job).gpus]
    unfit = next((runtime for runtime in runtimes if runtime.fault or not runtime.found), None)
    if not unfit:
        return
    state = f"{unfit.found} {unfit.fault}" if unfit.found else f"clang does not find {unfit.name}"
    files = {runtime.replacement for runtime in runtimes}
    if all(files):
        path = files.pop() if len(files) == 1 else os.path.dirname(unfit.replacement)
        yield change(f"the device runtime is unfit: {state}", f"{_RUNTIME_OPTION}={path}")
        return
    cure = f"install the libomp development package of LLVM {clang.major}, or use another clang"
    sure = clang.answered and (unfit.unreadable or not unfit.found)
    yield explain(f"no usable OpenMP device runtime: {state}", cure, sure=sure)


@on_compile(
    "openmp-newer-toolkit",
    cause="before LLVM 21, the OpenMP runtime cannot load CUDA 13's code, and runs it on the host",
    lasting_fix="use CUDA 12, or clang 21 or later",
)
def openmp_newer_toolkit(call: Call, job: Job) -> Findings:
    toolkit = choice_of(call, job).toolkit
    if toolkit and NVLINK in job.needs and outdates_openmp_runtime(call, job, toolkit):
        yield note(
            f"the runtime of LLVM {clang_of(call).major} cannot load code of {label(toolkit)}, "
            "so the program will run on the host: install CUDA 12, or use clang 21 or later"
        )


@on_compile(
    "openmp-link",
    cause="the objects hold OpenMP device code, and the link has no offload options",
    repair="adds `-fopenmp` and the objects' GPUs",
    lasting_fix="give the link the same -fopenmp and --offload-arch as the compiles",
)
def openmp_link(call: Call, job: Job) -> Findings:
    command = call.command
    if job.object_gpus and not _offloads(call, job) and not command.has("--offload-link"):
        words = [] if command.has("-fopenmp") else ["-fopenmp"]
        words += [] if job.named else gpu_words(call, job, job.object_gpus)
        yield change(
            f"the objects hold OpenMP device code for {', '.join(job.object_gpus)}", *words
        )


@on_compile(
    "openmp-run-path",
    Phase.LOAD,
    cause="clang links libomptarget from its own folder, where the loader does not look",
    repair="adds an RPATH to that folder",
    lasting_fix="pass -Wl,-rpath,LLVM/lib",
)
def openmp_run_path(call: Call, _job: Job) -> Findings:
    link = link_if_any(call)
    declined = call.command.has("-static", "-fno-rtlib-add-rpath", "-fno-openmp-implicit-rpath")
    if not link or declined or clang_of(call).major in (15, 16):  # These two add it themselves.
        return
    library = host_runtime(call)
    chosen = find_in(link.line.folders, "libomptarget.so")
    if not library or (chosen and not same_file(chosen, library)):
        return
    if not loader_finds(call.ctx, os.path.basename(library), link.line.run_path):
        words = run_path_words(call, link, library)
        yield Edit(f"the program would not find {library} when it starts", last=words)
