"""clang with nvptx as its only target."""

from __future__ import annotations

from cushim.call.call import Call
from cushim.call.choice.toolkit import choice_of
from cushim.call.job import Job
from cushim.call.sources import links_bitcode_into_ir, wants_libdevice
from cushim.rules.args import name_the_target
from cushim.rules.finding import Edit, change
from cushim.rules.rule import Findings, on_compile


@on_compile(
    "nvptx-arch",
    cause="`--target=nvptx64` names no GPU, and ptxas needs one",
    repair="adds `-march` with the target GPU",
    lasting_fix="pass -march=sm_NN",
)
def nvptx_arch(call: Call, job: Job) -> Findings:
    return name_the_target(call, job)


@on_compile(
    "libdevice-ir",
    cause="LLVM IR calls `__nv_*` functions, and clang links libdevice only into CUDA source",
    repair="links in those functions, in a step of its own for clang 16 and older",
    lasting_fix="pass -Xclang -mlink-builtin-bitcode -Xclang libdevice.10.bc, or use llvm-link",
)
def libdevice_ir(call: Call, job: Job) -> Findings:
    command, toolkit = call.command, choice_of(call, job).toolkit
    files = wants_libdevice(call)
    if not files or not toolkit or not toolkit.libdevice:
        return
    reason = f"{', '.join(files)} calls functions of {toolkit.libdevice}"
    if links_bitcode_into_ir(call):
        yield change(reason, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", toolkit.libdevice)
        return
    from cushim.rules.steps.libdevice import linked_into

    for arg in (arg for arg in command.inputs() if arg.value in files):
        path, step = linked_into(call, arg.value, toolkit.libdevice)
        yield Edit(reason, replace={arg: [path]}, steps=[step])
