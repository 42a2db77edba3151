"""cushim's own folders."""

from __future__ import annotations

import os
import time

from cushim.base.context import Context
from cushim.base.fast_stdlib import re, suppress
from cushim.base.files import is_trusted, listing, short_hash, temporary_name
from cushim.base.text import shell_word

CACHES = ("answers", "complaints", "installers", "products", "responses")  # Below the cache folder.
MAX_ENTRIES = 200
MAX_AGE = 7 * 24 * 3600
MIN_AGE = 600  # A younger one may belong to a link that is still running.
_IN_HOME = {"cache": ".cache", "config": ".config", "data": ".local/share", "state": ".local/state"}


def own_folder(ctx: Context, kind: str) -> str:
    """Where cushim keeps its "cache", "config", "data" or "state"."""
    folder = usual_folder(ctx, kind)
    if kind == "config" or ctx.once(folder, lambda: _is_usable(folder, kind)):
        return folder
    return os.path.join(_private_folder(ctx), kind)


def usual_folder(ctx: Context, kind: str) -> str:
    """Whether or not it can be written to."""
    base = ctx.get(f"XDG_{kind.upper()}_HOME")
    if not os.path.isabs(base):
        base = os.path.join(ctx.home, _IN_HOME[kind])
    return os.path.join(base, "cushim")


def _is_usable(folder: str, kind: str) -> bool:
    with suppress(OSError):
        if os.path.isabs(folder) and not os.path.isdir(folder):
            os.makedirs(folder, _mode(kind), exist_ok=True)
    is_open = os.path.isabs(folder) and os.access(folder, os.W_OK | os.X_OK)
    return is_open and (kind != "data" or _runs_programs(folder))


def _runs_programs(folder: str) -> bool:
    return not os.statvfs(folder).f_flag & os.ST_NOEXEC


def _mode(kind: str) -> int:
    return 0o755 if kind == "data" else 0o700  # Builds may be shared, and record these paths.


def _private_folder(ctx: Context) -> str:
    """For a user with no home to write to. The name lasts, since builds record it."""
    for parent in (ctx.get("TMPDIR"), "/tmp", "/dev/shm"):
        folder = os.path.join(parent, f"cushim-{os.geteuid()}")
        with suppress(OSError):
            if os.path.isabs(folder) and folder.split() == [folder]:
                os.makedirs(folder, 0o700, exist_ok=True)
                status = os.lstat(folder)
                is_private = status.st_uid == os.geteuid() and not status.st_mode & 0o077
                if is_private and _runs_programs(folder):
                    return folder
    raise PermissionError("there is neither a home folder nor a temporary one to write to")


def in_data_folder(ctx: Context, path: str) -> bool:
    """Does the path lead through cushim's data folder?"""
    inside = os.path.realpath(own_folder(ctx, "data")) + "/"
    parts = path.split("/") if path.startswith("/") else []
    on_the_way = ("/".join(parts[:depth]) for depth in range(len(parts), 1, -1))
    return any(f"{os.path.realpath(folder)}/".startswith(inside) for folder in on_the_way)


def without_spaces(ctx: Context, folder: str) -> str:
    """Another name for one of cushim's folders, which make will neither split nor expand."""
    special = "".join(character for character in folder if character.isascii())
    if shell_word(special) == special:
        return folder
    link = os.path.join(_private_folder(ctx), short_hash(folder))
    with suppress(FileExistsError):
        os.symlink(folder, link)
    return link


def with_spaces(ctx: Context, text: str) -> str:
    """A path or a list of them, with each name from `without_spaces` as the folder's own."""
    if f"/cushim-{os.geteuid()}/" not in text:
        return text
    links = re.escape(_private_folder(ctx)) + r"/[0-9a-f]{12}\b"
    return re.sub(links, lambda link: os.path.realpath(link[0]), text)


class ScratchFolder:
    """A new folder that goes after its `with`, even if the build is interrupted."""

    def __init__(self, ctx: Context) -> None:
        import signal

        for number in (signal.SIGTERM, signal.SIGHUP):  # Like Ctrl-C, these must let us clear up.
            with suppress(ValueError):  # Only the main thread may.
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, signal.default_int_handler)
        self._parent = make_own_folder(ctx, "cache", "scratch")
        self._path = temporary_name(f"{without_spaces(ctx, self._parent)}/")

    def __enter__(self) -> str:
        os.mkdir(self._path, 0o700)
        return self._path

    def __exit__(self, *_: object) -> None:
        import shutil

        shutil.rmtree(self._path, ignore_errors=True)
        prune(self._parent, min_age=MAX_AGE)  # What a SIGKILL left.


def make_own_folder(ctx: Context, kind: str, *parts: str) -> str:
    """A folder under `own_folder`, made if need be. One that another user planted is refused."""
    root = own_folder(ctx, kind)
    for depth in range(len(parts) + 1):
        folder = os.path.join(root, *parts[:depth])
        if not os.path.isdir(folder):
            os.makedirs(folder, _mode(kind), exist_ok=True)
        if not is_trusted(os.stat(folder)):
            raise PermissionError(f"{folder} belongs to another user, or all may write to it")
    return folder


def prune(folder: str, keep: int = MAX_ENTRIES, min_age: float = MIN_AGE) -> None:
    """Keep a cache folder from growing without bound."""
    import shutil

    ages = []
    for name in listing(folder):
        with suppress(OSError):
            ages.append((time.time() - os.lstat(f"{folder}/{name}").st_mtime, f"{folder}/{name}"))
    for rank, (age, path) in enumerate(sorted(ages)):
        if age > MAX_AGE or (rank >= keep and age > min_age):
            with suppress(OSError):
                shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)
