"""What is installed, and taking it out again."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.files import listing
from cushim.base.text import dotted, numbers
from cushim.cuda.components import GCC
from cushim.cuda.releases import Version
from cushim.install import store
from cushim.install.errors import InstallError
from cushim.install.plan import needs
from cushim.install.store import InstalledItem
from cushim.machine import installed, processes

_TOOLKIT = "toolkit"
_TELLING_PACKAGES = ("cuda-toolkit", "cuda-nvcc", "gcc-impl")


class InstalledRelease(NamedTuple):
    """All that one store holds under one name."""

    release: str
    root: str  # Empty if it has only components.
    items: Sequence[InstalledItem]
    is_chosen: bool
    is_shared: bool


class Removal(NamedTuple):
    kind: str  # The store's folder for it.
    release: str
    name: str
    size: int

    @property
    def title(self) -> str:
        whole = {"toolkits": f"CUDA {self.release}", "compilers": f"gcc {self.release}"}
        return whole.get(self.kind, f"{self.name} of CUDA {self.release}")


def installed_releases(ctx: Context) -> list[InstalledRelease]:
    return [held for folder in installed.stores(ctx) for held in _releases_in(ctx, folder)]


def _releases_in(ctx: Context, folder: str) -> Iterator[InstalledRelease]:
    roots, is_shared = installed.roots_in(folder), folder == installed.stores(ctx)[-1]
    names = {*roots, *listing(f"{folder}/components")}
    for release in sorted(names, key=lambda name: (numbers(name.partition("-")[0]), name)):
        root, items = roots.get(release, ""), store.components_in(folder, release)
        if root:
            items.insert(0, store.whole_item(folder, "toolkits", release)._replace(name=_TOOLKIT))
        is_chosen = bool(root) and root == installed.chosen_root(ctx)
        if items:
            yield InstalledRelease(release, root, items, is_chosen, is_shared)


def compilers(ctx: Context) -> list[InstalledItem]:
    return [
        store.whole_item(folder, "compilers", name)
        for folder in installed.stores(ctx)
        for name in installed.roots_in(folder, "compilers")
    ]


def version_of(item: InstalledItem) -> str:
    for start in _TELLING_PACKAGES:
        for name, version in item.packages.items():
            if name.startswith(start):
                return version
    return ", ".join(dict.fromkeys(item.packages.values()))


def as_data(held: InstalledRelease) -> dict[str, object]:
    """These keys are released."""
    return {
        "version": held.release,
        "root": held.root or None,
        "chosen": held.is_chosen,
        "shared": held.is_shared,
        "components": [
            {"name": item.name, "packages": item.packages, "bytes": item.size}
            for item in held.items
        ],
    }


def named(ctx: Context, folder: str, version: Version, parts: Sequence[str]) -> list[Removal]:
    """What `--remove` with these arguments means."""
    if any("==" in part for part in parts):
        raise InstallError("name a component without its version; see `cushim install --list`")
    names = [name for name in parts if name != GCC]
    doomed = _every_gcc(folder) if GCC in parts else []
    if doomed and not names:
        return doomed
    for held in _one_release(list(_releases_in(ctx, folder)), version, names):
        kept = [item.name for item in held.items if item.name not in (*names, _TOOLKIT)]
        if users := [name for name in kept if set(needs(name)) & set(names)]:
            raise InstallError(f"{', '.join(users)} would stop loading: name that too")
        for item in held.items:
            kind = "toolkits" if item.name == _TOOLKIT else "components"
            if item.name in names or not names:
                doomed.append(Removal(kind, held.release, item.name, item.size))
    return doomed


def _every_gcc(folder: str) -> list[Removal]:
    if not (majors := installed.roots_in(folder, "compilers")):
        raise InstallError("no gcc is installed")
    sizes = {major: store.size_of(f"{folder}/compilers/{major}") for major in majors}
    return [Removal("compilers", major, GCC, size) for major, size in sizes.items()]


def _one_release(
    every: Sequence[InstalledRelease], version: Version, names: Sequence[str]
) -> list[InstalledRelease]:
    """With the folders of exact versions that belong to it."""

    def number_of(held: InstalledRelease) -> Version:
        return numbers(held.release.partition("-")[0])

    fitting = [
        held
        for held in every
        if number_of(held)[: len(version)] == version
        and set(names) <= {item.name for item in held.items}
    ]
    if names and not fitting:
        raise InstallError(
            f"{', '.join(names)} is not installed by itself; see `cushim install --list`"
        )
    fitting = [held for held in fitting if number_of(held) == version] or fitting
    if not (version or names) or len({*map(number_of, fitting)}) != 1:
        present = dict.fromkeys(dotted(number_of(held)) for held in fitting or every)
        raise InstallError(f"name one installed release; there are: {', '.join(present) or 'none'}")
    return fitting


def remove(
    ctx: Context, folder: str, doomed: Sequence[Removal], say: Callable[[str], None]
) -> None:
    running = processes.in_use()
    for removal in doomed:
        if f"{os.path.realpath(folder)}/{removal.kind}/{removal.release}/" in running:
            raise InstallError(f"a running program uses {removal.title}: let it end first")
    with store.opened(ctx, folder, say):
        # What needs another component goes before that one.
        parts = [removal for removal in doomed if removal.kind == "components"]
        for removal in sorted(parts, key=lambda removal: -len(needs(removal.name))):
            store.remove_component(folder, removal.release, removal.name)
        for kind, release, _, _ in doomed:
            if kind != "components" and os.path.isdir(f"{folder}/{kind}/{release}"):
                store.remove_whole(folder, kind, release)
