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
from cushim.cuda.gpus import FIRST_OUT_OF_STEP, in_order, number
from cushim.machine.gpu import target_machine
from cushim.rules.finding import Edit, explain
from cushim.rules.rule import ADAPT, Findings, Phase, on_compile, on_failure
from cushim.toolkit import abilities, advice

_DEFAULT_OF_12, _LAST_IN_STEP = 52, 61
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
    Phase.READ_SOURCE,
    when=ADAPT,
    cause="the source is built only for GPUs before sm_70, and shares `volatile` memory",
    repair=without_sync.repair,
    lasting_fix=_PORT,
)
def through_volatile(call: Call, job: Job) -> Findings:
    if job.kind != FrontEnd.NVCC or call.is_probe or not job.makes_code:
        return
    has_old_gpus = _release(call, job) < (13,)
    newest = max(_typed_gpus(call), default=_DEFAULT_OF_12 if has_old_gpus else FIRST_OUT_OF_STEP)
    if newest >= FIRST_OUT_OF_STEP or not any(map(_is_out_of_step, codes_of(call, job))):
        return
    if not _shares_volatile_memory(call):
        return
    why = "the source was built for GPUs before sm_70, and shares volatile memory within a warp"
    if has_old_gpus:
        yield from _in_step(call, job, why)
        return
    gpus = target_machine(call.ctx, call.settings.arch, ()).gpus
    older = advice.another_toolkit(call.ctx, call.settings, (12,), (12,), gpus)
    # The command as typed is sure to fail, which is better than results that may be wrong.
    yield Edit(f"keep the old GPU: {why}", add=[_only_ptx(newest)])
    yield explain(f"{why}, which CUDA 13 cannot keep in step", older, _PORT)


def _shares_volatile_memory(call: Call) -> bool:
    text = own_text(call)
    is_shared = re.search(r"__attribute__\(\(shared\)\)", text) and re.search(r"\bvolatile\b", text)
    # `asm volatile` is another matter.
    names_memory = re.search(r"(?<!asm )(?<!asm__ )\bvolatile\b(?!\s*\()", text)
    return bool(is_shared and names_memory) and "__syncwarp" not in text


def _in_step(call: Call, job: Job, why: str) -> Findings:
    codes = codes_of(call, job)
    new = list(filter(_is_out_of_step, codes))
    if not new or _release(call, job) >= (13,):
        return
    # Sources of that age often define what later GPUs have, so none later than was named.
    newest = max([_DEFAULT_OF_12, *_typed_gpus(call)])
    oldest = newest if newest < FIRST_OUT_OF_STEP else _LAST_IN_STEP
    if oldest < newest and _text_for(call, oldest) != _text_for(call, newest):
        cause = f"{why}, and has code for sm_{newest} that an older virtual GPU would leave out"
        yield explain(cause, _PORT)
        return
    virtual = f"sm_{oldest}"
    args: set[Arg] = {code.arg for code in new}
    kept = [code for code in codes if code.arg in args and code not in new]
    real = in_order(code.gpu for code in new if code.kind != "ptx")
    wanted = [Code(new[0].arg, "cubin", gpu.rstrip("af"), virtual) for gpu in real]
    wanted.append(Code(new[0].arg, "ptx", virtual, virtual))
    words = list(dict.fromkeys(code.option for code in (*kept, *wanted)))
    yield Edit(f"keep each warp in step: {why}", replace=in_place_of(call, args, words))


def _text_for(call: Call, gpu: int) -> list[str]:
    return own_text(call.rewritten(call.tool, [*call.argv, _only_ptx(gpu)], {})).split()


def _only_ptx(gpu: int) -> str:
    return f"-gencode=arch=compute_{gpu},code=compute_{gpu}"


def _is_out_of_step(code: Code) -> bool:
    return number(code.virtual) >= FIRST_OUT_OF_STEP


def _typed_gpus(call: Call) -> list[int]:
    values = " ".join(call.as_typed.command.values("-arch", "-code", "-gencode")).replace(".", "")
    if re.search(r"\b(?:native|all)\b", values):
        return [FIRST_OUT_OF_STEP]
    return [int(gpu) for gpu in re.findall(r"\b(?:sm|compute)_(\d+)", values)]


def _release(call: Call, job: Job) -> tuple[int, ...]:
    toolkit = choice_of(call, job).toolkit
    return abilities.version(toolkit) if toolkit else ()
