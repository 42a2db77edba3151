"""Paths that an old build file names, given to one build alone through a mount namespace.

The user keeps their own id, and nothing outside the build sees a difference. The namespace is
tried in a child that is thrown away, since a system may let it be entered only halfway.
"""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.files import find_in, listing, read_start
from cushim.base.text import shell_word
from cushim.cuda.releases import RELEASES
from cushim.environment.variables import CARRIED, SHIMS
from cushim.overlay import bridges
from cushim.overlay.shims import pinned_shim, real_tool_behind
from cushim.project import build_files
from cushim.rules.path_aliases import LEND_PATHS, is_lendable
from cushim.settings.load import Settings
from cushim.toolkit import abilities
from cushim.toolkit.discover import distinct
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.rank import all_toolkits

LOCAL = "/usr/local"
_LAST_MINOR = {4: 2, 5: 5, 6: 5, 7: 5, 8: 0, 9: 2, 10: 2}
_LAST_MINOR |= {release.version[0]: release.version[1] for release in RELEASES}
_NAMED_ROOT = r"""CUDA\w*\s*[?:]?=\s*"?(/[^\s"]+)|(?<![^\s="'])(/[^\s="']+)/bin/nvcc"""
# SCons gives its commands a PATH of its own, which starts with /usr/local/bin.
_IN_LOCAL_BIN = """\
#!/bin/sh
[ "${{CUSHIM_SHIMS-}}" ] || . {carried}/settings
exec {shim} "$@"
"""
_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 1, 0x20, 0x1000, 0x4000, 0x80000
# Stands over an installed nvcc. That one must keep its name, by which it finds its toolkit.
_OVER_NVCC = """\
#!/bin/bash
# cushim: this stands over nvcc for one build.
[ "${{CUSHIM_SHIMS-}}" ] || . {carried}/settings
[ "${{CUSHIM_PARENTS-}}" ] || [ "${{CUSHIM_DISABLE-}}" = 1 ] || exec {shim} "$@"
exec -a "$0" {hidden} "$@"
"""


class Mounts(NamedTuple):
    lent: dict[str, str]  # Each path that is absent, and what it is to lead to.
    covers: list[tuple[str, str, str]]  # Each nvcc, where it is hidden, and what stands over it.

    def titles(self) -> Iterator[str]:
        for target in dict.fromkeys(self.lent.values()):
            paths = [path for path, to in self.lent.items() if to == target]
            others = f" and {len(paths) - 1} like it" * (len(paths) > 1)
            yield f"let {paths[0]}{others} lead to {target}"
        yield from (f"put a shim over {nvcc}" for nvcc, _, _ in self.covers)


def planned(ctx: Context, settings: Settings, command: Sequence[str]) -> Mounts:
    """`ctx` is that of the build, with the shims in place."""
    if not settings.rules.get(LEND_PATHS, True):
        return Mounts({}, [])
    text = build_files.text_of(ctx, command)
    named = (
        toolkit_at(ctx, "".join(root)) for root in dict.fromkeys(re.findall(_NAMED_ROOT, text))
    )
    covers = []
    for toolkit in distinct([*all_toolkits(ctx, settings), *named]):
        nvcc = toolkit.tool("nvcc")
        if read_start(nvcc, 4) == "\x7fELF" and os.path.exists("/bin/bash"):
            hidden = _kept(ctx, "nvcc", os.fsencode(nvcc))
            cover = _script(ctx, _OVER_NVCC, "cover", nvcc, hidden=shell_word(hidden))
            covers.append((os.path.realpath(nvcc), hidden, cover))
    whole = os.path.join(os.path.dirname(ctx.get(SHIMS)), "cuda")
    if not settings.adapt or not os.path.isdir(whole):
        return Mounts({}, covers)
    wanted = [
        *_names_to_lend(ctx, text, toolkit_at(ctx, whole)),
        *filter(is_lendable, settings.lend),
    ]
    lent = {path: whole for path in wanted if not os.path.exists(path)}
    if find_in([ctx.cwd], "SConstruct") or re.search(r"\bscons\b", " ".join(command)):
        lent.update(_compilers_for_scons(ctx))
    return Mounts(lent, covers)


