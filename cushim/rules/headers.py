"""CUDA's headers that are on the machine, and not where the compiler looks."""

from __future__ import annotations

import os

from cushim.argv.names import Family
from cushim.argv.nvcc_args import before_each, for_tool
from cushim.argv.parse import Command
from cushim.base.files import under
from cushim.call.call import Call
from cushim.call.choice.toolkit import choice_of
from cushim.call.front_ends import job_of
from cushim.call.job import FrontEnd
from cushim.cuda.markers import HEADER_PREFIXES, is_header_sign
from cushim.rules.finding import change
from cushim.rules.rule import HEADER_IS_MISSING, Findings, Phase, on_call
from cushim.toolkit import abilities
from cushim.toolkit.discover import hinted
from cushim.toolkit.layout import Toolkit
from cushim.toolkit.rank import Want, best
from cushim.toolkit.wheels import with_wheels


@on_call(
    "cuda-headers",
    Phase.REFINE,
    proof=HEADER_IS_MISSING,
    cause="a source includes a CUDA header that is in a toolkit, its CCCL or a wheel, off the path",
    repair="adds `-idirafter` with those folders",
    lasting_fix="pass -I with the folders that the log names",
    symptom=rf"error: '?({'|'.join(HEADER_PREFIXES)})[\w./]*(: No such file|' file not found)",
)
def cuda_headers(call: Call, command: Command) -> Findings:
    job = job_of(call)
    if not command.sources or (
        job and job.kind != FrontEnd.NVCC and abilities.HEADERS not in job.needs
    ):
        return
    toolkit = choice_of(call, job).toolkit if job else meant_by_host_compile(call)
    if toolkit is None:
        return
    every = with_wheels(toolkit).includes
    cccl = under(every, "cccl")[:1]
    own = [folder for folder in cccl if os.path.dirname(folder) in toolkit.includes]
    searched = [*toolkit.includes, *own] if job else []
    taken = {os.path.realpath(folder) for folder in (*searched, *call.include_folders)}
    folders = [folder for folder in (*every, *cccl) if os.path.realpath(folder) not in taken]
    if not folders:
        return
    from cushim.call.sources import leads_into

    if leads_into(call, folders, searched):
        words = before_each("-idirafter", folders)
        reason = f"the sources use headers of {abilities.label(toolkit)} or of its wheels"
        yield change(
            reason, *(for_tool("-Xcompiler", *words) if call.family == Family.NVCC else words)
        )


def meant_by_host_compile(call: Call) -> Toolkit | None:
    """The one that an -I leads into, or for an -I that leads nowhere, the one for this build."""
    signs = list(filter(is_header_sign, call.include_folders))
    named = list(hinted(call.ctx, signs))
    # A probe that finds no toolkit keeps its answer, and with it a build's CPU fallback.
    if not signs or (call.is_probe and not named):
        return None
    release = abilities.version(named[0])[:1] if named else ()
    want = Want([abilities.HEADERS], release=release, exactly=True, named=named)
    if named and abilities.has(named[0], abilities.HEADERS):
        return named[0]
    return best(call.ctx, call.settings, want)[0]
