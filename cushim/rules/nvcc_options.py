"""What an nvcc command leaves out, or says in gcc's words."""

from __future__ import annotations

from cushim.argv.dialects import LINK
from cushim.argv.nvcc_args import host_arguments
from cushim.argv.parse import CUDA
from cushim.base.fast_stdlib import re
from cushim.call.call import Call
from cushim.call.job import Job
from cushim.call.nvcc.arguments import rejected_arguments
from cushim.rules.args import name_the_target
from cushim.rules.finding import Edit, change
from cushim.rules.rule import ALWAYS_FAILS, Findings, Phase, on_compile


@on_compile(
    "nvcc-arch",
    cause="nvcc names no GPU, or `native` meets none, so it builds or links for its default",
    repair="adds `-arch` with the objects' GPUs or the target GPU",
    lasting_fix="pass the same -arch=sm_NN to every compile and link",
)
def nvcc_arch(call: Call, job: Job) -> Findings:
    return name_the_target(call, job)


@on_compile(
    "nvcc-host-arguments",
    Phase.SPELL,
    proof=ALWAYS_FAILS,
    cause="nvcc rejects a host argument, such as `-fPIC`, `-Wl,...` or `libfoo.so.1`",
    repair="forwards it intact through `-Xcompiler` or `-Xlinker`",
    lasting_fix="pass it through -Xcompiler or -Xlinker",
)
def nvcc_host_arguments(call: Call, _job: Job) -> Findings:
    if not call.asks_about_options and (rejected := rejected_arguments(call)):
        words = " ".join(word for arg in rejected for word in call.command.typed(arg))
        yield Edit(f"nvcc rejects {words}", replace=host_arguments(call.command, rejected))


@on_compile(
    "nvcc-gpu-names",
    Phase.SPELL,
    proof=ALWAYS_FAILS,
    cause="a GPU is named as PyTorch or nvidia-smi writes it, as in `sm_8.6` or `compute_86+PTX`",
    repair="writes it as nvcc does",
    lasting_fix="take the dot and the +PTX out of that name",
)
def nvcc_gpu_names(call: Call, job: Job) -> Findings:
    if call.asks_about_options or not job.misspelt:
        return
    command, replace = call.command, {}
    for arg in job.misspelt:
        words = [re.sub(r"(?<=\d)\.(?=\d)", "", word) for word in command.typed(arg)]
        with_ptx = re.findall(r"sm_(\w+)\+PTX", words[-1]) if arg.name == "-gencode" else []
        replace[arg] = [word.replace("+PTX", "") for word in words]
        replace[arg] += [f"-gencode=arch=compute_{gpu},code=compute_{gpu}" for gpu in with_ptx]
    yield Edit(f"nvcc rejects {job.misspelt[0].value}", replace=replace)


@on_compile(
    "nvcc-rdc",
    cause="a kernel launches a kernel, which needs relocatable device code",
    repair="adds `-rdc=true`, when the command also links and the launch is not in a header",
    lasting_fix="pass -rdc=true (CMake: CUDA_SEPARABLE_COMPILATION)",
)
def nvcc_rdc(call: Call, _job: Job) -> Findings:
    command = call.command
    if command.mode != LINK or command.has("-rdc", "-ewp", "-nodlink", "-dlto"):
        return
    from cushim.call.sources import launches_from_device

    for arg in command.inputs(CUDA):
        if launches_from_device(arg.value):
            yield change(f"device code in {arg.value} launches a kernel", "-rdc=true")
            return
