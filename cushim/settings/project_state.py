"""What cushim remembers for the working folder of a run: that folder alone, and none below it."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, NamedTuple

from cushim.base.context import Context
from cushim.base.files import read_start, short_hash, write_whole
from cushim.base.folders import make_own_folder, own_folder

FORMAT = 1
_MAX_BYTES = 64 << 20


class Choices(NamedTuple):
    """What `--fix` chose."""

    settings: dict[str, str]  # As their variables would hold them.
    env: dict[str, str]
    rebuilds: bool = False  # Has no build passed since the toolkit or the GPUs were changed?


def choices(ctx: Context) -> Choices:
    stored = recall(ctx, "chosen")
    settings, env = (_texts(stored.get(key)) for key in ("settings", "env"))
    if not os.path.exists(settings.get("cuda_path", "/")):  # It was removed since.
        del settings["cuda_path"]
    return Choices(settings, env, bool(stored.get("rebuilds")))


def keep_choices(ctx: Context, chosen: Choices) -> None:
    keep(
        ctx, "chosen", {"settings": chosen.settings, "env": chosen.env, "rebuilds": chosen.rebuilds}
    )


def recall(ctx: Context, what: str) -> dict[str, Any]:
    """Empty for a record that is absent, damaged, or of a later cushim."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads(read_start(_path(ctx, what), _MAX_BYTES))
        if stored["version"] == FORMAT and stored["folder"] == ctx.cwd:
            return dict(stored[what])
    return {}


def keep(ctx: Context, what: str, record: dict[str, Any]) -> None:
    make_own_folder(ctx, "state", "projects")
    text = json.dumps({"version": FORMAT, "folder": ctx.cwd, what: record})
    write_whole(_path(ctx, what), text.encode(), 0o600)


def forget(ctx: Context, what: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_path(ctx, what))


def _path(ctx: Context, what: str) -> str:
    return f"{own_folder(ctx, 'state')}/projects/{short_hash(ctx.cwd)}.{what}"


def _texts(table: object) -> dict[str, str]:
    return {key: str(text) for key, text in table.items()} if isinstance(table, dict) else {}
