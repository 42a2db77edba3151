"""An nvcc that is named by its path passes the shims by, but its calls of gcc do not."""

from __future__ import annotations

import os

from cushim.argv.parse import Command
from cushim.base.context import NVCC_VARIABLES
from cushim.call.call import Call
from cushim.call.nvcc.host import identify, supported_host
from cushim.machine.processes import ancestors
from cushim.rules import nvcc_host
from cushim.rules.finding import Edit
from cushim.rules.rule import Findings, Phase, on_call
from cushim.toolkit import abilities
from cushim.toolkit.discover import toolkit_of


@on_call(
    nvcc_host.nvcc_host_compiler.name,
    Phase.PREPARE,
    cause="an nvcc that is named by its path runs a gcc that is too new for it",
    repair="runs an installed gcc that it supports",
    lasting_fix=nvcc_host.nvcc_host_compiler.lasting_fix,
)
def inner_host_compiler(call: Call, command: Command) -> Findings:
    outer = _outer(call, command, host=[])
    toolkit = toolkit_of(call.ctx, outer.tool) if outer and call.name == "gcc" else None
    host = identify(call.ctx, call.compiler)
    if not outer or not toolkit or not host.too_new_for(abilities.host_limits(toolkit)):
        return
    unchecked = any("NO_HOST_COMPILER_CHECK" in value for value in command.values("-D"))
    other = "" if unchecked else supported_host(outer, toolkit)
    # nvcc takes what it runs under this name for a gcc.
    if other and identify(call.ctx, other).kind == host.kind:
        reason = f"{host.kind} {host.major} is too new for {abilities.label(toolkit)}"
        yield Edit(reason, tool=other)


@on_call(
    nvcc_host.glibc_math.name,
    cause="an nvcc that is named by its path meets glibc 2.41 or later",
    repair="gives the same header to the gcc that it runs",
    lasting_fix=nvcc_host.glibc_math.lasting_fix,
)
def inner_glibc_math(call: Call, command: Command) -> Findings:
    if call.ctx.get("_HERE_") and (outer := _outer(call, command, host=["-ccbin", call.compiler])):
        yield from nvcc_host.glibc_math.find(outer)


def _outer(call: Call, command: Command, host: list[str]) -> Call | None:
    """The call of nvcc that this one stands for, if it reads CUDA source."""
    if not call.ctx.get("_HERE_"):
        nvcc = _asking_nvcc(call)
    elif "__CUDACC__" in command.values("-D") or any("cudafe1" in word for word in call.argv):
        nvcc = os.path.join(call.ctx.get("_HERE_"), "nvcc")
    else:
        return None
    if not os.path.isfile(nvcc):
        return None
    # Its flags and its variables are in this call already.
    spent = (*NVCC_VARIABLES, "INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES")
    ctx = call.ctx.changed(dict.fromkeys(spent))
    words = command.spelt(command.all("-I", "-isystem", "-D", "-U", "-std"))
    return Call(ctx, "nvcc", nvcc, [*host, *words, "-c", "any.cu"], lambda: call.settings)


def _asking_nvcc(call: Call) -> str:
    """Before it sets any variable, nvcc asks gcc for its version, and must get the same gcc."""
    words = next((words for words in ancestors() if os.path.basename(words[0]) == "nvcc"), [""])
    flags = " ".join([*words, *map(call.ctx.get, NVCC_VARIABLES)])
    is_cuda = any(word.endswith((".cu", "=cu")) or word == "cu" for word in words)
    is_mended = call.ctx.get("CUSHIM_SHIMS") and "allow-unsupported-compiler" not in flags
    return words[0] if is_cuda and is_mended else ""
