"""Folders of links and small files that cushim keeps up to date: views, bridges and shims."""

from __future__ import annotations

import os

from cushim.base.fast_stdlib import Mapping, suppress
from cushim.base.files import temporary_name, write_whole

# For each path inside the folder: a link's target, or a file's contents.
Tree = Mapping[str, "str | bytes"]


def make(folder: str, tree: Tree) -> None:
    """Make `folder` hold exactly `tree`. Builds may be using it, and others may be making it.

    A new folder appears whole. In an old one each entry changes atomically, in the tree's order.
    """
    if not os.path.isdir(folder):
        import shutil

        draft = temporary_name(folder)
        try:
            _write(draft, tree)
            with suppress(OSError):  # Another call got there first.
                os.rename(draft, folder)
                return
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    _prune(folder, tree)
    _write(folder, tree)


def _write(folder: str, tree: Tree) -> None:
    for name, wanted in tree.items():
        path = os.path.join(folder, name)
        if _current(path) == wanted:
            continue  # ccache and make go by modification times.
        os.makedirs(os.path.dirname(path), 0o755, exist_ok=True)
        if isinstance(wanted, bytes):
            write_whole(path, wanted, 0o755 if wanted.startswith(b"#!") else 0o644)
        else:
            link = temporary_name(path)
            os.symlink(wanted, link)
            os.replace(link, path)


def _current(path: str) -> str | bytes | None:
    try:
        if os.path.islink(path):
            return os.readlink(path)
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _prune(folder: str, tree: Tree) -> None:
    """Remove what the tree no longer has. Links are never followed: they lead into toolkits."""
    for parent, folders, files in os.walk(folder, topdown=False):
        for name in (*files, *folders):
            path = os.path.join(parent, name)
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            inside = os.path.relpath(path, folder)
            with suppress(OSError):
                if is_folder and inside in tree:
                    os.rmdir(path)
                elif not is_folder and inside not in tree and not name.startswith(".new-"):
                    os.unlink(path)
