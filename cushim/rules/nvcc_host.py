"""The host compiler that nvcc runs, and the system headers that it reads through it."""

from __future__ import annotations

import os

from cushim.argv.dialects import DEVICE_LINK, LINK, PREPROCESS, QUERY
from cushim.argv.nvcc_args import standard_for_nvcc
from cushim.argv.parse import CUDA, Command
from cushim.base.cure import (
    adapting,
    installing,
)
from cushim.base.files import same_file
from cushim.call.call import Call
from cushim.call.choice.toolkit import nvcc_toolkit
from cushim.call.nvcc import nvcc_selftest
from cushim.call.nvcc.host import host_of, in_place_of_host, supported_host
from cushim.call.nvcc.nvcc_selftest import selftest
from cushim.overlay import bridges
from cushim.rules.finding import Edit, change, explain
from cushim.rules.rule import ADAPT, ALWAYS_FAILS, Findings, Phase, on_call
from cushim.rules.steps.folders import bridge_of
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit


@on_call(
    "nvcc-host-compiler",
    proof=ALWAYS_FAILS,
    cause="the host compiler is too new for the toolkit, has no C++ half, or is missing",
    repair="adds `-ccbin` with the `host_compiler` setting or else an installed one that works, "
    "unless the command has one",
    lasting_fix="pass -ccbin with a supported compiler (CMake: CMAKE_CUDA_HOST_COMPILER)",
)
def nvcc_host_compiler(call: Call, command: Command) -> Findings:
    preferred = call.settings.host_compiler
    toolkit = nvcc_toolkit(call) if preferred and command.mode != QUERY else None
    if toolkit and not host_of(call, toolkit).chosen_by and not call.ctx.get("NVCC_CCBIN"):
        reason = f"{call.settings.origins['host_compiler']} names the host compiler"
        yield change(reason, "-ccbin", preferred)
        return
    if not (found := _host_fault(call, command)):
        return
    toolkit, fault, other = found
    text = _described(call, toolkit, fault)
    if other and not host_of(call, toolkit).chosen_by:
        yield change(text, "-ccbin", other)
    elif reason := _standard_is_too_old(call, toolkit):
        yield explain(reason, adapting("let cushim raise the standard"), "pass -std=c++14")
    elif other:
        variable = next(iter(in_place_of_host(call, other)), "")
        by_hand = f"set {variable}={other}" if variable else f"pass -ccbin {other}"
        yield explain(text, adapting(f"let cushim put {other} in its place"), by_hand)
    else:
        newer = None if fault in nvcc_selftest.ABSENT else "use a newer toolkit"
        yield explain(text, installing("install a g++ that it supports", "gcc"), newer)


@on_call(
    "replace-host-compiler",
    Phase.PREPARE,
    when=ADAPT,
    cause="`-ccbin` names a compiler that is not there, or that this nvcc cannot use",
    repair="puts an installed one that works in its place",
    lasting_fix="correct -ccbin in the build file",
)
def replace_host_compiler(call: Call, command: Command) -> Findings:
    toolkit, fault, other = _host_fault(call, command) or (None, "", "")
    if toolkit and other and host_of(call, toolkit).chosen_by:
        named = {arg: ["-ccbin", other] for arg in command.all("-ccbin")}
        reason = _described(call, toolkit, fault)
        if behind_wrapper := in_place_of_host(call, other):
            yield Edit(
                reason, env=behind_wrapper, lasting_fix=f"set {next(iter(behind_wrapper))}={other}"
            )
        else:
            yield Edit(reason, add=() if named else ["-ccbin", other], replace=named)


@on_call(
    "cxx-standard",
    Phase.SPELL,
    when=ADAPT,
    cause="nvcc cannot read a recent libstdc++ in so old a C++ standard",
    repair="raises it to C++14",
    lasting_fix="pass -std=c++14, or later",
)
def standard_of_the_library(call: Call, command: Command) -> Findings:
    toolkit = nvcc_toolkit(call) if _parses_cuda(command) else None
    if toolkit and (reason := _standard_is_too_old(call, toolkit)):
        yield Edit(reason, replace={arg: ["-std=c++14"] for arg in command.all("-std")})


