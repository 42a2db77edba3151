"""Giving clang one whole toolkit, whichever front end it runs."""

from __future__ import annotations

from cushim.call.call import Call
from cushim.call.choice.gpus import target_of
from cushim.call.choice.toolkit import choice_of
from cushim.call.clang import clang_search
from cushim.call.clang.traits import clang_of, ptx_needed, ptx_written
from cushim.call.job import FrontEnd, Job, generates_code
from cushim.overlay import view
from cushim.rules.finding import Edit, Step, change, explain
from cushim.rules.rule import ALWAYS_FAILS, Findings, Phase, on_compile
from cushim.rules.steps.folders import tools_of, view_of
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit, has_clang_shape


@on_compile(
    "toolkit",
    proof=ALWAYS_FAILS,
    cause="clang finds no toolkit, a part of one, or one that does not suit it",
    repair="adds or corrects `--cuda-path`, through a view if the toolkit is split",
    lasting_fix="pass --cuda-path=ROOT, with the toolkit that the log names",
)
def toolkit(call: Call, job: Job) -> Findings:
    choice = choice_of(call, job)
    arg = call.command.last("--cuda-path")
    if choice.problem:
        # IR that lacks libdevice still becomes PTX, and fails only later.
        may_pass = job.needs == (abilities.LIBDEVICE,) and job.kind == FrontEnd.NVPTX
        yield explain(choice.problem, sure=clang_of(call).answered and not may_pass)
    elif choice.toolkit and not choice.reached:
        folder, steps = _folder_for(call, job, choice.toolkit)
        found = Edit(f"use {abilities.label(choice.toolkit)}: {choice.why}", steps=steps)
        words = [f"--cuda-path={folder}"]
        yield found._replace(replace={arg: words}) if arg else found._replace(add=words)
    elif arg and arg.end - arg.start > 1:
        joined = [f"--cuda-path={arg.value}"]
        yield Edit("clang takes --cuda-path only with `=`", replace={arg: joined})


def _folder_for(call: Call, job: Job, toolkit: Toolkit) -> tuple[str, list[Step]]:
    if not toolkit.shares_prefix and clang_search.serves(call, job, toolkit, toolkit.root):
        return toolkit.root, []
    variant = view.PLAIN
    if clang_search.wants_old_libdevice(call, job, toolkit.root):
        variant = view.PER_GPU_LIBDEVICE
    elif clang_search.links_by_image(call, job, toolkit):
        variant = view.IMAGE_OPTION
    folder, step = view_of(toolkit, variant)
    return folder, [step]


@on_compile(
    "ptxas",
    cause="clang cannot reach the toolkit's ptxas or fatbinary, or would run another toolkit's",
    repair="adds `-B` with the folder of the toolkit's programs",
    lasting_fix="put the toolkit's bin folder on PATH, or pass it to -B",
)
def ptxas(call: Call, job: Job) -> Findings:
    choice = choice_of(call, job)
    if not choice.toolkit or not choice.reached or call.command.dry:
        return
    lost = clang_search.tools_out_of_reach(call, job, choice.toolkit, choice.folder)
    if lost := [name for name in lost if choice.toolkit.tool(name)]:
        folder, steps = tools_of(choice.toolkit)
        reason = f"take {' and '.join(lost)} from {abilities.label(choice.toolkit)}: {choice.why}"
        yield change(reason, f"-B{folder}", steps=steps)


@on_compile(
    "ptx-version",
    Phase.REFINE,
    cause="a recent clang picks a PTX version too old for the GPU",
    repair="adds `--cuda-feature=+ptxNN` with the version that clang asks for",
    lasting_fix="pass --cuda-feature=+ptxNN",
)
def ptx_version(call: Call, job: Job) -> Findings:
    command = call.command
    if (
        job.kind not in (FrontEnd.CLANG_CUDA, FrontEnd.NVPTX)
        or not job.makes_code
        or clang_of(call).major < 20
    ):
        return
    chosen = command.has("--cuda-feature") or any("+ptx" in word for word in command.words)
    if chosen or not generates_code(command):
        return
    folder = clang_search.folder_seen(call)
    needed = max((ptx_needed(call, gpu) for gpu in target_of(call, job).gpus), default=())
    if needed > (ptx_written(call, folder) if folder and has_clang_shape(folder, False) else ()):
        reason = f"this GPU needs PTX {needed[0]}.{needed[1]}, and clang would write an older one"
        yield change(reason, f"--cuda-feature=+ptx{needed[0]}{needed[1]}")