def _names_to_lend(ctx: Context, text: str, chosen: Toolkit | None) -> list[str]:
    """None may hide a real toolkit, or outrank it in a search for the newest."""
    local = [f"{LOCAL}/{name}" for name in listing(LOCAL) if name.startswith("cuda")]
    named = list(dict.fromkeys(re.findall(r"(?i)(?<![\w./)}])/[\w./+-]*cuda[\w./+-]*", text)))[:200]
    real = {
        at: one for at in (*local, *named) if os.path.exists(at) and (one := toolkit_at(ctx, at))
    }
    others = {path for path, toolkit in real.items() if not toolkit.is_same(chosen)}
    seen = re.findall(rf"{LOCAL}/cuda(?:-\d+(?:\.\d+)*)?(?![\w.*$-])", text)
    if others:  # A build that also names one of these is choosing among them.
        return [] if others & {*named, *seen} else [f"{LOCAL}/cuda", *seen]
    oldest = min((abilities.version(real[at])[:1] for at in local if at in real), default=(99,))
    majors = [major for major in _LAST_MINOR if (major,) < oldest]
    names = [f"{LOCAL}/cuda-{major}" for major in majors]
    names += [f"{LOCAL}/cuda-{at}.{n}" for at in majors for n in range(_LAST_MINOR[at] + 1)]
    return [f"{LOCAL}/cuda", *seen, *names]


def _compilers_for_scons(ctx: Context) -> Iterator[tuple[str, str]]:
    for name in ("nvcc", "gcc", "g++", "cc", "c++"):
        shim = find_in([ctx.get(SHIMS)], name)
        own = find_in(["/usr/bin"], name) or (shim and real_tool_behind(ctx, shim))
        if own and not os.path.exists(f"{LOCAL}/bin/{name}"):
            yield f"{LOCAL}/bin/{name}", _script(ctx, _IN_LOCAL_BIN, name, own)


def _script(ctx: Context, template: str, name: str, compiler: str, **more: str) -> str:
    shim, carried = shell_word(pinned_shim(ctx, compiler)), shell_word(ctx.get(CARRIED))
    return _kept(ctx, name, os.fsencode(template.format(shim=shim, carried=carried, **more)))


def can_be_entered(mounts: Mounts) -> bool:
    if (child := os.fork()) == 0:
        try:
            enter(mounts)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _kept(ctx: Context, name: str, contents: bytes) -> str:
    bridges.ensure(ctx, {name: contents})
    return f"{bridges.path_of(ctx, {name: contents})}/{name}"


def enter(mounts: Mounts) -> None:
    """Raises OSError where the system forbids it. The process must have one thread."""
    libc = ctypes.CDLL(None, use_errno=True)

    def checked(result: int) -> None:
        if result:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def mount(source: str, target: str, flags: int, kind: bytes | None = None) -> None:
        data = kind and b"mode=755"
        checked(
            libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), data)
        )

    if libc.unshare(_NEW_MOUNTS):  # Only root may, and then keeps its powers.
        user, group = os.geteuid(), os.getegid()
        checked(libc.unshare(_NEW_USER | _NEW_MOUNTS))
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w", encoding="ascii") as file:
                file.write(text)
    mount("none", "/", _RECURSIVE | _SLAVE)
    for nvcc, hidden, cover in mounts.covers:
        mount(nvcc, hidden, _BIND)
        mount(cover, nvcc, _BIND)
    holders = {path: _holder(path) for path in mounts.lent}
    for holder in sorted(set(holders.values()) - {"/", "/usr"}):
        _overlay(holder, {at: to for at, to in mounts.lent.items() if holders[at] == holder}, mount)


def _holder(path: str) -> str:
    """The nearest folder above it that exists."""
    while not os.path.isdir(path := os.path.dirname(path)):
        pass
    return path


def _overlay(folder: str, links: dict[str, str], mount: Callable[..., None]) -> None:
    """A new folder holds all of the old one. It is read-only, so that no write is lost."""
    descriptor = os.open(folder, os.O_RDONLY)
    old = f"/proc/self/fd/{descriptor}"
    mount("tmpfs", folder, 0, b"tmpfs")
    for name in listing(old):
        source, target = f"{old}/{name}", f"{folder}/{name}"
        if target in links:
            continue
        if os.path.islink(source):
            os.symlink(os.readlink(source), target)
            continue
        os.mkdir(target) if os.path.isdir(source) else os.close(os.open(target, os.O_CREAT))
        mount(source, target, _BIND | _RECURSIVE)
    for link, target in links.items():
        os.makedirs(os.path.dirname(link), exist_ok=True)
        os.symlink(target, link)
    mount("none", folder, _REMOUNT | _BIND | _READ_ONLY)
    os.close(descriptor)