def _standard_is_too_old(call: Call, toolkit: Toolkit) -> str:
    """The fault, if C++14 would cure it."""
    standard = call.command.value("-std")
    if not "" < standard_for_nvcc(standard) < "c++14":
        return ""
    newer = call.rewritten(call.tool, [*call.argv, "-std=c++14"], {})
    cured = (
        selftest(call, toolkit).fault == nvcc_selftest.UNREADABLE != selftest(newer, toolkit).fault
    )
    return f"nvcc cannot read the host compiler's headers as {standard}" if cured else ""


def _host_fault(call: Call, command: Command) -> tuple[Toolkit, str, str] | None:
    """The toolkit, the fault that will stop this command, and a host compiler that has none."""
    links = command.mode in (LINK, DEVICE_LINK) and not command.has("-nodlink")
    toolkit = nvcc_toolkit(call) if links or command.inputs(CUDA) else None
    if not toolkit or command.mode == QUERY:
        return None
    fault = selftest(call, toolkit).fault
    fatal = [*nvcc_selftest.ABSENT]
    fatal += [nvcc_selftest.TOO_NEW] if command.inputs(CUDA) else []
    fatal += [nvcc_selftest.UNREADABLE] if _parses_cuda(command) else []
    return (toolkit, fault, supported_host(call, toolkit)) if fault in fatal else None


def _described(call: Call, toolkit: Toolkit, fault: str) -> str:
    host, label = host_of(call, toolkit), abilities.label(toolkit)
    who = f"{host.chosen_by or 'the default host compiler'} ({host.path})"
    limits = abilities.host_limits(toolkit)
    if host.too_new_for(limits):
        limit = f"{label} supports {host.kind} up to {limits[host.kind]}"
        return f"{who} is {host.kind} {host.major}, but {limit}"
    return {
        nvcc_selftest.NO_CXX: f"{who} was installed without its C++ half",
        nvcc_selftest.NO_COMPILER: f"{who} is not there, or is no compiler that nvcc can run",
    }.get(fault, f"the host compiler that nvcc runs is too new for {label}")


def _parses_cuda(command: Command) -> bool:
    return command.mode not in (QUERY, PREPROCESS) and bool(command.inputs(CUDA))


@on_call(
    "glibc-math",
    Phase.REFINE,
    proof=ALWAYS_FAILS,
    cause="glibc 2.41 or later declares math functions that the toolkit declares differently",
    repair="puts a fixed copy of the toolkit's `crt/math_functions.h` first on the include path",
    lasting_fix="use CUDA 13.2 or later",
)
def glibc_math(call: Call, command: Command) -> Findings:
    toolkit = nvcc_toolkit(call) if _parses_cuda(command) else None
    if toolkit and (clashes := selftest(call, toolkit).clashes):
        folder, step = bridge_of(call.ctx, bridges.mended_math(toolkit, clashes))
        reason = f"glibc and {abilities.label(toolkit)} disagree on {', '.join(clashes)}"
        # Where the toolkit's headers count as the system's, so must these, or they would warn.
        own = os.path.dirname(toolkit.header("cuda_runtime.h"))
        is_system = any(same_file(own, other) for other in command.values("-isystem"))
        words = ["-isystem", folder] if is_system else [f"-I{folder}"]
        yield Edit(reason, first=words, steps=[step])


@on_call(
    "mixed-wheels",
    Phase.REFINE,
    cause="the wheels that make up nvcc are of different CUDA releases",
    lasting_fix="install them together: pip install 'cuda-toolkit[nvcc,crt,nvvm]==13.N.*'",
)
def mixed_wheels(call: Call, command: Command) -> Findings:
    toolkit = nvcc_toolkit(call) if _parses_cuda(command) else None
    if not toolkit or selftest(call, toolkit).fault != nvcc_selftest.OTHER:
        return
    from cushim.toolkit import advice

    if mixture := advice.mixture(toolkit):
        virtual = any("code=compute" in value for value in command.values("-gencode"))
        yield explain(mixture, sure=not (virtual or command.has("-ptx", "-dlto", "-optix-ir")))
