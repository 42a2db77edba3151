"""The device link that nvcc runs by itself."""

from __future__ import annotations

import os

from cushim.argv.dialects import LINK
from cushim.call.call import Call
from cushim.call.choice.gpus import target_of
from cushim.call.choice.libraries import archive_release, too_old
from cushim.call.choice.toolkit import nvcc_toolkit
from cushim.call.front_ends import job_of
from cushim.call.link.inputs import find_library
from cushim.call.link.needs import Link, newest_release
from cushim.call.nvcc.arguments import undefined_libdevice_functions
from cushim.call.nvcc.host import links_as_c
from cushim.rules.finding import Edit, change, explain, note
from cushim.rules.rule import NO_TRIAL, Findings, Phase, on_link
from cushim.toolkit import abilities
from cushim.toolkit.rank import OLDER_MAJOR, fit


@on_link(
    "newer-objects",
    Phase.REFINE,
    cause="relocatable objects come from a newer CUDA than the one that links them",
    lasting_fix="link with the toolkit that compiled the objects",
    symptom=r"nvlink (error|fatal)\s*: (Uncompress failed|Input file .* newer than toolkit)",
)
def newer_objects(call: Call, link: Link) -> Findings:
    toolkit = nvcc_toolkit(call)
    if not toolkit or call.command.has("-nodlink"):
        return
    for module in link.unlinked:
        release = newest_release([module])
        if fit(toolkit, release) == OLDER_MAJOR:
            yield explain(too_old(toolkit, module.name, release))
    if link.offloaded:
        yield note(f"nvcc cannot link the device code of {link.offloaded[0].name}: use clang")


@on_link(
    "nvcc-cudadevrt",
    Phase.REFINE,
    cause="a `-L` leads nvcc to a newer toolkit's libcudadevrt.a, which its nvlink cannot read",
    repair="puts the folder of nvcc's own libraries first",
    lasting_fix="take the other toolkit's folder out of -L",
    symptom=r"nvlink error\s*: Uncompress failed",
)
def nvcc_cudadevrt(call: Call, link: Link) -> Findings:
    toolkit, command = nvcc_toolkit(call), call.command
    if not toolkit or command.has("-nodlink") or command.value("-cudadevrt") == "none":
        return
    own, found = toolkit.library("cudadevrt"), find_library(call, link.line, "cudadevrt", True)
    if not own or os.path.dirname(found) not in map(os.path.normpath, link.line.folders):
        return
    if fit(toolkit, archive_release(found)) == OLDER_MAJOR:
        reason = f"{found} is newer than {abilities.label(toolkit)}"
        yield Edit(reason, first=[f"-L{os.path.dirname(own)}"])


@on_link(
    "nvcc-dlto",
    proof=NO_TRIAL,
    cause="objects hold only LTO IR, and the link lacks `-dlto`",
    repair="adds `-dlto`",
    lasting_fix="pass -dlto to the link",
)
def nvcc_dlto(call: Call, link: Link) -> Findings:
    module = next((module for module in link.unlinked if module.only_lto), None)
    if module and not call.command.has("-dlto", "-nodlink"):
        yield change(f"{module.name} holds only LTO IR", "-dlto")


@on_link(
    "libdevice-ptx",
    Phase.REFINE,
    proof=NO_TRIAL,
    cause="PTX or an object reaches the device link with `__nv_*` functions undefined",
    repair="compiles just those from libdevice with libNVVM, and hands them to nvlink",
    lasting_fix="run `cushim libdevice` on the PTX, or link libdevice into its IR",
)
def libdevice_ptx(call: Call, link: Link) -> Findings:
    toolkit, job = nvcc_toolkit(call), job_of(call)
    if not toolkit or not job or not (link.unlinked or call.command.inputs()):
        return
    target = target_of(call, job)
    if target.gpus and (names := undefined_libdevice_functions(call, link)):
        from cushim.rules.steps.libdevice import for_device_link

        words, step = for_device_link(toolkit, names, target.gpus, call.command.value("-o"))
        yield change(f"nothing in the link defines {', '.join(names)}", *words, steps=[step])


@on_link(
    "nvcc-cxx-runtime",
    Phase.RUNTIME,
    cause="`-ccbin` names a C driver, so nvcc's link lacks the C++ runtime",
    repair="adds `-lstdc++` and `-lm`, as g++ would",
    lasting_fix="name the C++ driver in -ccbin",
    symptom=r"undefined (reference to|symbol:) .?(operator (new|delete)|__gxx_personality|__cxa_"
    r"|std::|vtable for __cxxabiv1|(sqrt|pow|exp|log\d*|a?(sin|cos|tan)h?|floor|ceil|fmod"
    r"|round)f?\b)",
)
def nvcc_cxx_runtime(call: Call, link: Link) -> Findings:
    command = call.command
    if command.mode != LINK or not link.line.strict or {"stdc++", "m"} <= {*command.values("-l")}:
        return
    if links_as_c(call):
        reason = "nvcc links through a C driver, which adds no C++ runtime"
        yield Edit(reason, last=["-lstdc++", "-lm"])
