"""What must be fetched for a request or for a project's settings, and fetching it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.text import dotted
from cushim.cuda import releases
from cushim.cuda.components import APART, BY_NAME, COMPILER, GCC, STATIC
from cushim.cuda.gpus import number
from cushim.cuda.releases import Version
from cushim.install import components, host_compiler, packages, release, store, toolkit
from cushim.install.errors import InstallError, NotInIndex
from cushim.install.sources.installer import Download
from cushim.machine import installed
from cushim.machine.gpu import TargetMachine, target_machine
from cushim.settings.load import Settings
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.rank import general_toolkit
from cushim.toolkit.wheels import with_wheels

# For a component that dropped GPUs: the oldest that it kept, and its first version without them.
_DROPPED_GPUS = {"cudnn": (75, "9.11")}


class InstallPlan(NamedTuple):
    store: str
    version: Version
    why: str
    warning: str  # Why its programs would not run on the target machines.
    takes_toolkit: bool  # Is cushim's own toolkit meant, and not only parts for the one in use?
    lacks_toolkit: bool
    components: Mapping[str, str]  # Those that are not there yet, each with any bound.
    folder: str  # For them, below `components`.
    gcc: int  # 0 if none is lacking.
    others: tuple[Version, ...] = ()

    @property
    def fetches(self) -> dict[str, int]:
        """What would be fetched, each with about its megabytes."""
        sizes = {}
        if self.lacks_toolkit:
            sizes[f"CUDA {dotted(self.version)}"] = toolkit.megabytes(self.version)
        sizes |= {name: BY_NAME[name.removesuffix(STATIC)].megabytes for name in self.components}
        if self.gcc:
            sizes[f"gcc {self.gcc}"] = host_compiler.MEGABYTES
        return sizes


def plan_install(
    ctx: Context,
    settings: Settings,
    typed: Version,
    parts: Sequence[str],
    in_use: Toolkit | None = None,
    is_shared: bool = False,
) -> InstallPlan:
    """With no release and no parts, it is what the settings state, or else a toolkit."""
    if not typed and not parts:
        parts = settings.components
    stores = installed.stores(ctx)[-1:] if is_shared else installed.stores(ctx)
    target = target_machine(ctx, settings.arch, settings.driver)
    versions = _versions(parts, () if typed else settings.components)
    needs_compiler = any(BY_NAME[name].kind == COMPILER for name in versions if name in BY_NAME)
    joined = None
    if (parts or settings.cuda) and not (typed or needs_compiler or is_shared):
        joined = in_use or _in_use(ctx, settings)
    if joined and joined.tool("nvcc") and abilities.version(joined):
        choice = release.ReleaseChoice(
            abilities.update(joined), f"the toolkit in use is {joined.root}"
        )
        if len(settings.cuda) < 3:
            choice = choice._replace(version=choice.version[:2])
    else:
        joined, choice = None, release.choose(ctx, target, typed or settings.cuda)
        if settings.cuda and not typed:
            choice = choice._replace(why=f"{settings.origins['cuda']} asks for it")
    version = choice.version
    own = None if joined else _own_toolkit(ctx, stores, version)
    pins = [f"{name}=={exact}" for name, exact in versions.items() if exact]
    folders = installed.components_in_stores(stores, version, pins)
    folder = installed.name_for_components(version, pins)
    wanted = _lacking(versions, joined or own, version, folders, pins)
    for name in wanted:
        if not (packages.conda_packages(name) or BY_NAME[name].wheel(version[0])):
            raise InstallError(f"no package of CUDA {dotted(version[:2])} holds {name}")
    if (wanted or not joined) and not own:
        release.check(choice, target)
    plan = InstallPlan(
        store=stores[0],
        version=version,
        why=choice.why,
        warning=releases.shortfall(version[:2], *target),
        takes_toolkit=not joined,
        lacks_toolkit=not (joined or own),
        components={name: _bound(name, versions.get(name, ""), target) for name in wanted},
        folder=folder,
        gcc=_lacking_gcc(stores, joined, version, versions[GCC]) if GCC in versions else 0,
        others=() if pins else choice.others,
    )
    if plan.fetches and not settings.downloads:
        raise InstallError(f"{settings.origins['downloads']} forbids downloads on this machine")
    return plan


def carry_out(ctx: Context, plan: InstallPlan, say: Callable[[str], None]) -> InstallPlan:
    """What was done. Its release is another if the index lacked the planned one."""
    if not plan.fetches:
        return plan
    with store.opened(ctx, plan.store, say) as download:
        # Another install may have brought some of it while this one waited.
        if plan.lacks_toolkit and dotted(plan.version) not in installed.roots_in(plan.store):
            plan = _with_toolkit(download, plan)
        have = installed.receipts(f"{plan.store}/components/{plan.folder}")
        if wanted := {name: bound for name, bound in plan.components.items() if name not in have}:
            size = sum(plan.fetches[name] for name in wanted)
            components.install(download._replace(megabytes=size), plan.version, wanted, plan.folder)
        if plan.gcc and str(plan.gcc) not in installed.roots_in(plan.store, "compilers"):
            host_compiler.install(download, plan.gcc)
    return plan


def root_of(ctx: Context, plan: InstallPlan) -> str:
    """Of cushim's own toolkit, if that was meant and is there."""
    own = _own_toolkit(ctx.afresh(), installed.stores(ctx), plan.version)
    return own.root if own and plan.takes_toolkit else ""


