"""A store of installed things: its lock, what it holds, and removal. machine/installed reads it."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cushim.base.context import Context
from cushim.base.files import listing, newest_first, read_start, write_whole
from cushim.install.errors import DISK_IS_FULL, InstallError
from cushim.install.packages import versions_in
from cushim.install.sources.installer import Download
from cushim.machine import installed
from cushim.machine.installed import RECEIPTS

PENDING = ".pending"  # After a receipt's name while its files are being moved.


class InstalledItem(NamedTuple):
    name: str
    packages: dict[str, str]
    size: int


@contextlib.contextmanager
def opened(ctx: Context, store: str, say: Callable[[str], None]) -> Iterator[Download]:
    """Whatever has no marker or no receipt when this ends was not finished, and goes."""
    scratch = f"{store}/toolkits/.new"
    try:
        os.makedirs(f"{store}/toolkits", exist_ok=True)
        with open(f"{store}/toolkits/.lock", "wb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say("waiting for another `cushim install`")
                fcntl.flock(lock, fcntl.LOCK_EX)
            _clear_up(store, scratch)
            try:
                os.mkdir(scratch, 0o700)  # An installer's log may hold a token.
                yield Download(ctx, store, scratch, say)
            finally:
                _clear_up(store, scratch)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = DISK_IS_FULL if is_full else error
        raise InstallError(f"cannot write to {store}: {cause}") from error


def mend(ctx: Context, store: str, say: Callable[[str], None]) -> None:
    """Take back what an install or a removal left when it was killed."""
    if os.path.exists(f"{store}/toolkits/.new") and os.access(store, os.W_OK):
        with opened(ctx, store, say):
            pass


def _clear_up(store: str, scratch: str) -> None:
    """The scratch folder goes last, so that it marks work which is left to do."""
    for folder in (*newest_first(f"{store}/toolkits"), *newest_first(f"{store}/compilers")):
        if not os.path.exists(f"{folder}/{installed.MARKER}"):
            shutil.rmtree(folder, ignore_errors=True)
    for folder in (f"{store}/components/{name}" for name in listing(f"{store}/components")):
        for name in listing(f"{folder}/{RECEIPTS}"):
            if name.endswith(PENDING):
                _delete(folder, name)
        if not listing(f"{folder}/{RECEIPTS}") and os.path.basename(folder)[0].isdigit():
            shutil.rmtree(folder, ignore_errors=True)
    for kind in ("components", "compilers"):
        with contextlib.suppress(OSError):
            os.rmdir(f"{store}/{kind}")
    shutil.rmtree(scratch, ignore_errors=True)


def mark(folder: str, root: str) -> None:
    """The last step of an install: only now does anything see it."""
    write_whole(f"{folder}/{installed.MARKER}", root.encode())


def choose(ctx: Context, name: str) -> None:
    os.makedirs(os.path.dirname(installed.choice_file(ctx)), exist_ok=True)
    write_whole(installed.choice_file(ctx), name.encode())


def components_in(store: str, release: str) -> list[InstalledItem]:
    folder = f"{store}/components/{release}"
    items = []
    for name in listing(f"{folder}/{RECEIPTS}"):
        if "." not in name:
            packages, files = _receipt(folder, name)
            items.append(
                InstalledItem(name, packages, size_of(*(f"{folder}/{file}" for file in files)))
            )
    return items


def whole_item(store: str, kind: str, name: str) -> InstalledItem:
    folder = f"{store}/{kind}/{name}"
    return InstalledItem(name, versions_in(folder), size_of(folder))


def size_of(*paths: str) -> int:
    files = [f"{top}/{name}" for path in paths for top, _, names in os.walk(path) for name in names]
    return sum(os.lstat(path).st_size for path in (*files, *paths) if os.path.lexists(path))


def remove_whole(store: str, kind: str, name: str) -> None:
    """Its folder goes when the store is closed."""
    os.unlink(f"{store}/{kind}/{name}/{installed.MARKER}")
    for choice in listing(f"{store}/{kind}/chosen"):
        if read_start(f"{store}/{kind}/chosen/{choice}", 64) == name:
            os.unlink(f"{store}/{kind}/chosen/{choice}")


def remove_component(store: str, release: str, name: str) -> None:
    receipt = f"{store}/components/{release}/{RECEIPTS}/{name}"
    os.rename(receipt, receipt + PENDING)


def _receipt(folder: str, name: str) -> tuple[dict[str, str], list[str]]:
    try:
        receipt = json.loads(read_start(f"{folder}/{RECEIPTS}/{name}", 1 << 24))
        return dict(receipt["packages"]), [file for file in receipt["files"] if ".." not in file]
    except (ValueError, KeyError, TypeError):
        return {}, []


def _delete(folder: str, receipt: str) -> None:
    for file in _receipt(folder, receipt)[1]:
        with contextlib.suppress(OSError):
            os.unlink(f"{folder}/{file}")
            os.removedirs(os.path.dirname(f"{folder}/{file}"))
    os.unlink(f"{folder}/{RECEIPTS}/{receipt}")
