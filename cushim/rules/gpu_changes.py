"""Overriding the GPUs that a command names, under `--adapt` or `--narrow`."""

from __future__ import annotations

from cushim.argv.nvcc_args import gpu_pair
from cushim.argv.parse import Arg
from cushim.base.fast_stdlib import Callable, Sequence
from cushim.call.call import Call
from cushim.call.choice.gpus import (
    chosen_target,
    destined_gpus,
    fallback_target,
    is_unserved,
    obstacle,
    unserved,
)
from cushim.call.codes import Code, codes_of, has_list, in_place_of, runs_there
from cushim.call.front_ends import job_of
from cushim.call.job import FrontEnd, Job, link_if_any
from cushim.cuda.gpus import in_order, number, runs_on
from cushim.rules.args import gpu_words
from cushim.rules.finding import Edit, change
from cushim.rules.gpu_lists import can_be_dropped, is_destined, renamed
from cushim.rules.rule import ADAPT, NARROW, Findings, Phase, on_compile, on_failure


@on_compile(
    "drop-unsupported-gpus",
    Phase.PREPARE,
    cause="a list of GPUs has some that the toolkit or clang does not support",
    repair="drops those, unless one is the target; if only dropped ones are named, builds for the "
    "target",
    lasting_fix="take those GPUs out of the build file",
    when=ADAPT,
)
def drop_unsupported_gpus(call: Call, job: Job) -> Findings:
    gpus = unserved(call, job)
    if not gpus or call.asks_about_options or not can_be_dropped(call, job, gpus):
        return
    others = filter(None, (renamed(call, job, gpu) for gpu in gpus))
    left = in_order([*(gpu for gpu in job.gpus if gpu not in gpus), *others])
    left = left or (chosen_target(call, job) or fallback_target(call, job)).gpus
    reason = f"drop {', '.join(gpus)}: {obstacle(call, job, gpus[0]).cause}"
    yield Edit(reason, replace=_naming_only(call, job, left, lambda gpu: gpu not in gpus))


@on_failure(
    "drop-unsupported-gpus",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="the source uses a feature that the oldest GPUs of the command lack",
    repair="drops just those, unless one is the target",
    lasting_fix="take those GPUs out of the build file",
)
def drop_gpus_without_a_feature(call: Call, output: str) -> Findings:
    from cushim.cuda.features import first_gpu_for

    job, first = job_of(call), first_gpu_for(output)
    if not job or not first or is_unserved(call, job, first):
        return
    if any(number(gpu) < number(first) for gpu in destined_gpus(call)):
        return
    reason = f"the source uses a feature that needs {first} or later"
    if not job.named:
        yield change(reason, *gpu_words(call, job, [first]))
        return
    codes = codes_of(call, job)
    lacking = [code for code in codes if number(code.virtual) < number(first)]
    if not lacking:
        return
    if job.kind != FrontEnd.NVCC:
        left = [gpu for gpu in job.gpus if number(gpu) >= number(first)] or [first]
        yield Edit(reason, replace=_naming_only(call, job, left, left.__contains__))
        return
    kept = [code for code in codes if code not in lacking]
    for code in lacking:
        # Old code also served later GPUs, through its family or its PTX. Those keep theirs.
        if number(code.gpu) >= number(first):
            kept.append(code._replace(virtual=first))
        elif runs_on(code.gpu, first, ptx=code.kind != "cubin"):
            kept.append(code._replace(gpu=first, virtual=first))
    options = list(dict.fromkeys(code.option for code in kept)) or gpu_pair(first)
    yield Edit(reason, replace=in_place_of(call, {code.arg for code in codes}, options))


@on_compile(
    "drop-unsupported-gpus",
    Phase.REFINE,
    when=ADAPT,
    cause="a device link names a GPU that one of its objects was compiled without",
    repair="links for the other GPUs",
    lasting_fix="take those GPUs out of the build file",
)
def drop_gpus_that_an_object_lacks(call: Call, job: Job) -> Findings:
    link = link_if_any(call) if job.kind == FrontEnd.NVCC else None
    modules = link.unlinked if link else ()
    lost = [gpu for gpu in job.gpus if not all(module.serves(gpu) for module in modules)]
    left = [gpu for gpu in job.gpus if gpu not in lost] or job.object_gpus
    if lost and left and not any(is_destined(call, gpu) for gpu in lost):
        reason = f"drop {', '.join(lost)}: an object of this device link has no code for that"
        yield Edit(reason, replace=_naming_only(call, job, left, lambda gpu: gpu not in lost))