def _with_toolkit(download: Download, plan: InstallPlan) -> InstallPlan:
    failure = None
    for version in (plan.version, *plan.others):
        if failure:
            download.say(f"the index lacks that release, so trying CUDA {dotted(version)}")
            plan = plan._replace(version=version, folder=dotted(version))
        try:
            if dotted(version) not in installed.roots_in(plan.store):
                toolkit.install(download, version)
            return plan
        except NotInIndex as error:
            failure = failure or error
    raise failure or AssertionError


def _in_use(ctx: Context, settings: Settings) -> Toolkit | None:
    try:
        return general_toolkit(ctx, settings)
    except InvalidSetting:
        if settings.cuda_path:
            raise
        return None  # The release that the project states is still to come.


def _own_toolkit(ctx: Context, stores: Sequence[str], version: Version) -> Toolkit | None:
    roots = (root for folder in stores for root in installed.roots_in(folder).values())
    toolkits = filter(None, (toolkit_at(ctx, root) for root in roots))
    return next((found for found in toolkits if abilities.is_of_release(found, version)), None)


def _versions(parts: Sequence[str], stated: Sequence[str]) -> dict[str, str]:
    """Each part's name, with its exact version or "". A project's pins always come along."""
    versions = dict(part.partition("==")[::2] for part in stated if "==" in part)
    for name, _, exact in (part.partition("==") for part in parts):
        if exact and name in BY_NAME and BY_NAME[name].kind == COMPILER:
            raise InstallError(f"{name} has the toolkit's version: name that, as in 12.9.1")
        versions[name] = exact or versions.get(name, "")
    return versions


def _lacking(
    versions: Mapping[str, str],
    present: Toolkit | None,
    version: Version,
    folders: Sequence[str],
    pins: Sequence[str],
) -> list[str]:
    have = {name for folder in folders for name in installed.receipts(folder)}

    def is_there(name: str) -> bool:
        component = BY_NAME[name.removesuffix(STATIC)]
        if name in have or (component.kind == COMPILER and name == component.name):
            return True
        if present is None:
            return name in toolkit.parts_of(version) and not versions[name]
        if versions[name] and component.kind == APART:
            return False
        return _has(present if pins or len(version) > 2 else with_wheels(present), name)

    wanted = [name for name in versions if name != GCC and not is_there(name)]
    needed = [need for name in wanted for need in needs(name) if need not in have]
    return list(dict.fromkeys([*wanted, *needed]))


def _has(present: Toolkit, name: str) -> bool:
    component = BY_NAME[name.removesuffix(STATIC)]
    if name.endswith(STATIC):
        return bool(present.library(f"{component.libraries[0]}_static"))
    proof = component.proof
    if proof and not (
        present.header(proof) or present.header(f"cccl/{proof}") or present.tool(proof)
    ):
        return False
    is_only_headers = name == "nvtx" or not component.libraries
    return is_only_headers or bool(present.library(component.libraries[0]))


def needs(name: str) -> list[str]:
    """Even what the toolkit has itself: a library looks for the others only beside it."""
    return [] if name.endswith(STATIC) else BY_NAME[name].needs


def _bound(name: str, exact: str, target: TargetMachine) -> str:
    if exact:
        return f"=={exact}" if "post" in exact else f"=={exact}.*"
    oldest, first_without = _DROPPED_GPUS.get(name, (0, ""))
    return f"<{first_without}" if any(number(gpu) < oldest for gpu in target.gpus) else ""


def _lacking_gcc(
    stores: Sequence[str], joined: Toolkit | None, version: Version, exact: str
) -> int:
    if "." in exact:
        raise InstallError(f"name only the major version of gcc, as in gcc=={exact.split('.')[0]}")
    known = [row for row in releases.INSTALLABLE if row.version <= version] or releases.INSTALLABLE[
        :1
    ]
    limit = known[-1].newest_gcc
    if joined:
        limit = abilities.host_limits(joined).get("gcc", limit)
    major = int(exact) if exact else host_compiler.suitable(limit)
    is_there = any(str(major) in installed.roots_in(folder, "compilers") for folder in stores)
    return 0 if is_there else major
