"""A compiler call that failed, kept whole so that `--fix` can try it again."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_CALL = "call.json"
_MAX_COPY = 4 << 20
_MAX_KEPT = 200


class FailedCall(NamedTuple):
    name: str
    tool: str
    argv: Sequence[str]  # As typed.
    cwd: str
    env: Mapping[str, str]
    complaint: str  # In the C locale, after any changes of cushim's.
    copies: Mapping[str, str] = {}  # Of its sources, which a configure step deletes at once.


def keep(beside: str, call: FailedCall, sources: Sequence[str]) -> str:
    """The folder that now holds it. Empty if there is no room."""
    with contextlib.suppress(OSError):
        if len(os.listdir(os.path.dirname(beside))) < _MAX_KEPT:
            folder = tempfile.mkdtemp(dir=os.path.dirname(beside))
            small = (path for path in sources if os.path.getsize(path) < _MAX_COPY)
            copies = {path: shutil.copy(path, folder) for path in small}
            with open(f"{folder}/{_CALL}", "w", encoding="ascii") as file:
                json.dump(call._replace(env=dict(call.env), copies=copies), file)
            return folder
    return ""


def read(folder: str) -> FailedCall:
    with open(f"{folder}/{_CALL}", encoding="ascii") as file:
        return FailedCall(*json.load(file))
