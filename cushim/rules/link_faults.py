"""Links that only a rebuild of one of their inputs can mend."""

from __future__ import annotations

import os

from cushim.argv.names import Family
from cushim.base.cure import problem
from cushim.binary import device
from cushim.call.call import Call
from cushim.call.link.needs import Link
from cushim.log.journal import OLD_DATE, STALE
from cushim.rules.finding import REFUSAL, Remark, explain, note
from cushim.rules.rule import NO_TRIAL, Findings, Phase, on_link


@on_link(
    "library-never-linked",
    Phase.DEVICE_LINK,
    cause="a shared library holds relocatable code that had no device link, and nvlink skips it",
    lasting_fix="link that library with nvcc, or under cushim with -Wl,--no-undefined",
    symptom=r"\.so[.\d]*: undefined reference to .__cudaRegisterLinkedBinary_",
)
def library_never_linked(call: Call, link: Link) -> Findings:
    for library in filter(link.lacks_device_link, link.shared):
        yield explain(
            f"{library.name} holds relocatable device code that had no device link",
            "link that library again with nvcc, or add the object of `nvcc -dlink` to it",
            sure=link.line.checks_libraries,
        )


@on_link(
    "stale-device-link",
    Phase.DEVICE_LINK,
    cause="a device-link object refers to an object that the link lacks or that was rebuilt since",
    lasting_fix="make the device link depend on every relocatable object, and link them all",
    symptom=r"undefined (reference to|symbol:) .?__fatbinwrap_(?!\w*cuda_device_runtime)",
)
def stale_device_link(call: Call, link: Link) -> Findings:
    lost = link.missing_wrappers - link.missing_device_runtime
    for module in link.device_links:
        if names := sorted(lost & module.undefined):
            yield explain(
                f"{module.name} was device-linked with an object that this link lacks, or that "
                f"was rebuilt since ({names[0]})",
                "run the device link again",
            )


@on_link(
    "offload-needs-clang",
    Phase.DEVICE_LINK,
    proof=NO_TRIAL,
    cause="objects hold OpenMP or SYCL device code, and another driver than theirs links them",
    lasting_fix="link with the compiler and the offload options that made the objects",
)
def offload_needs_clang(call: Call, link: Link) -> Findings:
    for carrier, option in ((device.OPENMP, "-fopenmp"), (device.SYCL, "-fsycl")):
        linked = call.family == Family.CLANG and (
            carrier == device.OPENMP or call.command.has(option)
        )
        module = next((module for module in link.modules if module.carries(carrier)), None)
        if module and not linked:
            yield note(f"the device code of {module.name} is lost: link with clang and {option}")


@on_link(
    "mixed-toolkits",
    Phase.PREPARE,
    proof=NO_TRIAL,
    cause="`--fix` changed the toolkit, and the build tool did not remake what the old one made",
    lasting_fix="clean the build",
)
def mixed_toolkits(call: Call, link: Link) -> Findings:
    if not call.ctx.get(STALE):
        return
    for module in link.modules:
        if os.stat(module.place[0]).st_mtime_ns == OLD_DATE:
            cause = f"{module.name} is of the toolkit that `--fix` has left, so the link is stopped"
            yield Remark(problem(cause, "clean the build, and run it again"), REFUSAL)
            return
