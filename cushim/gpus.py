"""GPU architectures, always spelt as `sm_90` or `sm_90a` inside cushim."""

from __future__ import annotations

import re
from collections.abc import Iterable

NATIVE = "native"
_SPELLING = r"(?:sm|compute|lto|cc)?[_-]?([1-9]\d?)\.?(\d)([af]?)(?:-real|-virtual|\+ptx)?"


def parse_gpu(text: str) -> str:
    """`sm_90` for sm_90, SM_90, 90, 9.0, cc90 or compute_90. Empty for anything else."""
    match = re.fullmatch(_SPELLING, text.strip().lower(), re.ASCII)
    return f"sm_{match[1]}{match[2]}{match[3]}" if match and match[1] != "1" else ""


def digits(gpu: str) -> str:
    """`90a` for sm_90a."""
    return gpu.removeprefix("sm_")


def number(gpu: str) -> int:
    return int(digits(gpu).rstrip("af"))


def in_order(gpus: Iterable[str]) -> tuple[str, ...]:
    """Oldest first, each once."""
    return tuple(sorted(set(gpus), key=lambda gpu: (number(gpu), gpu)))


def runs_on(built_for: str, gpu: str, ptx: bool) -> bool:
    """PTX serves every later GPU, and machine code the later ones of its own generation."""
    built, actual = number(built_for), number(gpu)
    if built_for.endswith("a"):
        return built == actual
    return built <= actual and (ptx or built // 10 == actual // 10)
