"""Trying what the driver will do at the first launch: compiling a file's PTX for a later GPU.

Inline PTX may hold what that GPU no longer takes, such as a 32-bit address.
"""

from __future__ import annotations

import re
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from cushim.base.context import Context
from cushim.base.files import save
from cushim.base.folders import ScratchFolder
from cushim.binary import device
from cushim.binary.elf import Elf
from cushim.binary.region import Damaged, Region
from cushim.cuda.gpus import COMPILED_FIRST, can_run, number
from cushim.inspection.contents import units_of

MAX_SECONDS = 20  # For all files together. What is left by then counts as passed.
_MAX_PTX = 16 << 20
_FIRST_LINES = rb"(?m)^\.(?:version|target|address_size) .*"


def first_refusal(
    ctx: Context, ptxas: str, paths: Sequence[str], gpus: Sequence[str]
) -> tuple[str, str, str] | None:
    """The file, the GPU and the reason."""
    deadline = time.monotonic() + MAX_SECONDS
    for path, gpu in ((path, gpu) for path in paths for gpu in gpus):
        for ptx in _left_to_the_driver(path, gpu):
            try:
                error = _error(ctx, ptxas, ptx, gpu, deadline)
                # If its first lines fail too, this ptxas is too old for that PTX or that GPU.
                start = b"\n".join(re.findall(_FIRST_LINES, ptx)) + b"\n"
                if error and not _error(ctx, ptxas, start, gpu, deadline):
                    return path, gpu, error
            except (OSError, subprocess.TimeoutExpired):
                return None
    return None


def _left_to_the_driver(path: str, gpu: str) -> Iterator[bytes]:
    """For each source with no machine code for that GPU: its newest PTX that fits."""
    with suppress(OSError, Damaged, struct.error), Region.open(path) as region:
        for unit in units_of(Elf(region), is_linked=True):
            if can_run(unit.images, gpu) != COMPILED_FIRST or unit.is_empty:
                continue
            fitting = {
                image.gpu: entry
                for entry in unit.entries
                for image in device.fatbin_images([entry], device.WHOLE)
                if image.code == "ptx" and image.fits(gpu) and device.size_of(entry) < _MAX_PTX
            }
            if newest := max(fitting, key=number, default=""):
                *_, ptx = b"", *device.starts_of(fitting[newest], _MAX_PTX)
                yield ptx.rstrip(b"\0")


def _error(ctx: Context, ptxas: str, ptx: bytes, gpu: str, deadline: float) -> str:
    with ScratchFolder(ctx) as scratch:
        save(f"{scratch}/code.ptx", ptx)
        done = subprocess.run(
            [ptxas, "-O0", "-c", f"-arch={gpu}", "code.ptx"],
            cwd=scratch,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=deadline - time.monotonic(),
            check=False,
        )
    found = re.search(r"(?:error|fatal) *: *(.*)", done.stderr)
    return found[1].rstrip(".") if done.returncode and found else ""
