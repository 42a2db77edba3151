"""What joins a toolkit: wheels of its major release, and the components that cushim installed."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.fast_stdlib import Iterator, re, suppress
from cushim.base.files import listing, same_file, under
from cushim.machine import installed
from cushim.machine.python import site_folders
from cushim.settings.files import OF_THE_RUN
from cushim.settings.load import VARIABLES, load
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities
from cushim.toolkit.layout import CONDA, WHEELS, Toolkit

_OUTSIDE_NVIDIA = ("cutensor", "cusparselt")
_IN_A_WHEEL = rf"(.*)/(nvidia|{'|'.join(_OUTSIDE_NVIDIA)})(/[^/]+)?(/(lib|include)(/.*)?)?$"


def beside(toolkit: Toolkit) -> tuple[str, ...]:
    """Their folders, each of which has `include` or `lib`."""
    return toolkit.ctx.once(("wheels", toolkit.root), lambda: tuple(_folders(toolkit)))


def components_of(toolkit: Toolkit) -> tuple[str, ...]:
    """The folders of those that `cushim install` fetched for its release."""
    ctx = toolkit.ctx
    if not installed.has_components(ctx) or not (version := abilities.version(toolkit)):
        return ()
    cuda, pins = exact_versions(ctx)
    version = cuda if cuda[:2] == version else version
    return installed.components_in_stores(installed.stores(ctx), version, pins)


def exact_versions(ctx: Context) -> tuple[tuple[int, ...], list[str]]:
    """The update and the `name==version` pins that the project states."""

    def read() -> tuple[tuple[int, ...], list[str]]:
        with suppress(InvalidSetting):
            settings = load(ctx)
            pins = sorted(part for part in settings.components if "==" in part)
            return settings.cuda if settings.cuda[2:] else (), pins
        return (), []

    steering = (VARIABLES["cuda"], VARIABLES["components"], OF_THE_RUN)
    return ctx.once(("exact versions", *map(ctx.get, steering)), read)


def own_components(ctx: Context) -> list[object]:
    """For the name of a folder that has links to components. Empty for the usual ones."""
    return list(filter(None, exact_versions(ctx))) if installed.has_components(ctx) else []


def with_wheels(toolkit: Toolkit) -> Toolkit:
    """With all that joins it. Those folders come last, so that they hide nothing of its own."""
    fetched = components_of(toolkit)
    includes, libs = (under((*beside(toolkit), *fetched), part) for part in ("include", "lib"))
    # conda keeps NCCL and cuDNN in the prefix itself, and not with the toolkit.
    if toolkit.layout == CONDA:
        includes += (f"{toolkit.root}/include",)
    return toolkit._replace(
        bins=(*toolkit.bins, *under(fetched, "bin")),
        includes=(*toolkit.includes, *includes),
        libs=(*toolkit.libs, *libs),
    )


def site_of(path: str) -> str:
    """The site-packages that holds a wheel's file or folder, or ""."""
    match = re.match(_IN_A_WHEEL, path)
    return match[1] if match else ""


def _folders(toolkit: Toolkit) -> Iterator[str]:
    own = [site_of(toolkit.root)] if toolkit.layout == WHEELS else []
    for site in dict.fromkeys([*own, *site_folders(toolkit.ctx)]):
        names = listing(f"{site}/nvidia")
        if not names:
            continue
        listed = " ".join(listing(site)).lower()
        major = "".join(map(str, abilities.version(toolkit)[:1]))
        for part in (*(f"nvidia/{name}" for name in names), *_OUTSIDE_NVIDIA):
            folder, name = f"{site}/{part}", os.path.basename(part)
            said = re.fullmatch(r"cu(\d+)", name)
            said = said or re.search(rf"{re.escape(name)}_cu(\d+)-", listed)
            has_parts = under([folder], "include") or under([folder], "lib")
            is_own = same_file(folder, toolkit.root) or same_file(f"{site}/nvidia", toolkit.root)
            if has_parts and not is_own and (not said or said[1] == major):
                yield folder
