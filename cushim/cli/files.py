"""The files that a command is given, where `-` is stdin or stdout."""

from __future__ import annotations

import os
import sys

from cushim.base.files import save
from cushim.cli.output import Failure


def read_input(path: str, limit: int) -> bytes:
    if path == "-" and os.isatty(0):
        raise Failure("name a file, or pipe the text in")
    with open(0 if path == "-" else path, "rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise Failure(f"{'stdin' if path == '-' else path} is over {limit >> 20} MiB, the limit")
    return data


def write_output(path: str | None, data: bytes) -> None:
    if path and path != "-":
        save(path, data)
    else:
        sys.stdout.buffer.write(data)
