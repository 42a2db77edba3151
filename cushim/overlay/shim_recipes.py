"""Folders of shims last as long as their environment, and each shim as long as its compiler.

CMake records their paths, so each has a recipe in the state folder, from which it is made again.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.files import listing, read_start, short_hash, write_whole
from cushim.base.folders import make_own_folder, own_folder
from cushim.overlay import tree, view
from cushim.toolkit.layout import Toolkit, toolkit_at

_KINDS = ("envs", "pinned")


def make(
    ctx: Context,
    root: str,
    entries: tree.Tree,
    owners: Sequence[str],
    toolkits: Sequence[Toolkit | None],
) -> None:
    """Make a folder that is of use while all its `owners` exist."""
    tree.make(root, entries)
    views = {one.root: view.path_of(one) for one in toolkits if one}
    present = {owner: _device(owner) for owner in owners if os.path.exists(owner)}
    head = json.dumps([root, os.uname().nodename, present, views, short_hash(entries)]) + "\n"
    with contextlib.suppress(OSError):
        path = os.path.join(make_own_folder(ctx, "state", "folders"), short_hash(root))
        if read_start(path, len(head)) != head:
            files = {name: [os.fsdecode(at), isinstance(at, bytes)] for name, at in entries.items()}
            write_whole(path, head.encode() + zlib.compress(json.dumps(files).encode()), 0o600)


def restore_and_prune(ctx: Context) -> None:
    """Make again what was deleted, and delete what served an environment that is gone."""
    with contextlib.suppress(OSError):
        recipes = make_own_folder(ctx, "state", "folders")
        for name in listing(recipes):
            with contextlib.suppress(OSError, ValueError, TypeError, zlib.error):
                _tend(ctx, f"{recipes}/{name}")


def _tend(ctx: Context, recipe: str) -> None:
    with open(recipe, "rb") as file:
        root, host, owners, views, _ = json.loads(file.readline())
        packed = file.read()
    data = own_folder(ctx, "data")
    if os.path.dirname(os.path.dirname(root)) != data:
        return
    lost = [owner for owner in owners if not os.path.exists(owner)]
    if not lost:
        if not os.path.isdir(root):
            make_own_folder(ctx, "data", os.path.basename(os.path.dirname(root)))
            for toolkit in filter(None, (toolkit_at(ctx, one) for one in views)):
                view.root_for_builds(toolkit)
            files = json.loads(zlib.decompress(packed)).items()
            entries = {name: os.fsencode(at) if is_file else at for name, (at, is_file) in files}
            tree.make(root, entries)
    # Another machine with this home may see more, and so may a container or a later mount.
    elif host == os.uname().nodename and any(_device(owner) == owners[owner] for owner in lost):
        import shutil

        gone = [path for toolkit, path in views.items() if not os.path.exists(toolkit)]
        for folder in (path for path in gone if path.startswith(f"{data}/views/")):
            shutil.rmtree(folder, ignore_errors=True)
        # A build folder may have a shim on record whose compiler is still there.
        files = json.loads(zlib.decompress(packed)).items()
        shims = {name: at for name, (at, is_file) in files if is_file and name.startswith("bin/")}
        if alive := {
            name for name, at in shims.items() if os.path.exists(_setting(at, "recorded"))
        }:
            kept = {name: os.fsencode(shims[name]) for name in (*alive, "bin/.cushim")}
            links = {name: at for name, (at, _) in files if at.removeprefix("../") in kept}
            tree.make(root, {**kept, **links})
        else:
            shutil.rmtree(root, ignore_errors=True)
        os.unlink(recipe)


def _device(path: str) -> int:
    """The file system that holds this path, or would hold it."""
    while not os.path.lexists(path):
        path = os.path.dirname(os.path.abspath(path))
    return os.lstat(path).st_dev


def dead_folders(ctx: Context) -> Iterator[str]:
    """Folders whose shims no longer find the package where it was."""
    for kind in _KINDS:
        parent = os.path.join(own_folder(ctx, "data"), kind)
        for folder in (f"{parent}/{name}/bin" for name in listing(parent)):
            heads = (read_start(f"{folder}/{name}", 8192) for name in listing(folder))
            home = next(filter(None, (_setting(head, "home") for head in heads)), "")
            if home and not os.path.isfile(f"{home}/cushim/entry.py"):
                yield folder


def _setting(script: str, name: str) -> str:
    """One of the values that were filled into a shim."""
    import shlex

    line = re.search(r"(?m)^cushim_\w+=.*\bcushim_home=.*", script)
    words = shlex.split(line[0]) if line else []
    return dict(word.partition("=")[::2] for word in words).get(f"cushim_{name}", "")
