"""clang compiling CUDA source: its GPUs, its PTX and its relocatable code."""

from __future__ import annotations

from cushim.argv.dialects import LINK
from cushim.call.call import Call
from cushim.call.choice.gpus import target_of
from cushim.call.clang.traits import clang_of, has_program
from cushim.call.job import Job, is_relocatable, link_if_any
from cushim.cuda.gpus import runs_on
from cushim.machine.gpu import local_gpus
from cushim.rules.args import gpu_words, name_the_target
from cushim.rules.finding import Edit, change, explain, note
from cushim.rules.rule import ALWAYS_FAILS, Findings, Phase, on_compile
from cushim.toolkit.abilities import FATBINARY, NVLINK

_CMAKE_GUESSES = ("sm_20", "sm_30", "sm_52", "sm_75")
_DRIVER_CHOICES = ("--offload-new-driver", "--no-offload-new-driver")


@on_compile(
    "arch-spelling",
    cause="a GPU is spelt in a way that this clang rejects: `compute_80`, `80`, or a list",
    repair="rewrites it as one `--offload-arch=sm_NN` for each GPU",
    lasting_fix="write --offload-arch=sm_NN, once for each GPU",
)
def arch_spelling(call: Call, job: Job) -> Findings:
    for arg, gpus in job.by_arg.items():
        if not all(gpu.startswith("sm_") for gpu in gpus):
            continue
        as_list = "," in arg.value and clang_of(call).major < 15
        misspelt = arg.end - arg.start > 1 or not set(gpus) <= set(arg.value.split(","))
        if (as_list or misspelt) and not call.is_probe:
            reason = f"this clang rejects {' '.join(call.command.typed(arg))}"
            yield Edit(reason, replace={arg: gpu_words(call, job, gpus)})


@on_compile(
    "offload-arch",
    cause="no GPU is named and clang's default is unfit, or `native` meets no GPU",
    repair="adds `--offload-arch` with the target GPU",
    lasting_fix="pass --offload-arch=sm_NN",
)
def offload_arch(call: Call, job: Job) -> Findings:
    return name_the_target(call, job)


@on_compile(
    "offload-arch",
    Phase.PREPARE,
    cause="CMake tries clang with an old GPU, which becomes the default of a project that has none",
    repair="leaves that guess out, if its code would not run on the target GPU",
    lasting_fix="pass -DCMAKE_CUDA_ARCHITECTURES=NN",
)
def cmake_guess(call: Call, job: Job) -> Findings:
    identifies = any(arg.value.endswith("CMakeCUDACompilerId.cu") for arg in call.command.sources)
    is_guess = identifies and len(job.named) == 1 and job.named[0][1] in _CMAKE_GUESSES
    targets = (call.settings.arch or local_gpus(call.ctx)) if is_guess else ()
    if not all(runs_on(job.gpus[0], gpu, clang_of(call).embeds_ptx) for gpu in targets):
        yield Edit(f"{job.gpus[0]} is only CMake's guess", replace={job.named[0][0]: []})


@on_compile(
    "embed-ptx",
    cause="a recent clang embeds no PTX, so code for a guessed GPU runs on no later one",
    repair="adds `--cuda-include-ptx=all` when nobody chose the GPU, or `compute_NN` did",
    lasting_fix="name each GPU with --offload-arch, or pass --cuda-include-ptx=all",
)
def embed_ptx(call: Call, job: Job) -> Findings:
    command, clang = call.command, clang_of(call)
    chosen = command.has("--cuda-include-ptx", "--no-cuda-include-ptx")
    if clang.embeds_ptx or chosen or FATBINARY not in job.needs:
        return
    virtual = any("compute_" in arg.value for arg, _ in job.named) and not call.is_probe
    if not virtual and not target_of(call, job).guessed:
        return
    if is_relocatable(command):
        yield note("clang embeds no PTX in relocatable code: name the GPU that it will run on")
    else:
        yield change("with PTX, the code also runs on later GPUs", "--cuda-include-ptx=all")


@on_compile(
    "rdc-new-driver",
    cause="clang before 20 compiles and links `-fgpu-rdc` code with no device link",
    repair="adds `--offload-new-driver`, which has one",
    lasting_fix="pass --offload-new-driver",
)
def rdc_new_driver(call: Call, job: Job) -> Findings:
    clang, link = clang_of(call), link_if_any(call)
    if NVLINK not in job.needs or clang.new_driver or call.command.has(*_DRIVER_CHOICES):
        return
    if not link or not link.line.strict or link.device_links:
        return
    from cushim.binary.device import RELOCATABLE  # A compile needs no reader of objects.

    if clang.major < 15 or any(module.carries(RELOCATABLE) for module in link.modules):
        yield note("these sources get no device link: compile them with -c, and then link")
    else:
        yield change("only clang's new driver links relocatable code", "--offload-new-driver")


@on_compile(
    "linker-wrapper",
    proof=ALWAYS_FAILS,
    cause="clang links CUDA through clang-linker-wrapper, which is in a package of its own",
    repair="adds `--no-offload-new-driver`, unless the code is relocatable",
    lasting_fix="install clang-tools (Debian and Ubuntu: clang-tools-NN)",
)
def linker_wrapper(call: Call, _job: Job) -> Findings:
    command, clang = call.command, clang_of(call)
    uses_it = command.mode == LINK and clang.new_driver and not command.has(_DRIVER_CHOICES[1])
    if not uses_it or not clang.answered or has_program(call, "clang-linker-wrapper"):
        return
    fault = f"this clang {clang.major} has no clang-linker-wrapper"
    if is_relocatable(command) or command.has(_DRIVER_CHOICES[0], "--offload-link"):
        yield explain(f"{fault}, which this link needs", "install clang-tools of that release")
    else:
        yield change(fault, _DRIVER_CHOICES[1])
