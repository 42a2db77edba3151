"""The images of device code that a command asks for."""

from __future__ import annotations

from cushim.argv.parse import Arg
from cushim.base.fast_stdlib import NamedTuple, Sequence, re
from cushim.call.call import Call
from cushim.call.choice.gpus import serves
from cushim.call.clang.traits import clang_of
from cushim.call.job import FrontEnd, Job
from cushim.cuda.gpus import digits, parse_gpu

_KINDS = {"sm": "cubin", "compute": "ptx", "lto": "lto"}


class Code(NamedTuple):
    """One image that the command asks for."""

    arg: Arg
    kind: str
    gpu: str
    virtual: str  # The GPU whose features the source is compiled with.

    @property
    def option(self) -> str:
        prefix = next(prefix for prefix, kind in _KINDS.items() if kind == self.kind)
        return f"-gencode=arch=compute_{digits(self.virtual)},code={prefix}_{digits(self.gpu)}"


def runs_there(call: Call, job: Job, codes: Sequence[Code], gpu: str) -> bool:
    return serves(call, job, [(code.kind, code.gpu) for code in codes], gpu)


def has_list(call: Call, job: Job) -> bool:
    # Such an output is for its GPU by design, and the build will look for that one in it.
    is_one_image = call.command.has("-ptx", "-cubin", "-optix-ir", "--cuda-device-only")
    is_cuda = job.kind in (FrontEnd.NVCC, FrontEnd.CLANG_CUDA)
    return is_cuda and bool(job.named) and not job.native and not is_one_image


def codes_of(call: Call, job: Job) -> list[Code]:
    """Empty unless each option is understood."""
    command = call.command
    if not has_list(call, job) or not all(gpu for _, gpu in job.named):
        return []
    if job.kind != FrontEnd.NVCC:
        has_ptx = clang_of(call).embeds_ptx or command.has("--cuda-include-ptx")
        kinds = ("cubin", "ptx") if has_ptx else ("cubin",)
        return [Code(arg, kind, gpu, gpu) for arg, gpu in job.named for kind in kinds]
    codes = []
    for arg in job.by_arg:
        arch = re.search(r"arch=(\w+)", arg.value)
        virtual = parse_gpu(arch[1] if arch else command.value("-arch"))
        listed = arg.value.replace(arch[0], "") if arch else arg.value
        if arg.name == "-arch":  # Alone, it stands for its PTX too.
            listed = "" if command.has("-code") else f"{arg.value} compute_{digits(virtual)}"
        for prefix, rest in dict.fromkeys(re.findall(r"(sm|compute|lto)_(\w+)", listed)):
            codes.append(Code(arg, _KINDS[prefix], f"sm_{rest}", virtual))
    return codes if all(code.virtual for code in codes) else []


def in_place_of(call: Call, args: set[Arg], words: list[str]) -> dict[Arg, list[str]]:
    if any(arg.name in ("-arch", "-code") for arg in args):
        args = {*args, *call.command.all("-arch", "-code")}  # nvcc reads these as a pair.
    as_typed = sorted(args, key=lambda arg: arg.start)
    return {arg: [] if index else words for index, arg in enumerate(as_typed)}
