"""From the words of `cushim install` to what must be fetched, and why. `--fix` orders likewise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.text import dotted, numbers
from cushim.call.nvcc.host import identify
from cushim.cuda import releases
from cushim.cuda.components import BY_NAME, COMPILER, COMPONENTS, STATIC, component_of
from cushim.cuda.releases import Version
from cushim.install import components, host_compiler, store, toolkit
from cushim.install.fetch import InstallError
from cushim.machine import installed
from cushim.machine.gpu import target_machine
from cushim.machine.python import ENVIRONMENTS_WHEELS
from cushim.machine.torch import installed_torch
from cushim.settings.load import Settings
from cushim.settings.values import InvalidSetting, known
from cushim.toolkit import abilities
from cushim.toolkit.discover import discovered
from cushim.toolkit.layout import WHEELS, Toolkit
from cushim.toolkit.rank import general_toolkit
from cushim.toolkit.wheels import with_wheels

GCC = "gcc"
_SAFEST = "no driver is known, and an early release suits the most"
NAMES = (*BY_NAME, *(one.name + STATIC for one in COMPONENTS if one.static), GCC)
_OTHER_NAMES = {"g++": GCC, "gxx": GCC, "host-compiler": GCC, "thrust": "cccl", "cub": "cccl"}


class InstallPlan(NamedTuple):
    version: Version
    why: str
    warning: str  # Why its programs would not run on the target machines.
    takes_toolkit: bool  # Is cushim's own toolkit meant, and not only parts for the one in use?
    lacks_toolkit: bool
    components: Sequence[str]  # Those that are not there yet, and likewise:
    gcc: int

    @property
    def fetches(self) -> dict[str, int]:
        """What would be fetched, each with about its megabytes."""
        sizes = {name: BY_NAME[name.removesuffix(STATIC)].megabytes for name in self.components}
        whole = {f"CUDA {dotted(self.version)}": toolkit.megabytes(self.version)}
        gcc = {f"gcc {self.gcc}": host_compiler.MEGABYTES}
        return {**(whole if self.lacks_toolkit else {}), **sizes, **(gcc if self.gcc else {})}


def understood(words: Sequence[str]) -> tuple[Version, list[str]]:
    """The release that was typed, if any, and the components."""
    items = [item for word in words for item in word.replace(",", " ").split()]
    versions = {releases.parse_version(item) for item in items} - {()}
    if len(versions) > 1:
        raise InstallError("name one release at a time")
    names = (_name(item) for item in items if not releases.parse_version(item))
    return next(iter(versions), ()), list(dict.fromkeys(names))


def _name(typed: str) -> str:
    plain = typed.lower().replace("_", "-").removeprefix("nvidia-").removeprefix("lib")
    holder = None if plain in NAMES else component_of(typed)
    try:
        meant = holder.name if holder else _OTHER_NAMES.get(plain, plain)
        return known(meant, NAMES, "there is no CUDA release and no component")
    except InvalidSetting as error:
        raise InstallError(f"{error}; write a release like 13.0, or 12") from None


def plan_install(
    ctx: Context, settings: Settings, words: Sequence[str], into: str, in_use: Toolkit | None = None
) -> InstallPlan:
    typed, names = understood(words)
    parts = [name for name in names if name not in BY_NAME or BY_NAME[name].kind != COMPILER]
    in_use = in_use or general_toolkit(ctx, settings)
    is_own_store = into == installed.stores(ctx)[0]
    joins = in_use if parts and parts == names and not typed and is_own_store else None
    if joins and joins.tool("nvcc") and (version := abilities.version(joins)):
        why = f"the toolkit in use is {joins.root}"
    else:
        joins, (version, why) = None, _release(ctx, settings, typed)
    if version < releases.INSTALLABLE[0].version and parts != [GCC]:
        raise InstallError(
            f"CUDA {dotted(version)} is too old: no package index has it, and only 12.0 and later "
            f"can be installed ({why})"
        )
    stores = installed.stores(ctx) if is_own_store else (into,)
    release = dotted(version)
    whole = not joins and release not in {name for at in stores for name in installed.roots_in(at)}
    have = {item.name for at in stores for item in store.components_in(at, release)}
    given = [] if joins else toolkit.parts_of(version)
    wanted = [name for name in parts if name not in (GCC, *given) and not _has(joins, name)]
    needed = (need for name in wanted for need in needs(name))
    lacking = [name for name in dict.fromkeys([*wanted, *needed]) if name not in have]
    gcc = _gcc(joins, version) * (GCC in parts)
    gcc *= not any(str(gcc) in installed.roots_in(at, "compilers") for at in stores)
    warning = releases.shortfall(version, *target_machine(ctx, settings.arch, settings.driver))
    order = InstallPlan(version, why, warning, not joins, whole, lacking, gcc)
    if order.fetches and not settings.downloads:
        raise InstallError(f"{settings.origins['downloads']} forbids downloads on this machine")
    return order


def carry_out(ctx: Context, order: InstallPlan, into: str, say: Callable[[str], None]) -> None:
    if not order.fetches:
        return
    release = dotted(order.version)
    with store.opened(ctx, into, say) as session:
        # Another install may have brought some of it while this one waited.
        if order.lacks_toolkit and release not in installed.roots_in(into):
            toolkit.install(session, order.version)
        have = {item.name for item in store.components_in(into, release)}
        if names := [name for name in order.components if name not in have]:
            components.install(session, order.version, names)
        if order.gcc and str(order.gcc) not in installed.roots_in(into, "compilers"):
            host_compiler.install(session, order.gcc)


def _release(ctx: Context, settings: Settings, typed: Version) -> tuple[Version, str]:
    target = target_machine(ctx, settings.arch, settings.driver)
    if len(typed) > 1:
        is_known = any(typed == one.version for one in releases.INSTALLABLE)
        if not is_known and releases.INSTALLABLE[0].version < typed < releases.RELEASES[-1].version:
            nearest = releases.choose((), typed)
            raise InstallError(
                f"there is no CUDA {dotted(typed)}; the nearest is {dotted(nearest)}"
            )
        return typed, "you asked for it"
    here = (numbers(name) for name in reversed(installed.roots(ctx)))
    if version := next(
        (one for one in here if one[:1] == typed and not releases.shortfall(one, *target)), ()
    ):
        return version, "it is installed already"
    if (torch := installed_torch(ctx)) and typed in ((), torch.cuda[:1]):
        return torch.cuda, "your PyTorch is built for it"
    wheels = (one for one in discovered(ctx) if one.layout == WHEELS)
    theirs = (abilities.version(one) for one in wheels if one.found.kind == ENVIRONMENTS_WHEELS)
    if version := next((one for one in theirs if one and typed in ((), one[:1])), ()):
        return version, "the CUDA wheels here are of that release"
    hosts = (identify(ctx, path) for name in ("g++", "gcc") for path in ctx.on_path(name))
    gcc = min((host.major for host in hosts if host.kind == "gcc"), default=0)
    # With an old major release asked for by name, nothing is gained by the oldest of it.
    is_old = typed and typed[0] < releases.INSTALLABLE[-1].version[0]
    driver = target.driver or ((typed[0], 99) if is_old else ())
    version = releases.choose(target.gpus, driver, gcc, typed, typed) or (*typed, 0)
    wishes = [f"builds for {', '.join(target.gpus)}"] * bool(target.gpus)
    wishes += [f"is of CUDA {typed[0]}"] if typed else []
    if target.driver and version <= target.driver:
        wishes.append(f"suits {releases.driver_for(target.driver)}")
    elif not driver:
        return version, ", ".join([*(f"it {one}" for one in wishes), _SAFEST])
    which = "newest" if version <= driver else "oldest"
    return version, f"it is the {which} release that {' and '.join(wishes) or 'can be installed'}"


def _has(toolkit: Toolkit | None, name: str) -> bool:
    if toolkit is None:
        return False
    component, whole = BY_NAME[name.removesuffix(STATIC)], with_wheels(toolkit)
    if name.endswith(STATIC):
        return bool(whole.library(f"{component.libraries[0]}_static"))
    proof = component.proof
    has_file = not proof or any(
        (whole.header(proof), whole.header(f"cccl/{proof}"), whole.tool(proof))
    )
    is_optional = name == "nvtx" or not component.libraries  # NVTX 3 is only headers.
    return has_file and (is_optional or bool(whole.library(component.libraries[0])))


def needs(name: str) -> list[str]:
    """Even what the toolkit has itself: a library looks for the others only beside it."""
    return [] if name.endswith(STATIC) else BY_NAME[name].needs


def _gcc(toolkit: Toolkit | None, version: Version) -> int:
    listed = max(
        one.newest_gcc for one in releases.RELEASES if one.version <= max(version, (12, 0))
    )
    limit = abilities.host_limits(toolkit).get("gcc", listed) if toolkit else listed
    return host_compiler.suitable(limit)
