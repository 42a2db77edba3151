"""What a slow compile would fail for, learnt without paying for it.

A PyTorch extension takes a minute for each source, and gcc goes on after an #error. So the
preprocessor runs first, and what an earlier compile of the very same text said is remembered.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from cushim.base.files import read_start, write_whole
from cushim.base.folders import make_own_folder, prune
from cushim.call.call import Call

_MAX_COMPLAINT = 1 << 16


def is_slow(call: Call) -> bool:
    folders = call.command.values("-I", "-isystem")
    return len(call.command.sources) == 1 and any("/torch/include" in path for path in folders)


def recalled(call: Call, preprocessed: str) -> list[str]:
    with suppress(OSError, ValueError, TypeError):
        return [str(said) for said in json.loads(read_start(_path(call, preprocessed), 1 << 22))]
    return []


def remember(call: Call, preprocessed: str, complaints: Sequence[str]) -> None:
    with suppress(OSError):
        path = _path(call, preprocessed)
        prune(os.path.dirname(path))
        write_whole(
            path, json.dumps([said[:_MAX_COMPLAINT] for said in complaints]).encode(), 0o600
        )


def _path(call: Call, preprocessed: str) -> str:
    """pip builds in a new folder each time, so no path counts."""
    options = [word for word in call.argv if "/" not in word]
    text = "\n".join([call.tool, *options, re.sub(r'(?m)^# \d.*|"/[^"\n]*"', "", preprocessed)])
    key = hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
    return f"{make_own_folder(call.ctx, 'cache', 'complaints')}/{key}"
