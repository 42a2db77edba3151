"""What cushim remembers for a project: the choices of `--fix`, and what its compilers made."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from cushim.base.context import Context
from cushim.base.files import read_start, short_hash, write_whole
from cushim.base.folders import make_own_folder, own_folder
from cushim.settings import files, values
from cushim.settings.load import BY_FIX, VARIABLES

FORMAT = 1
CHOSEN = "chosen"
_MAX_BYTES = 64 << 20
_GET_GENERATION = 0x80087601  # The ioctl FS_IOC_GETVERSION.


class Choices(NamedTuple):
    settings: Mapping[str, str] = {}  # As their variables would hold them.
    env: Mapping[str, str] = {}

    def as_layer(self, ctx: Context) -> values.Values:
        layer: values.Values = {"env": dict(self.env)} if self.env else {}
        for key, text in self.settings.items():
            layer |= values.from_text(key, BY_FIX.label, text, values.Place(ctx.cwd, ctx))
        return layer


def owner_of(ctx: Context, folder: str) -> str:
    """The project whose choices hold in this folder. One that has none is its own."""
    for parent in files.with_parents(folder):
        # Whatever is built straight in the home folder says nothing of the projects below it.
        is_shared = parent in (ctx.home, "/", "/tmp", ctx.get("TMPDIR"))
        if is_shared and parent != folder:
            break
        if recall(ctx, parent, CHOSEN):
            return parent
        if any(os.path.exists(f"{parent}/{mark}") for mark in (".git", files.PROJECT_FILE)):
            break
    return folder


def choices(ctx: Context, project: str) -> Choices:
    stored = recall(ctx, owner_of(ctx, project), CHOSEN)
    settings, env = (_texts(stored.get(key)) for key in ("settings", "env"))
    if not os.path.exists(settings.get("cuda_path", "/")):  # It was removed since.
        del settings["cuda_path"]
    return Choices({key: text for key, text in settings.items() if key in VARIABLES}, env)


def recall(ctx: Context, project: str, what: str) -> dict[str, Any]:
    """Empty for a record that is absent, damaged, of a later cushim, or of a deleted folder."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads(read_start(_path(ctx, project, what), _MAX_BYTES))
        is_same = stored["folder"] == project and stored.get("birth") in (None, _birth(project))
        if stored["version"] == FORMAT and is_same:
            return dict(stored[what])
    return {}


def keep(ctx: Context, project: str, what: str, record: Mapping[str, Any]) -> None:
    make_own_folder(ctx, "state", "projects")
    stored = {"version": FORMAT, "folder": project, "birth": _birth(project), what: record}
    write_whole(_path(ctx, project, what), json.dumps(stored).encode(), 0o600)


def forget(ctx: Context, project: str, what: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_path(ctx, project, what))


def _birth(folder: str) -> str:
    """Text that differs for a folder which was deleted and made again."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        inode = os.fstat(descriptor).st_ino
        with contextlib.suppress(OSError):  # Only some file systems reuse inodes, and count that.
            return f"{inode} {fcntl.ioctl(descriptor, _GET_GENERATION, bytes(8)).hex()}"
        return str(inode)
    finally:
        os.close(descriptor)


def _path(ctx: Context, project: str, what: str) -> str:
    return f"{own_folder(ctx, 'state')}/projects/{short_hash(project)}.{what}"


def _texts(table: object) -> dict[str, str]:
    return {key: str(text) for key, text in table.items()} if isinstance(table, dict) else {}
