"""Which GPUs a command builds for, where it does not say so itself."""

from __future__ import annotations

from cushim.base.cure import Problem, problem
from cushim.base.fast_stdlib import NamedTuple, Sequence
from cushim.base.text import dotted
from cushim.call.call import Call, once
from cushim.call.choice.toolkit import choice_of, default_gpu
from cushim.call.clang.traits import clang_of, names_gpu_unseen, refuses_gpu
from cushim.call.job import FrontEnd, Job
from cushim.cuda.gpus import (
    COMPILED_FIRST,
    NATIVE,
    RUNS,
    Image,
    can_run,
    in_order,
    number,
    other_name,
)
from cushim.machine.gpu import local_gpus, target_machine
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities
from cushim.toolkit.abilities import PTXAS


class Target(NamedTuple):
    gpus: tuple[str, ...]
    why: str = ""  # Empty if the compiler needs no telling.
    guessed: bool = False  # Then the code should carry PTX, to run on later GPUs too.


@once
def target_of(call: Call, job: Job) -> Target:
    if (job.named and not job.native) or not (job.makes_code or job.native):
        return Target(job.gpus)
    if not job.named and not job.object_gpus and _named_unseen(call, job):
        return Target(())
    local = local_gpus(call.ctx) if job.native else ()
    if local and _asks_the_gpu(call, job, local):
        return Target(local)
    if not local and (chosen := chosen_target(call, job)):
        return chosen
    default = NATIVE if job.native else default_gpu(call, job, choice_of(call, job).toolkit)
    local = local_gpus(call.ctx)
    if default == NATIVE and local and _asks_the_gpu(call, job, local):
        return Target(local)
    if default == NATIVE:
        fault = "the compiler cannot ask this machine for its GPU"
    elif not default or (_builds(call, job, default) and _runs(call, job, default, local)):
        return Target((default,) if default else (), guessed=not local)
    else:
        verb = "run on this machine's GPU" if _builds(call, job, default) else "build"
        fault = f"the default, {default}, would not {verb}"
    fallback = fallback_target(call, job)
    if job.kind == FrontEnd.NVCC and not local:
        return Target(fallback.gpus)  # nvcc falls back to that one itself.
    return fallback._replace(why=fallback.why and f"{fault}; {fallback.why}")


def unserved(call: Call, job: Job) -> list[str]:
    """The GPUs that the command names, and is sure to fail for."""
    if job.kind == FrontEnd.OPENMP and not job.makes_code:
        return []  # This link goes by its objects.
    return [gpu for gpu in job.gpus if is_unserved(call, job, gpu)]


def chosen_target(call: Call, job: Job) -> Target | None:
    """The objects' GPUs, or those that the user set."""
    default = default_gpu(call, job, choice_of(call, job).toolkit)
    if job.object_gpus:
        told = job.object_gpus != (default,) or bool(job.native)
        return Target(job.object_gpus, "the objects hold code for it" if told else "")
    settings = call.settings
    for gpu in settings.arch:
        if is_unserved(call, job, gpu):
            cause, cures = obstacle(call, job, gpu)
            raise InvalidSetting(f"{settings.origins['arch']} asks for {gpu}, but {cause}", *cures)
    return Target(settings.arch, f"{settings.origins['arch']} sets it") if settings.arch else None


def fallback_target(call: Call, job: Job) -> Target:
    """The local GPU, or the nearest to it, or the oldest that compiler and toolkit share."""
    toolkit = choice_of(call, job).toolkit
    oldest = abilities.oldest_gpu(toolkit) if toolkit else 0
    listed = [gpu for gpu in abilities.gpus(toolkit) if gpu[-1].isdigit()] if toolkit else []
    local = local_gpus(call.ctx)
    nearest = []
    for gpu in local:
        older = [other for other in reversed(listed) if number(other) < number(gpu)]
        served = (candidate for candidate in (gpu, *older) if number(candidate) >= oldest)
        nearest.append(
            next((candidate for candidate in served if not is_unserved(call, job, candidate)), "")
        )
    if local and all(nearest):
        exact = tuple(nearest) == local
        what = "this machine's GPU" if exact else f"the nearest to this machine's {local[-1]}"
        return Target(in_order(nearest), f"it is {what}", guessed=not exact)
    shared = (gpu for gpu in listed or [f"sm_{max(oldest, 52)}"] if not is_unserved(call, job, gpu))
    gpu = next(shared, "")
    why = "it is the oldest that compiler and toolkit share"
    return Target((gpu,), why, guessed=True) if gpu else Target(())


