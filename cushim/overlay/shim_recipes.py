"""Folders of shims last as long as their environment, and each shim as long as its compiler.

CMake records their paths, so each has a recipe in the state folder, from which it is made again.
The paths are stored data, and the scripts are not: a new cushim writes its own in their place.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import zlib
from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.files import listing, read_start, short_hash, write_whole
from cushim.base.folders import make_own_folder, own_folder
from cushim.overlay import tree, view
from cushim.overlay.scripts import HOME, script, version_of_scripts
from cushim.toolkit.layout import Toolkit, toolkit_at

_KINDS = ("envs", "pinned")
_PLACES_OF_SHIMS = ("bin", "cuda/bin")
_MIGRATED = ".scripts"  # In the data folder: the version of the scripts in every shim folder.
_MAX_SCRIPT = 1 << 16


def make(
    ctx: Context,
    root: str,
    entries: tree.Tree,
    owners: Sequence[str],
    toolkits: Sequence[Toolkit | None],
) -> None:
    """Make a folder that is of use while all its `owners` exist."""
    tree.make(root, entries)
    views = {toolkit.root: view.path_of(toolkit) for toolkit in toolkits if toolkit}
    present = {owner: _device(owner) for owner in owners if os.path.exists(owner)}
    head = json.dumps([root, os.uname().nodename, present, views, short_hash(entries)]) + "\n"
    with contextlib.suppress(OSError):
        path = os.path.join(make_own_folder(ctx, "state", "folders"), short_hash(root))
        if read_start(path, len(head)) != head:
            files = {
                name: [os.fsdecode(entry), isinstance(entry, bytes)]
                for name, entry in entries.items()
            }
            write_whole(path, head.encode() + zlib.compress(json.dumps(files).encode()), 0o600)
    ctx.once("shim folders are tended", lambda: _tend_all(ctx))


def _tend_all(ctx: Context) -> None:
    with contextlib.suppress(OSError):
        recipes = make_own_folder(ctx, "state", "folders")
        for name in listing(recipes):
            with contextlib.suppress(OSError, ValueError, TypeError, zlib.error):
                _tend(ctx, f"{recipes}/{name}")
    with contextlib.suppress(OSError):
        _migrate(ctx)


def _tend(ctx: Context, recipe: str) -> None:
    """Make a folder again that was deleted, or clear out one whose environment is gone."""
    with open(recipe, "rb") as file:
        root, host, owners, views, _ = json.loads(file.readline())
        packed = file.read()
    data = own_folder(ctx, "data")
    if os.path.dirname(os.path.dirname(root)) != data:
        return
    lost = [owner for owner in owners if not os.path.exists(owner)]
    if not lost and not os.path.isdir(root):
        make_own_folder(ctx, "data", os.path.basename(os.path.dirname(root)))
        for toolkit in filter(None, (toolkit_at(ctx, path) for path in views)):
            view.root_for_builds(toolkit)
        tree.make(root, _entries(packed))
    # Another machine with this home may see more, and so may a container or a later mount.
    elif host == os.uname().nodename and any(_device(owner) == owners[owner] for owner in lost):
        for toolkit, folder in views.items():
            if not os.path.exists(toolkit) and folder.startswith(f"{data}/views/"):
                shutil.rmtree(folder, ignore_errors=True)
        _keep_only_living_shims(root, _entries(packed))
        os.unlink(recipe)


def _entries(packed: bytes) -> dict[str, str | bytes]:
    files = json.loads(zlib.decompress(packed)).items()
    return {name: _renewed(text) if is_file else text for name, (text, is_file) in files}


def _keep_only_living_shims(root: str, entries: tree.Tree) -> None:
    """A build folder may have a shim on record whose compiler is still there."""
    alive = [
        name
        for name, entry in entries.items()
        if name.startswith("bin/")
        and os.path.exists(_settings(os.fsdecode(entry)).get("recorded", ""))
    ]
    if not alive:
        shutil.rmtree(root, ignore_errors=True)
        return
    kept = {name: entries[name] for name in (*alive, "bin/.cushim")}
    links = {name: to for name, to in entries.items() if str(to).removeprefix("../") in kept}
    tree.make(root, {**kept, **links})


def _migrate(ctx: Context) -> None:
    """Write today's scripts over those of any other release, at the same paths."""
    marker = f"{own_folder(ctx, 'data')}/{_MIGRATED}"
    if read_start(marker, 64) == version_of_scripts():
        return
    for path in _scripts(ctx):
        text = read_start(path, _MAX_SCRIPT)
        if (renewed := _renewed(text)) != os.fsencode(text):
            write_whole(path, renewed, 0o755)
    write_whole(marker, version_of_scripts().encode())


def _renewed(text: str) -> bytes:
    """Today's script for the same compiler. Any other file comes back as it is."""
    settings = _settings(text)
    # Another cushim that is still installed keeps its own scripts.
    if not settings or (settings["home"] != HOME and os.path.isdir(f"{settings['home']}/cushim")):
        return os.fsencode(text)
    if "cushim_name=" not in text:
        return script("identity.sh")
    kept = {key: settings.get(key, "") for key in ("recorded", "pinned", "origin")}
    return script("launcher.sh", **kept)


def _scripts(ctx: Context) -> Iterator[str]:
    parents = (os.path.join(own_folder(ctx, "data"), kind) for kind in _KINDS)
    roots = (f"{parent}/{name}" for parent in parents for name in listing(parent))
    for folder in (f"{root}/{place}" for root in roots for place in _PLACES_OF_SHIMS):
        paths = (f"{folder}/{name}" for name in listing(folder))
        yield from (path for path in paths if not os.path.islink(path))


def _device(path: str) -> int:
    """The file system that holds this path, or would hold it."""
    while not os.path.lexists(path):
        path = os.path.dirname(os.path.abspath(path))
    return os.lstat(path).st_dev


def _settings(text: str) -> dict[str, str]:
    """The values that were filled into a script."""
    line = re.search(r"(?m)^cushim_\w+=.*\bcushim_home=.*", text)
    pairs = (word.partition("=") for word in shlex.split(line[0] if line else ""))
    return {name.removeprefix("cushim_"): value for name, _, value in pairs}
