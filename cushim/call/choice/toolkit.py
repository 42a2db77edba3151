"""Which toolkit a clang or nvcc command uses, and why."""

from __future__ import annotations

import os

from cushim.base.cure import Problem, problem
from cushim.base.fast_stdlib import NamedTuple
from cushim.call.call import Call, once
from cushim.call.clang import clang_search
from cushim.call.clang.traits import clang_of, names_toolkit_unseen, own_toolkit_folder
from cushim.call.job import FrontEnd, Job, link_if_any
from cushim.cuda.gpus import NATIVE, number
from cushim.machine.gpu import local_gpus
from cushim.machine.python import NAMED_BY, Origin
from cushim.toolkit import abilities
from cushim.toolkit.abilities import NVLINK, PTXAS, TOOLS
from cushim.toolkit.discover import NO_TOOLKIT, discovered, hinted, toolkit_of
from cushim.toolkit.layout import Toolkit, has_clang_shape, toolkit_at
from cushim.toolkit.rank import Want, best, configured_toolkit


class Choice(NamedTuple):
    toolkit: Toolkit | None = None  # None also where the compiler needs none, or has an odd one.
    why: str = ""
    folder: str = ""  # Where clang looks as the command stands.
    reached: bool = True  # Does clang get this toolkit from there?
    problem: Problem | None = None


@once
def nvcc_toolkit(call: Call) -> Toolkit | None:
    return toolkit_of(call.ctx, call.compiler, Origin("nvcc's own"))


@once
def choice_of(call: Call, job: Job) -> Choice:
    if job.kind == FrontEnd.NVCC:
        return Choice(nvcc_toolkit(call))
    if not job.needs:
        return Choice()
    if named := call.command.value("--cuda-path"):
        return _named(call, job, named)
    folder = own_toolkit_folder(call)
    own = _own(call, job, folder)
    if own is None and _has_unknown_toolkit(call, job, folder):
        return Choice(folder=folder)

    def choose(toolkit: Toolkit, why: str) -> Choice:
        at_hand = toolkit.is_same(own) or not (
            clang_search.reads_folder(job) or NVLINK in job.needs
        )
        return Choice(
            toolkit, why, folder, at_hand and clang_search.serves(call, job, toolkit, folder)
        )

    configured = configured_toolkit(call.ctx, call.settings)
    works = bool(own and _works_as_it_is(call, job, own, folder))
    if own and (not works or configured) and names_toolkit_unseen(call):
        return _named(call, job, folder)
    if configured and not _lacking(job, configured) and _suits(call, job, configured):
        return choose(configured, f"{configured.found.words} names it")
    if own and works:
        return choose(own, own.found.words)
    toolkit, why = best(call.ctx, call.settings, _want(call, job, own))
    if toolkit is None:
        return Choice(folder=folder, problem=NO_TOOLKIT)
    if lacking := _lacking(job, toolkit):
        return _without(toolkit, lacking[0], folder)
    return choose(toolkit, why)


def default_gpu(call: Call, job: Job, toolkit: Toolkit | None) -> str:
    """What the compiler builds for when it is told nothing."""
    if job.kind == FrontEnd.NVCC:
        return f"sm_{max(abilities.oldest_gpu(toolkit), 52)}" if toolkit else ""
    if job.kind == FrontEnd.OPENMP and clang_of(call).major > 14:
        return NATIVE
    if job.kind == FrontEnd.NVPTX and clang_of(call).major > 16:
        return "sm_30"  # In PTX. For a cubin it has no default.
    return "sm_50" if job.kind == FrontEnd.SYCL else clang_of(call).default_gpu


def _named(call: Call, job: Job, folder: str) -> Choice:
    """The command's own toolkit. No other may take its place."""
    toolkit = (
        toolkit_at(call.ctx, folder, Origin(NAMED_BY, "--cuda-path"))
        if os.path.exists(folder)
        else None
    )
    if toolkit is None:
        if _has_unknown_toolkit(call, job, folder if has_clang_shape(folder, False) else ""):
            return Choice(folder=folder)
        fault = "is no part of a CUDA toolkit" if os.path.exists(folder) else "does not exist"
        other = next(discovered(call.ctx), None)
        cure = f"drop it, or name {other.root}" if other else "name a toolkit's root"
        return Choice(folder=folder, problem=problem(f"--cuda-path={folder} {fault}", cure))
    if lacking := _lacking_even_on_path(call, job, toolkit, folder):
        return _without(toolkit, lacking[0], folder)
    reached = clang_search.serves(call, job, toolkit, folder)
    return Choice(toolkit, f"--cuda-path={folder} means it", folder, reached)