def is_unserved(call: Call, job: Job, gpu: str) -> bool:
    """Is this command sure to fail for that GPU?"""
    toolkit = choice_of(call, job).toolkit
    if job.kind != FrontEnd.NVCC and refuses_gpu(call, gpu):
        return True
    return toolkit is not None and PTXAS in job.needs and abilities.rejects(toolkit, gpu)


def obstacle(call: Call, job: Job, gpu: str) -> Problem:
    """Why a GPU is unserved."""
    from cushim.cuda.releases import first_release
    from cushim.toolkit.advice import toolkit_for_gpu

    toolkit = choice_of(call, job).toolkit
    if not toolkit or (job.kind != FrontEnd.NVCC and refuses_gpu(call, gpu)):
        compiler = f"{call.name} {clang_of(call).major}"
        return problem(
            f"{compiler} does not know {gpu}", "use a newer compiler, or a GPU that it knows"
        )
    listed, label = abilities.gpus(toolkit), abilities.label(toolkit)
    if other_name(gpu) in listed:
        return problem(f"{label} calls {gpu} {other_name(gpu)}", "use that name")
    fault = f"has dropped {gpu}" if is_dropped(call, job, gpu) else f"does not know {gpu}"
    if first_release(gpu) > abilities.version(toolkit):
        fault += f", which needs CUDA {dotted(first_release(gpu))} or later"
    served = f"name one of its GPUs ({listed[0]} to {listed[-1]})"
    return problem(f"{label} {fault}", toolkit_for_gpu(call.ctx, call.settings, gpu), served)


def is_dropped(call: Call, job: Job, gpu: str) -> bool:
    """Is an unserved GPU too old, and not too new?"""
    toolkit = choice_of(call, job).toolkit
    return number(gpu) < max(abilities.oldest_gpu(toolkit) if toolkit else 0, 35)


def destined_gpus(call: Call) -> tuple[str, ...]:
    """Those that are set, or else this machine's."""
    return call.settings.arch or local_gpus(call.ctx)


def serves(call: Call, job: Job, code: Sequence[tuple[str, str]], gpu: str) -> bool:
    """Would this command's code, each a kind and a GPU, run on `gpu` with the target's driver?"""
    toolkit = choice_of(call, job).toolkit
    driver = target_machine(call.ctx, (gpu,), call.settings.driver).driver
    release = abilities.version(toolkit) if toolkit and driver else ()
    # No choice of GPUs helps a driver of an earlier major release.
    images = (
        Image("", kind, candidate, release if kind == "ptx" else ()) for kind, candidate in code
    )
    return can_run(images, gpu, driver) in (RUNS, COMPILED_FIRST)


def _named_unseen(call: Call, job: Job) -> bool:
    if job.kind == FrontEnd.NVCC:
        return abilities.wrapper_names_gpu(call.ctx, call.compiler)
    return job.kind == FrontEnd.CLANG_CUDA and names_gpu_unseen(call)


def _asks_the_gpu(call: Call, job: Job, local: tuple[str, ...]) -> bool:
    """Can the compiler find the local GPUs, and build for them, by itself?"""
    if job.kind == FrontEnd.SYCL or any(is_unserved(call, job, gpu) for gpu in local):
        return False
    return job.kind == FrontEnd.NVCC or not refuses_gpu(call, NATIVE, local)


def _builds(call: Call, job: Job, gpu: str) -> bool:
    toolkit = choice_of(call, job).toolkit
    # SYCL's bitcode meets ptxas only at the link, which must name the same GPU.
    assembled = PTXAS in job.needs or job.kind == FrontEnd.SYCL
    return not (toolkit and assembled) or number(gpu) >= abilities.oldest_gpu(toolkit)


def _runs(call: Call, job: Job, gpu: str, local: tuple[str, ...]) -> bool:
    ptx = job.kind in (FrontEnd.NVCC, FrontEnd.SYCL) or PTXAS not in job.needs
    ptx = ptx or (job.kind != FrontEnd.OPENMP and clang_of(call).embeds_ptx)
    ptx = ptx or call.command.has("--cuda-include-ptx")
    code = [("cubin", gpu), ("ptx", gpu)] if ptx else [("cubin", gpu)]
    return all(serves(call, job, code, actual) for actual in local)
