"""What is installed, and taking it out again."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.files import listing
from cushim.base.text import dotted, numbers
from cushim.install import plan as order
from cushim.install import store
from cushim.install.fetch import InstallError
from cushim.install.store import Item
from cushim.machine import installed

_TOOLKIT = "toolkit"
_TELLING_PACKAGES = ("cuda-toolkit", "cuda-nvcc", "gcc-impl")


class InstalledRelease(NamedTuple):
    """All that one store holds of a release."""

    release: str
    root: str  # Empty if it has only components.
    items: Sequence[Item]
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
    return [release_held for at in installed.stores(ctx) for release_held in _releases_in(ctx, at)]


def _releases_in(ctx: Context, at: str) -> Iterator[InstalledRelease]:
    roots = installed.roots_in(at)
    for release in sorted({*roots, *listing(f"{at}/components")}, key=numbers):
        root = roots.get(release, "")
        whole = [store.whole_item(at, "toolkits", release)._replace(name=_TOOLKIT)] if root else []
        is_chosen = bool(root) and root == installed.chosen_root(ctx)
        if items := [*whole, *store.components_in(at, release)]:
            yield InstalledRelease(release, root, items, is_chosen, at != installed.stores(ctx)[0])


def compilers(ctx: Context) -> list[Item]:
    places = (
        (at, name) for at in installed.stores(ctx) for name in installed.roots_in(at, "compilers")
    )
    return [store.whole_item(at, "compilers", name) for at, name in places]


def version_of(item: Item) -> str:
    telling = (
        one
        for start in _TELLING_PACKAGES
        for name, one in item.packages.items()
        if name.startswith(start)
    )
    return next(telling, "") or ", ".join(dict.fromkeys(item.packages.values()))


def as_data(release_held: InstalledRelease) -> dict[str, object]:
    """These keys are released."""
    return {
        "version": release_held.release,
        "root": release_held.root or None,
        "chosen": release_held.is_chosen,
        "shared": release_held.is_shared,
        "components": [
            {"name": one.name, "packages": one.packages, "bytes": one.size}
            for one in release_held.items
        ],
    }


def named(ctx: Context, at: str, words: Sequence[str]) -> list[Removal]:
    version, names = order.understood(words)
    doomed = []
    if order.GCC in names:
        for major in installed.roots_in(at, "compilers"):
            doomed.append(
                Removal("compilers", major, order.GCC, store.size_of(f"{at}/compilers/{major}"))
            )
        if not doomed:
            raise InstallError("no gcc is installed")
        if not (names := [name for name in names if name != order.GCC]):
            return doomed
    every = list(_releases_in(ctx, at))
    fitting = [
        one for one in every if f"{one.release}.".startswith(f"{dotted(version)}." * bool(version))
    ]
    fitting = [one for one in fitting if set(names) <= {item.name for item in one.items}]
    if len(fitting) != 1:
        if names and not fitting:
            raise InstallError(
                f"{', '.join(names)} is not installed by itself; see `cushim install --list`"
            )
        present = ", ".join(one.release for one in fitting or every) or "none"
        raise InstallError(
            f"name one installed release to remove{' it from' * bool(names)}; there are: {present}"
        )
    [release_held] = fitting
    kept = [one.name for one in release_held.items if names and one.name not in (*names, _TOOLKIT)]
    if users := [name for name in kept if set(order.needs(name)) & set(names)]:
        raise InstallError(f"{', '.join(users)} would stop loading: name that too")
    return doomed + [
        Removal(
            "toolkits" if one.name == _TOOLKIT else "components",
            release_held.release,
            one.name,
            one.size,
        )
        for one in release_held.items
        if one.name in names or not names
    ]


def remove(ctx: Context, at: str, doomed: Sequence[Removal], say: Callable[[str], None]) -> None:
    with store.opened(ctx, at, say):
        for kind, release, name, _ in doomed:
            if kind == "components":
                store.remove_component(at, release, name)
            elif os.path.isdir(f"{at}/{kind}/{release}"):
                store.remove_whole(at, kind, release)
