"""Writing options for nvcc, which splits values at commas and hands them to a shell."""

from __future__ import annotations

from collections.abc import Sequence

from cushim.gpus import digits
from cushim.text import shell_word


def gpu_options(gpus: Sequence[str], ptx: bool = True) -> list[str]:
    """Machine code for each GPU, and with `ptx` also PTX for the newest."""
    if len(gpus) == 1:
        return [f"-arch={gpus[0]}"]
    pairs = [(digits(gpu), gpu) for gpu in gpus]
    pairs += [(digits(gpus[-1]), f"compute_{digits(gpus[-1])}")] if ptx else []
    return [f"-gencode=arch=compute_{virtual},code={code}" for virtual, code in pairs]


def for_host_compiler(word: str) -> list[str]:
    quoted = shell_word(word)
    for special in '\\,"':
        quoted = quoted.replace(special, "\\" + special)
    return ["-Xcompiler", quoted]


def for_linker(*words: str) -> list[str]:
    """nvcc escapes `$` and `'` in these for its shell, but not spaces and the like."""
    plain = (word.replace("$", "").replace("'", "") for word in words)
    quoted = (word if shell_word(rest) == rest else f'"{word}"' for word, rest in zip(words, plain))
    return ["-Xlinker", ",".join(quoted)]
