"""The device link that a host driver never runs, and the device runtime that one needs."""

from __future__ import annotations

import os

from cushim.argv.names import Family
from cushim.base.context import Context
from cushim.base.cure import Problem, problem
from cushim.binary.device import OPENMP
from cushim.binary.objects import Object, clang_major, exported
from cushim.binary.resolver import REGISTER
from cushim.call.call import Call
from cushim.call.choice.libraries import too_old, toolkit_for, toolkits_for
from cushim.call.clang.traits import clang_of
from cushim.call.front_ends import job_of
from cushim.call.link.needs import Link, common_gpus, newest_release
from cushim.overlay import view
from cushim.rules.finding import Edit, Step, explain, note
from cushim.rules.rule import NO_TRIAL, Finding, Findings, Phase, on_link
from cushim.rules.steps.folders import tools_of, view_of
from cushim.toolkit import abilities, advice
from cushim.toolkit.abilities import FATBINARY, NVCC, NVLINK
from cushim.toolkit.discover import NO_TOOLKIT, toolkit_of
from cushim.toolkit.layout import Toolkit
from cushim.toolkit.rank import OLDER_MAJOR, fit

_AS_OPENMP = ("-x", "c", "-fopenmp")
_AS_RELOCATABLE_CUDA = ("-x", "cuda", "-fgpu-rdc", "--offload-new-driver")


@on_link(
    "device-link",
    Phase.DEVICE_LINK,
    cause="relocatable device code reaches the host link with no device link",
    repair="runs `nvcc -dlink` for the objects' GPUs, and adds its object and `libcudadevrt.a`",
    lasting_fix="run nvcc -dlink and link its object (CMake: CUDA_SEPARABLE_COMPILATION)",
    symptom=r"(?<!\.so: )undefined (reference to|symbol:) .?__cudaRegisterLinkedBinary_",
)
def device_link(call: Call, link: Link) -> Findings:
    if not link.unlinked:
        return
    fault = f"{link.unlinked[0].name} holds relocatable device code that had no device link"
    if not link.is_final:
        yield note(f"{fault}; unless the final program has one, this will fail when it is loaded")
        return
    modules, spare = _to_link(call, link)
    if not modules:
        return
    toolkit, release = toolkit_for(call, link, NVLINK), newest_release(modules)
    if not toolkit:
        yield explain(NO_TOOLKIT.after(fault))
    elif not abilities.has(toolkit, NVCC):
        yield explain(advice.lack(toolkit, NVCC).after(fault))
    elif fit(toolkit, release) == OLDER_MAJOR:
        newest = max(modules, key=lambda module: newest_release([module]))
        yield explain(too_old(toolkit, newest.name, release))
    else:
        from cushim.rules.steps.device_link import with_nvcc

        path, steps = with_nvcc(call, toolkit, modules, spare)
        cure = f"link it for {', '.join(common_gpus(modules))} with {abilities.label(toolkit)}"
        runtime = list(filter(None, [toolkit.library("cudadevrt")]))
        # First, so that it can pull the members that it refers to out of any archive.
        yield Edit(f"{fault}: {cure}", first=[path], last=runtime, steps=steps)


def _to_link(call: Call, link: Link) -> tuple[list[Object], list[Object]]:
    """The objects that the linker says lack a device link, and those that they may call into."""
    every = [*link.unlinked, *filter(link.lacks_device_link, link.spare)]
    if call.command.sources and all(given.name == given.place[0] for given in every):
        return every, []  # Loose objects are always loaded, and a trial would be slow.
    from cushim.call.link.trial import try_link

    trial = try_link(call, link.is_module)
    if not trial.passed and not trial.undefined:
        return link.unlinked, every[len(link.unlinked) :]
    missed = {name for name in trial.undefined if name.startswith(REGISTER)}
    loaded = [given for given in every if given.undefined & missed]
    return loaded, [
        given for given in every if given not in loaded and given.name != given.place[0]
    ]


@on_link(
    "offload-link",
    Phase.DEVICE_LINK,
    proof=NO_TRIAL,
    cause="objects of clang's new driver are linked as plain objects, and lose their device code",
    repair="adds `--offload-link` with nvlink on PATH; under another driver, has clang merge them",
    lasting_fix="link with clang and --offload-link, with the toolkit's bin folder on PATH",
)
def offload_link(call: Call, link: Link) -> Findings:
    if not link.offloaded:
        return
    by_itself = _can_link(call, link.offloaded[0])
    job = job_of(call)
    if by_itself and job and NVLINK in job.needs:
        return  # The command links device code already, and has its toolkit seen to.
    fault = f"only clang's offload link keeps the device code of {link.offloaded[0].name}"
    toolkit = toolkit_for(call, link, NVLINK, FATBINARY)
    if not toolkit or not abilities.has(toolkit, NVLINK):
        yield _lost(call, (advice.lack(toolkit, NVLINK) if toolkit else NO_TOOLKIT).after(fault))
    elif by_itself:
        asked = call.command.has("--offload-link", "--offload-new-driver")
        folders, steps = _tools_on_path(call.ctx, toolkit, clang_of(call).major)
        told = any("--cuda-path" in word for word in call.command.values("-Wl,", "-Xlinker"))
        if not asked or (folders and not told):
            yield Edit(fault, add=[] if asked else ["--offload-link"], path=folders, steps=steps)
    else:
        yield _merged_by_clang(call, link, toolkit, fault)


