"""Code from before sm_70, where a warp always moved in step.

CUDA 12 keeps that scheduling on a new GPU, if the source is compiled for an old virtual one.
"""

from __future__ import annotations

import re

from cushim.argv.parse import Arg
from cushim.call.call import Call
from cushim.call.choice.toolkit import choice_of
from cushim.call.codes import Code, codes_of, in_place_of
from cushim.call.front_ends import job_of
from cushim.call.includes import own_text
from cushim.call.job import FrontEnd, Job
from cushim.cuda.error_patterns import WITHOUT_SYNC
from cushim.cuda.gpus import in_order, number
from cushim.machine.gpu import target_machine
from cushim.rules.finding import Edit, explain
from cushim.rules.rule import ADAPT, Findings, Phase, on_compile, on_failure
from cushim.toolkit import abilities, advice

_FIRST_OUT_OF_STEP = 70
_PORT = "use the _sync functions with a mask, and __syncwarp() where threads share memory"


@on_failure(
    "warp-in-step",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="the source calls `__shfl`, `__ballot` or their kin without `_sync`",
    repair="with CUDA 12, compiles it for an old virtual GPU, which keeps that scheduling",
    lasting_fix=_PORT,
)
def without_sync(call: Call, output: str) -> Findings:
    job = job_of(call)
    if job and job.kind == FrontEnd.NVCC and re.search(WITHOUT_SYNC, output):
        yield from _in_step(call, job, "the source uses a warp function without _sync")


@on_compile(
    "warp-in-step",
    Phase.REFINE,
    when=ADAPT,
    cause="the source is built only for GPUs before sm_70, and shares `volatile` memory",
    repair=without_sync.repair,
    lasting_fix=_PORT,
)
def through_volatile(call: Call, job: Job) -> Findings:
    typed = _typed_gpus(call)
    was_for_old_gpus = typed and max(typed) < _FIRST_OUT_OF_STEP
    if job.kind != FrontEnd.NVCC or call.is_probe or not was_for_old_gpus:
        return
    if not any(map(_is_out_of_step, codes_of(call, job))) or not _shares_volatile_memory(call):
        return
    why = "the source was built for GPUs before sm_70, and shares volatile memory within a warp"
    if _release(call, job) < (13,):
        yield from _in_step(call, job, why)
        return
    gpus = target_machine(call.ctx, call.settings.arch, ()).gpus
    older = advice.another_toolkit(call.ctx, call.settings, (12,), (12,), gpus)
    # The command as typed is sure to fail, which is better than results that may be wrong.
    old_gpu = f"-gencode=arch=compute_{max(typed)},code=compute_{max(typed)}"
    yield Edit(f"keep the old GPU: {why}", add=[old_gpu])
    yield explain(f"{why}, which CUDA 13 cannot keep in step", older, _PORT)


def _shares_volatile_memory(call: Call) -> bool:
    text = own_text(call)
    is_shared = re.search(r"__attribute__\(\(shared\)\)", text) and re.search(r"\bvolatile\b", text)
    # `asm volatile` is another matter.
    names_memory = re.search(r"(?<!asm )(?<!asm__ )\bvolatile\b(?!\s*\()", text)
    return bool(is_shared and names_memory) and not re.search(r"__syncwarp|_sync\s*\(", text)


def _in_step(call: Call, job: Job, why: str) -> Findings:
    codes = codes_of(call, job)
    new = list(filter(_is_out_of_step, codes))
    if not new or _release(call, job) >= (13,):
        return
    # Sources of that age often define what sm_60 has, such as atomicAdd for doubles.
    typed = _typed_gpus(call)
    virtual = "sm_52" if max(typed, default=0) < 60 else "sm_60" if max(typed) == 60 else "sm_61"
    args: set[Arg] = {code.arg for code in new}
    kept = [code for code in codes if code.arg in args and code not in new]
    real = in_order(code.gpu for code in new if code.kind != "ptx")
    wanted = [Code(new[0].arg, "cubin", gpu.rstrip("af"), virtual) for gpu in real]
    wanted.append(Code(new[0].arg, "ptx", virtual, virtual))
    words = list(dict.fromkeys(code.option for code in (*kept, *wanted)))
    yield Edit(f"keep each warp in step: {why}", replace=in_place_of(call, args, words))


def _is_out_of_step(code: Code) -> bool:
    return number(code.virtual) >= _FIRST_OUT_OF_STEP


def _typed_gpus(call: Call) -> list[int]:
    return [int(gpu) for gpu in re.findall(r"\b(?:sm|compute)_(\d+)", " ".join(call.typed_argv))]


def _release(call: Call, job: Job) -> tuple[int, ...]:
    toolkit = choice_of(call, job).toolkit
    return abilities.version(toolkit) if toolkit else ()