@on_compile(
    "add-target-gpu",
    when=ADAPT,
    cause="the command builds only for other GPUs than the one that is set, or this machine's",
    repair="also builds for that GPU, unless the source then fails to compile",
    lasting_fix="add that GPU to the build's own list",
)
def add_target_gpu(call: Call, job: Job) -> Findings:
    codes = codes_of(call, job)
    link = link_if_any(call)
    if not codes or not job.makes_code or call.is_probe:
        return
    for gpu in destined_gpus(call):
        is_held = not link or all(held.serves(gpu) for held in (*link.unlinked, *link.offloaded))
        if runs_there(call, job, codes, gpu) or is_unserved(call, job, gpu) or not is_held:
            continue
        older = None if call.command.has("-dlto") else _made_from_older(codes, gpu)
        if job.kind == FrontEnd.NVCC and older:
            words = [older.option]
        else:
            from cushim.call.link.trial import compiles_with

            words = gpu_pair(gpu) if job.kind == FrontEnd.NVCC else gpu_words(call, job, [gpu])
            if not compiles_with(call, words):
                continue
        yield change(f"nothing that this command makes would run on {gpu}", *words)


@on_compile(
    "narrow-gpus",
    Phase.SPELL,
    when=NARROW,
    cause="the command builds for GPUs other than the target",
    repair="keeps only the code that runs on the target, made from the same virtual GPU as before",
    lasting_fix="name only that GPU in the build's own setting",
)
def narrow_gpus(call: Call, job: Job) -> Findings:
    codes, targets = codes_of(call, job), destined_gpus(call)
    if call.asks_about_options or job.misspelt or not has_list(call, job):
        return
    if not job.gpus:  # It names `all`, or the like.
        if targets and not any(is_unserved(call, job, gpu) for gpu in targets):
            replaced = _naming_only(call, job, targets, lambda _: False)
            yield Edit(f"build only for {', '.join(targets)}", replace=replaced)
        return
    each = [_narrowed(call, job, codes, target) for target in targets]
    kept = list(dict.fromkeys(code for wanted in each for code in wanted))
    gpus = in_order(code.gpu for code in kept)
    if not kept or {*kept} == {*codes}:
        return
    if job.kind != FrontEnd.NVCC:
        replaced = _naming_only(call, job, gpus, gpus.__contains__)
    else:
        changed = {code.arg for code in codes if code not in kept}
        replaced = in_place_of(call, changed, [])
        new = [code.option for code in kept if code.arg in replaced or code not in codes]
        replaced = in_place_of(call, changed, new)
    if replaced:
        yield Edit(f"build only for {', '.join(gpus)}", replace=replaced)


def _narrowed(call: Call, job: Job, codes: Sequence[Code], target: str) -> list[Code]:
    """What the target gets. Its source is compiled as before, so what built still builds."""
    if same := [code for code in codes if number(code.gpu) == number(target)]:
        return same
    fitting = [code for code in codes if runs_on(code.gpu, target, code.kind != "cubin")]
    # The driver prefers machine code, and then the newest PTX.
    best = max(fitting, key=lambda code: (code.kind == "cubin", number(code.gpu)), default=None)
    unknown = is_unserved(call, job, target)
    is_lto = call.command.has("-dlto") or any(code.kind == "lto" for code in fitting)
    if best and (unknown or is_lto or best.gpu[-1] == "f"):
        return [code for code in codes if code.gpu == best.gpu]
    if best:
        return [best._replace(kind="cubin", gpu=target)]
    # Code that names only later GPUs, or only the features of others, cannot be built for it.
    older = None if unknown else _made_from_older(codes, target)
    if older and (older.virtual in unserved(call, job) or job.kind != FrontEnd.NVCC):
        return [older._replace(virtual=target)]
    return [older] if older else []


def _made_from_older(codes: Sequence[Code], gpu: str) -> Code | None:
    """Code for `gpu`, from the newest virtual GPU of the command that it has the features of."""
    older = [
        other
        for other in codes
        if other.virtual[-1].isdigit() and number(other.virtual) <= number(gpu)
    ]
    newest = max(older, key=lambda code: number(code.virtual), default=None)
    if not newest:
        return None
    kind = "lto" if newest.kind == "lto" else "cubin"
    return Code(newest.arg, kind, gpu, newest.virtual if gpu[-1].isdigit() else gpu)


def _naming_only(
    call: Call, job: Job, gpus: Sequence[str], may_stay: Callable[[str], bool]
) -> dict[Arg, list[str]]:
    """Options for these GPUs in the place of all that name another."""
    args = {*in_place_of(call, {arg for arg, gpu in job.named if not may_stay(gpu)}, [])}
    kept = {gpu for arg, gpu in job.named if arg not in args}
    wanted = [gpu for gpu in gpus if gpu not in kept]
    words = gpu_words(call, job, wanted)
    if job.kind == FrontEnd.NVCC and (kept or not all(gpu[-1].isdigit() for gpu in wanted)):
        # -arch would clash with one that stays, and adds PTX that lacks a suffix's features.
        words = [word for gpu in wanted for word in gpu_pair(gpu)]
    return in_place_of(call, args, words)