def _can_link(call: Call, module: Object) -> bool:
    return call.family == Family.CLANG and clang_of(call).major >= clang_major(module)


def _lost(call: Call, why: Problem) -> Finding:
    from cushim.call.link.trial import try_link

    return explain(why, sure=not try_link(call, False).passed)


def _tools_on_path(ctx: Context, toolkit: Toolkit, major: int) -> tuple[list[str], list[Step]]:
    """The offload link looks for its tools on PATH, whatever --cuda-path says."""
    nvlink = ctx.which(NVLINK)
    if major < 22 and abilities.lacks_image_option(toolkit):
        folder, step = view_of(toolkit, view.IMAGE_OPTION)
        return ([], []) if nvlink.startswith(f"{folder}/") else ([f"{folder}/bin"], [step])
    if nvlink and toolkit.is_same(toolkit_of(ctx, nvlink)):
        return [], []
    folder, steps = tools_of(toolkit)
    return [folder], steps


def _merged_by_clang(call: Call, link: Link, toolkit: Toolkit, fault: str) -> Finding:
    from cushim.rules.steps.device_link import with_clang

    major = clang_major(link.offloaded[0])
    clang = call.ctx.which(f"clang++-{major}", f"clang-{major}", "clang++")
    files = {module.place[0] for module in link.offloaded}
    if not clang or any(given.whole and given.path in files for given in link.inputs):
        return _lost(call, problem(fault, f"link with clang {major} and --offload-link"))
    folders, steps = _tools_on_path(call.ctx, toolkit, major)
    spare = [module for module in link.spare if not link.lacks_device_link(module)]
    path, step = with_clang(call, clang, link.offloaded, spare, folders)
    merged = {module.name for module in link.offloaded}
    args = [arg for arg in call.command.inputs() if arg.value in merged]
    return Edit(fault, first=[path], replace=dict.fromkeys(args, ()), steps=[*steps, step])


@on_link(
    "offload-archive",
    Phase.DEVICE_LINK,
    proof=NO_TRIAL,
    cause="all the CUDA or OpenMP device code for clang's link is in archives, where it is missed",
    repair="adds an empty object for the same GPUs, which makes clang search the archives",
    lasting_fix="put -Wl,--whole-archive around that archive, or link its objects",
)
def offload_archive(call: Call, link: Link) -> Findings:
    members, job = link.hidden_in_archives, job_of(call)
    if not members or not _can_link(call, members[0]) or (job and job.makes_code):
        return
    if toolkit := toolkit_for(call, link, NVLINK, FATBINARY):
        from cushim.rules.steps.device_link import empty_device_object

        language = _AS_OPENMP if members[0].carries(OPENMP) else _AS_RELOCATABLE_CUDA
        path, steps = empty_device_object(call.compiler, toolkit, language, common_gpus(members))
        reason = f"clang would miss the device code of {members[0].name}"
        yield Edit(reason, first=[path], steps=steps)


@on_link(
    "cudadevrt",
    Phase.RUNTIME,
    cause="a device link needs libcudadevrt.a, which is absent, too early or of another toolkit",
    repair="adds the archive that defines the very symbol, after the device link",
    lasting_fix="put -lcudadevrt, of the device link's toolkit, after the device-link object",
    symptom=r"undefined (reference to|symbol:) .?__fatbinwrap_\w*cuda_device_runtime",
)
def cudadevrt(call: Call, link: Link) -> Findings:
    wanted = link.missing_device_runtime
    if not wanted:
        return
    archives = [
        *(library.path for library in link.named("cudadevrt")),
        *(os.path.join(folder, "libcudadevrt.a") for folder in link.line.folders),
        *(toolkit.library("cudadevrt") for toolkit in toolkits_for(call, link)),
    ]
    if archive := next((path for path in archives if path and exported(path, wanted)), ""):
        yield Edit(f"the device link needs the device runtime in {archive}", last=[archive])
    else:
        yield explain(
            f"no libcudadevrt.a on this machine defines {min(wanted)}",
            "set CUDA_HOME to the toolkit that ran the device link, or run that again",
        )
