"""What `cushim install` fetched, and which toolkit each environment has chosen.

toolkits/13.2/                      what the installer made; 13.2.1 if that was asked for
toolkits/13.2/.cushim-installed     written last: the toolkit's root, within that folder
toolkits/chosen/HASH                for one environment: `13.2`
components/13.2/{bin,include,lib}   the components that join every toolkit of that release
components/13.2-HASH/               those of a project that states exact versions
compilers/13/wrappers/g++           a host compiler

A site's shared folder has the same layout.
"""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.fast_stdlib import Sequence
from cushim.base.files import existing, listing, newest_first, read_start, short_hash
from cushim.base.folders import own_folder, usual_folder
from cushim.base.text import dotted
from cushim.machine.python import active_prefix

ORIGIN = "cushim install"
MARKER = ".cushim-installed"
WRAPPERS = "wrappers"
RECEIPTS = ".receipts"  # In a folder of components: for each, its packages and files as JSON.
_NOTE = "cuda_toolkit-"


def site_folder(ctx: Context) -> str:
    return ctx.get("CUSHIM_SITE") or "/etc/cushim"


def stores(ctx: Context) -> tuple[str, ...]:
    """The user's own comes first, and the one that the site shares last.

    Between them may be the one in a home that is read-only for now, as on a compute node.
    """
    usual = usual_folder(ctx, "data")
    return (*dict.fromkeys([own_folder(ctx, "data"), usual]), f"{site_folder(ctx)}/shared")


def roots_in(store: str, kind: str = "toolkits") -> dict[str, str]:
    """For each whole one, the oldest first: its release and its root."""
    folders = reversed(newest_first(f"{store}/{kind}"))
    inside = {folder: read_start(f"{folder}/{MARKER}", 4096) for folder in folders}
    return {
        os.path.basename(folder): os.path.normpath(f"{folder}/{root}")
        for folder, root in inside.items()
        if root
    }


def roots(ctx: Context, kind: str = "toolkits") -> dict[str, str]:
    found: dict[str, str] = {}
    for store in reversed(stores(ctx)):
        found |= roots_in(store, kind)
    return found


def host_compilers(ctx: Context) -> list[str]:
    """The folder of each one's gcc and g++, the newest first."""
    return list(reversed(roots(ctx, "compilers").values()))


def has_components(ctx: Context) -> bool:
    return bool(existing(*(f"{store}/components" for store in stores(ctx))))


def name_for_components(version: Sequence[int], pins: Sequence[str]) -> str:
    """Exact versions get a folder of their own, so that they displace nobody else's."""
    release = dotted(version[:2])
    is_exact = pins or len(version) > 2
    return (
        f"{release}-{short_hash(' '.join([dotted(version), *sorted(pins)]))}"
        if is_exact
        else release
    )


def components_in_stores(
    folders: Sequence[str], version: Sequence[int], pins: Sequence[str] = ()
) -> tuple[str, ...]:
    """The folders of components that agree with an update and with `name==version` pins."""
    names = dict.fromkeys([name_for_components(version, pins), dotted(version[:2])])
    found = existing(*(f"{store}/components/{name}" for name in names for store in folders))
    return tuple(folder for folder in found if _agrees(folder, version, pins))


def _agrees(folder: str, version: Sequence[int], pins: Sequence[str]) -> bool:
    for name, _, exact in (pin.partition("==") for pin in pins):
        if not all(f"{found}.".startswith(f"{exact}.") for found in versions_of(folder, name)):
            return False
    if len(version) < 3:
        return True
    general = f"{os.path.dirname(folder)}/../toolkits/{os.path.basename(folder)}"
    notes = [name for name in (*listing(folder), *listing(general)) if name.startswith(_NOTE)]
    return all(note.startswith(f"{_NOTE}{dotted(version)}.") for note in notes[:1])


def receipts(folder: str) -> list[str]:
    """The components that are whole in a folder."""
    return [name for name in listing(f"{folder}/{RECEIPTS}") if "." not in name]


def versions_of(folder: str, component: str) -> list[str]:
    """Of the packages that it came from."""
    start = read_start(f"{folder}/{RECEIPTS}/{component}", 4096).partition("}")[0]
    return start.split('"')[5::4]


def choice_file(ctx: Context, store: str = "") -> str:
    return f"{store or stores(ctx)[0]}/toolkits/chosen/{short_hash(active_prefix(ctx))}"


def chosen_root(ctx: Context) -> str:
    for store in stores(ctx)[:-1]:
        if os.path.isdir(f"{store}/toolkits") and (name := read_start(choice_file(ctx, store), 64)):
            return roots(ctx).get(name, "")
    return ""
