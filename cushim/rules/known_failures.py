"""Faults of a compiler itself, each with an exact cure. A rule acts once the compile has failed."""

from __future__ import annotations

import re

from cushim.argv.names import Family
from cushim.call.call import Call
from cushim.call.codes import codes_of, in_place_of
from cushim.call.front_ends import job_of
from cushim.call.job import FrontEnd
from cushim.overlay import bridges
from cushim.rules.finding import Edit, change
from cushim.rules.rule import ADAPT, Findings, Phase, on_failure
from cushim.rules.steps.folders import bridge_of


@on_failure(
    "generic-ptx",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="`-arch=sm_90a` also asks for plain sm_90 PTX, which lacks an instruction of the source",
    repair="builds only for the GPU with the suffix",
    lasting_fix="write -gencode arch=compute_90a,code=sm_90a",
)
def generic_ptx(call: Call, output: str) -> Findings:
    job, lacking = job_of(call), re.search(r"not supported on \.target '(sm_\d+)'", output)
    if not job or job.kind != FrontEnd.NVCC or not lacking or call.command.has("-code"):
        return
    codes = [code for code in codes_of(call, job) if code.arg.name == "-arch"]
    if codes and all(code.gpu in (f"{lacking[1]}a", f"{lacking[1]}f") for code in codes):
        words = [code.option for code in codes]
        reason = f"the source cannot be built for plain {lacking[1]}, which -arch implies"
        yield Edit(reason, replace=in_place_of(call, {codes[0].arg}, words))


@on_failure(
    "device-debug-info",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="clang before 20 writes debug information for the device that ptxas cannot read",
    repair="keeps debug information for the host alone",
    lasting_fix="pass -Xarch_device -g0, or use clang 20 or later",
)
def device_debug_info(call: Call, output: str) -> Findings:
    has_debug_info = any(re.match(r"-g(?!0|pu|en)", word) for word in call.command.words)
    if call.family == Family.CLANG and has_debug_info and "Parsing error near '.'" in output:
        yield change("ptxas cannot read this clang's debug information", "-Xarch_device", "-g0")


@on_failure(
    "noinline-macro",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="under an older clang, CUDA's `__noinline__` macro breaks libstdc++'s headers",
    repair="hides that macro from those headers, as later clangs do",
    lasting_fix="use clang 17 or later",
)
def noinline_macro(call: Call, output: str) -> Findings:
    if call.family != Family.CLANG or "expanded from macro '__noinline__'" not in output:
        return
    if headers := sorted(set(re.findall(r"/c\+\+/[\d.]+/(\S+?):[\d:]+ error: ", output))):
        folder, step = bridge_of(call.ctx, bridges.without_noinline(headers))
        reason = f"CUDA's __noinline__ breaks libstdc++'s {', '.join(headers)}"
        yield Edit(reason, first=[f"-I{folder}"], steps=[step])


@on_failure(
    "host-thrust",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="nvcc is given a C++ file that includes Thrust, which CUDA 13.0 takes for device code",
    repair="undefines `__NVCC__`, as for a host compiler",
    lasting_fix="compile that file with the host compiler, or name it .cu",
)
def host_thrust(call: Call, output: str) -> Findings:
    from cushim.argv.parse import CUDA
    from cushim.call.includes import own_text

    in_thrust = r"/thrust/system/cuda/\S+ error: '(blockIdx|threadIdx)' was not declared"
    if call.family != Family.NVCC or call.command.inputs(CUDA) or not re.search(in_thrust, output):
        return
    as_host = ["-Xcompiler", "-Wp\\,-U__NVCC__"]
    if own_text(call) == own_text(call.rewritten(call.tool, [*call.argv, *as_host], {})):
        yield change("Thrust takes this C++ file for device code", *as_host)
