"""A project's build files, as far as a glance can reach."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from cushim.base.files import listing, read_start

_MAX_FOLDERS = 100
_MAX_BYTES = 1 << 20


def build_texts(start: str, names: str) -> Iterator[str]:
    """A folder's files whose names match and, if it has any, those of the nearest folders below."""
    folders, has_any = [start], False
    for folder in folders:
        paths = [f"{folder}/{name}" for name in listing(folder) if name[0] != "."]
        own = [path for path in paths if re.fullmatch(names, os.path.basename(path))]
        yield from (read_start(path, _MAX_BYTES) for path in own)
        has_any |= bool(own)
        if has_any and len(folders) < _MAX_FOLDERS:
            folders += list(filter(os.path.isdir, paths))[: _MAX_FOLDERS - len(folders)]
