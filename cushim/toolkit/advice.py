"""How to get a piece of CUDA that a toolkit lacks, or another toolkit altogether."""

from __future__ import annotations

import os

from cushim.base.actions import Install
from cushim.base.context import Context
from cushim.base.cure import (
    Cure,
    Problem,
    installing,
    problem,
    using,
)
from cushim.base.fast_stdlib import Sequence, re
from cushim.base.files import listing
from cushim.base.folders import in_data_folder
from cushim.base.text import dotted, numbers
from cushim.cuda import releases
from cushim.cuda.components import BY_NAME, COMPILER, STATIC, Component, component_of
from cushim.cuda.releases import Version
from cushim.machine.gpu import TargetMachine, target_machine
from cushim.settings.load import Settings
from cushim.toolkit import abilities
from cushim.toolkit.layout import CONDA, SPLIT, WHEELS, Toolkit
from cushim.toolkit.rank import all_toolkits

_UNKNOWN = TargetMachine((), ())
_COMPILER_WHEELS = tuple(BY_NAME[name].pip for name in ("nvcc", "nvvm", "crt"))


def ways_to_get(toolkit: Toolkit | None, piece: str) -> list[Cure]:
    """For a piece, a header or a library: cushim's way, and then that of the toolkit's packager."""
    component = component_of(piece)
    release = abilities.version(toolkit) if toolkit else ()
    is_static = component and "_static" in piece and piece not in component.libraries
    if component is None or (is_static and not component.static):
        return [Cure("install NVIDIA's own toolkit, which has every part")]
    if () < release < (12,):  # cushim can install nothing for it.
        cures = [Cure(f"install {component.title} for CUDA {dotted(release)} from NVIDIA")]
    elif component.kind == COMPILER:
        cures = [installing("install a whole toolkit", release=release)]
    else:
        name = component.name + STATIC if is_static else component.name
        what = f"the static libraries of {component.title}" if is_static else component.title
        cures = [installing(f"install {what}", name)]
    other = toolkit and _by_its_packager(toolkit, component, release, bool(is_static))
    return [*cures, *([Cure(other)] if other else [])]


def _by_its_packager(toolkit: Toolkit, component: Component, release: Version, static: bool) -> str:
    if in_data_folder(toolkit.ctx, toolkit.root):
        return ""
    if toolkit.layout == SPLIT and component.apt and os.path.exists("/etc/debian_version"):
        return f"install {component.apt} with apt"
    if toolkit.layout == CONDA and (package := component.static if static else component.conda):
        return f"install {package} from conda-forge"
    wheel = component.wheel(release[0]) if release and toolkit.layout == WHEELS else ""
    is_enough = wheel and not static and component.kind != COMPILER
    return f"add the wheel {wheel} to that environment" if is_enough else ""


def lack(toolkit: Toolkit, piece: str) -> Problem:
    """That a piece or a library is missing, and where to get it."""
    shown = piece if piece in abilities.PIECES else f"lib{piece}"
    if piece == abilities.HEADERS and toolkit.header("cuda.h"):
        piece = shown = "crt/host_config.h"
    return problem(f"{abilities.label(toolkit)} has no {shown}", *ways_to_get(toolkit, piece))


def mixture(toolkit: Toolkit) -> Problem | None:
    """How the compiler's wheels differ in release, if they do."""
    if toolkit.layout != WHEELS:
        return None
    installed = " ".join(listing(os.path.dirname(os.path.dirname(toolkit.root)))).replace("_", "-")
    found = (re.search(rf"\b{name}-(\d+\.\d+)", installed) for name in _COMPILER_WHEELS)
    versions = {name: match[1] for name, match in zip(_COMPILER_WHEELS, found) if match}
    if len(set(versions.values())) < 2:
        return None
    listed = ", ".join(f"{name} {release}" for name, release in versions.items())
    first = next(iter(versions.values()))
    return problem(
        f"the wheels in {toolkit.root} are of different releases ({listed})",
        installing("install a whole toolkit", release=numbers(first)),
        f"in that environment, run `pip install 'cuda-toolkit[nvcc,crt,nvvm]=={first}.*'`",
    )


def another_toolkit(
    ctx: Context,
    settings: Settings,
    oldest: Version = (),
    newest: Version = (),
    gpus: Sequence[str] = (),
) -> Cure:
    """How to build for these GPUs with a release between those. One that is here comes first."""
    target = target_machine(ctx, settings.arch, settings.driver)
    fitting: list[tuple[bool, int, Toolkit]] = []
    for toolkit in all_toolkits(ctx, settings):
        version = abilities.version(toolkit)
        serves = not any(abilities.rejects(toolkit, gpu) for gpu in gpus)
        if toolkit.tool("nvcc") and serves and releases.is_between(version, oldest, newest):
            fitting.append((bool(releases.shortfall(version, *target)), len(fitting), toolkit))
    if fitting:
        toolkit = min(fitting)[2]
        return using(f"build with {abilities.label(toolkit)}", toolkit.root)
    return toolkit_to_install(oldest, newest, gpus, target)


def toolkit_to_install(
    oldest: Version, newest: Version, gpus: Sequence[str], target: TargetMachine = _UNKNOWN
) -> Cure:
    # Where a later release cannot serve, the latest that can has the most of what sources use.
    driver = target.driver or (newest and (*newest, 99)[:2])
    version = releases.choose([*gpus, *target.gpus], driver, oldest=oldest, newest=newest)
    if version and all(releases.builds_for(version, gpu) for gpu in gpus):
        lost = [gpu for gpu in target.gpus if not releases.builds_for(version, gpu)]
        cannot_run = bool(lost) or () < target.driver[:1] < version[:1]
        but = f", although {releases.shortfall(version, *target)}" if cannot_run else ""
        action = Install(version, (), is_safe=not cannot_run)
        return Cure(f"build with CUDA {dotted(version)}{but}", action)
    if newest:
        return Cure(f"build with CUDA {dotted(newest)}, if this machine or its site still has one")
    return Cure(f"build with CUDA {dotted(oldest)} or later")


def toolkit_for_gpu(ctx: Context, settings: Settings, gpu: str) -> Cure | None:
    """None for a GPU that no release is known to serve."""
    if not (first := releases.first_release(gpu)):
        return None
    went = releases.dropped_by(gpu)
    return another_toolkit(ctx, settings, first, (went - 1,) if went else (), [gpu])
