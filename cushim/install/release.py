"""Which release to install, and why."""

from __future__ import annotations

import os
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.text import dotted, numbers
from cushim.call.nvcc.host import identify
from cushim.cuda import releases
from cushim.cuda.gpus import number
from cushim.cuda.markers import MACHINE
from cushim.cuda.releases import Version
from cushim.install.errors import InstallError
from cushim.machine import installed
from cushim.machine.gpu import TargetMachine
from cushim.machine.python import ENVIRONMENTS_WHEELS
from cushim.machine.torch import installed_torch
from cushim.toolkit import abilities
from cushim.toolkit.discover import discovered
from cushim.toolkit.layout import WHEELS

_JETPACK = "/etc/nv_tegra_release"
_JETSON_GPUS = ("sm_53", "sm_62", "sm_72", "sm_87")
_OLDEST, _NEWEST = releases.INSTALLABLE[0].version, releases.INSTALLABLE[-1].version
_OLDEST_GPU = min(map(number, releases.gpus_of(_OLDEST)))


class ReleaseChoice(NamedTuple):
    version: Version
    why: str
    others: tuple[Version, ...] = ()  # To take in turn if the index lacks it.


def choose(ctx: Context, target: TargetMachine, typed: Version) -> ReleaseChoice:
    """`typed` is a release, only its major number, or empty."""
    if len(typed) > 1:
        return ReleaseChoice(typed, "you asked for it")
    for version in map(numbers, reversed(installed.roots(ctx))):
        if version[:1] == typed and not releases.shortfall(version[:2], *target):
            return ReleaseChoice(version[:2], "it is installed already")
    if (torch := installed_torch(ctx)) and typed in ((), torch.cuda[:1]):
        return ReleaseChoice(torch.cuda, "your PyTorch is built for it")
    for toolkit in discovered(ctx):
        if toolkit.layout == WHEELS and toolkit.found.kind == ENVIRONMENTS_WHEELS:
            version = abilities.version(toolkit)
            if version and typed in ((), version[:1]):
                return ReleaseChoice(version, "the CUDA wheels here are of that release")
    return _for_the_target(ctx, target, typed)


def _for_the_target(ctx: Context, target: TargetMachine, major: Version) -> ReleaseChoice:
    hosts = (identify(ctx, path) for name in ("g++", "gcc") for path in ctx.on_path(name))
    gcc = min((host.major for host in hosts if host.kind == "gcc"), default=0)
    driver = target.driver
    if not driver and major and major < _NEWEST[:1]:  # Its first release would gain nothing.
        driver = (*major, 99)
    version = releases.choose(target.gpus, driver, gcc, major, major)
    if not version:
        if major > _NEWEST:
            raise InstallError(f"cushim knows no CUDA {major[0]}: name the release in full")
        return ReleaseChoice(major, "you asked for it")
    lost = [gpu for gpu in target.gpus if not releases.builds_for(version, gpu)]
    too_old = [gpu for gpu in lost if number(gpu) < _OLDEST_GPU]
    if too_old and not major:
        raise InstallError(
            f"{too_old[0]} needs a release before CUDA {dotted(_OLDEST)}, which cushim cannot "
            "install; get it from NVIDIA's CUDA Toolkit Archive, and pass --cuda-path"
        )
    reasons = [f"builds for {', '.join(target.gpus)}"] if target.gpus and not lost else []
    if target.driver and version <= target.driver:
        reasons.append(f"suits {releases.driver_for(target.driver)}")
    which = "newest" if version <= driver else "oldest"
    why = f"it is the {which} release of CUDA {version[0]}"
    if reasons:
        why += f" that {' and '.join(reasons)}"
    if not driver:
        why += ", and so suits the most drivers"
    return ReleaseChoice(version, why, next_best(version, target))


def next_best(version: Version, target: TargetMachine) -> tuple[Version, ...]:
    """Of the same major release. Earlier ones come first, since a driver reads their PTX."""
    serving = [
        release.version
        for release in releases.INSTALLABLE
        if release.version[0] == version[0] and releases.can_serve(release.version, *target)
    ]
    earlier = [other for other in reversed(serving) if other < version]
    return (*earlier, *(other for other in serving if other > version))


def is_known(version: Version) -> bool:
    return any(version[:2] == release.version for release in releases.INSTALLABLE)


def check(choice: ReleaseChoice, target: TargetMachine) -> None:
    """Raise if no package has the right build of this release."""
    version, name = choice.version, f"CUDA {dotted(choice.version)}"
    if version[:2] < _OLDEST and version != _OLDEST[:1]:
        raise InstallError(
            f"{name} is too old for cushim, which installs {dotted(_OLDEST)} and later "
            f"({choice.why}); get it from NVIDIA's CUDA Toolkit Archive, and pass --cuda-path"
        )
    if not is_known(version) and version < _NEWEST:
        nearest = releases.choose((), version[:2])
        raise InstallError(f"there is no {name}; the nearest is {dotted(nearest)}")
    is_jetson = os.path.exists(_JETPACK) or any(gpu in _JETSON_GPUS for gpu in target.gpus)
    if MACHINE == "aarch64" and is_jetson and version < (13,):
        raise InstallError(
            f"the packages of {name} for Arm are built for servers, and fail on a Jetson: "
            "take the toolkit that comes with JetPack"
        )