def _without(toolkit: Toolkit, piece: str, folder: str) -> Choice:
    from cushim.toolkit.advice import lack

    return Choice(folder=folder, problem=lack(toolkit, piece))


def _own(call: Call, job: Job, folder: str) -> Toolkit | None:
    found = Origin("clang's own search")
    tools = (clang_search.tool_reached(call, name, folder) for name in job.needs if name in TOOLS)
    if not clang_search.reads_folder(job) and (tool := next(tools, "")):
        return toolkit_of(call.ctx, tool, found)
    return toolkit_at(call.ctx, folder, found) if folder else None


def _has_unknown_toolkit(call: Call, job: Job, folder: str) -> bool:
    """Does clang have all that it needs, although cushim sees no toolkit there?"""
    if clang_search.reads_folder(job):
        return bool(folder) and has_clang_shape(folder)
    return all(
        name in TOOLS and clang_search.tool_reached(call, name, folder) for name in job.needs
    )


def _lacking(job: Job, toolkit: Toolkit) -> list[str]:
    return [piece for piece in job.needs if not abilities.has(toolkit, piece)]


def _lacking_even_on_path(call: Call, job: Job, toolkit: Toolkit, folder: str) -> list[str]:
    def supplied(piece: str) -> bool:
        if piece == abilities.HEADERS:
            return any(os.path.isfile(f"{place}/cuda.h") for place in call.include_folders)
        if piece == abilities.LIBDEVICE:  # Before CUDA 9 it had other names.
            return os.path.exists(f"{folder}/nvvm/libdevice/libdevice.compute_35.10.bc")
        return bool(clang_search.tool_reached(call, piece, folder))

    return [piece for piece in _lacking(job, toolkit) if not supplied(piece)]


def _wanted_gpus(call: Call, job: Job) -> tuple[str, ...]:
    return job.gpus or job.object_gpus or (call.settings.arch if job.makes_code else ())


def _suits(call: Call, job: Job, toolkit: Toolkit) -> bool:
    """Does it serve the GPUs that are asked for, and can it read the objects?"""
    gpus = _wanted_gpus(call, job) if PTXAS in job.needs else ()
    if any(abilities.rejects(toolkit, gpu) for gpu in gpus):
        return False
    link = link_if_any(call) if job.object_gpus else None
    return not link or link.release[:1] <= (abilities.version(toolkit) or link.release)[:1]


def _works_as_it_is(call: Call, job: Job, own: Toolkit, folder: str) -> bool:
    if PTXAS in job.needs and not job.named and not _wanted_gpus(call, job):
        default = default_gpu(call, job, own)
        if default != NATIVE and number(default) < abilities.oldest_gpu(own):
            return False
    return (
        not _lacking_even_on_path(call, job, own, folder)
        and clang_search.serves(call, job, own, folder)
        and _suits(call, job, own)
        and not clang_search.is_too_new(call, job, own)
    )


def _want(call: Call, job: Job, own: Toolkit | None) -> Want:
    gpus = _wanted_gpus(call, job)
    link = link_if_any(call) if job.object_gpus else None

    def drawbacks(toolkit: Toolkit) -> list[str]:
        local = () if gpus else local_gpus(call.ctx)
        drops_local = any(number(gpu) < abilities.oldest_gpu(toolkit) for gpu in local)
        return [
            "has dropped this machine's GPU" if drops_local else "",
            "is too new for this compiler" if clang_search.is_too_new(call, job, toolkit) else "",
        ]

    return Want(
        pieces=job.needs,
        gpus=gpus if PTXAS in job.needs else (),
        release=link.release if link else (),
        named=list(hinted(call.ctx, [*call.command.values("-L"), *call.include_folders])),
        last_resort=own,
        bound=True,
        drawbacks=drawbacks,
    )
