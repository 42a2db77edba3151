"""Response files, which are read to inspect a command and never expanded into it."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MAX_BYTES = 32 << 20
MAX_FILES = 2000
MAX_DEPTH = 32
NVCC_OPTIONS = ("--options-file", "-optf")


class Uninspectable(Exception):
    """The command cannot be read in full, so it must run as typed."""


class Expander:
    """Expands the response files of one command, within one set of limits."""

    def __init__(self, nvcc: bool = False) -> None:
        self.nvcc = nvcc
        self.bytes_left = MAX_BYTES
        self.files_left = MAX_FILES

    def reference(self, words: Sequence[str], position: int) -> tuple[list[str], int]:
        """The files that words[at] refers to, and how many words that reference takes."""
        word = words[position]
        if not self.nvcc:
            return ([word[1:]] if word[:1] == "@" and word[1:] else []), 1
        option, equals, value = word.partition("=")
        if option not in NVCC_OPTIONS or not (equals or position + 1 < len(words)):
            return [], 1
        return (value.split(","), 1) if equals else (words[position + 1].split(","), 2)

    def expand(self, words: Sequence[str], depth: int = 0) -> list[str]:
        expanded: list[str] = []
        position = 0
        while position < len(words):
            paths, width = self.reference(words, position)
            if not paths:
                expanded.append(words[position])
            for path in paths:
                if depth == MAX_DEPTH:
                    raise Uninspectable(f"{path} nests response files more than {MAX_DEPTH} deep")
                expanded += self.expand(split_words(self._read(path), self.nvcc), depth + 1)
            position += width
        return expanded

    def _read(self, path: str) -> str:
        if not is_rereadable(path):
            raise Uninspectable(f"the response file {path} is not a regular file")
        self.files_left -= 1
        self.bytes_left -= os.path.getsize(path)
        if self.bytes_left < 0 or self.files_left < 0:
            limits = f"{MAX_BYTES >> 20} MiB or {MAX_FILES} files"
            raise Uninspectable(f"with {path}, the response files exceed {limits}")
        try:
            with open(path, "rb") as file:
                text = os.fsdecode(file.read(MAX_BYTES)).removeprefix("\ufeff")
        except OSError as error:
            raise Uninspectable(f"cannot read {path}: {error.strerror}") from error
        if "\0" in text:
            raise Uninspectable(f"the response file {path} is binary or UTF-16")
        return text


def is_rereadable(path: str) -> bool:
    """Reading a pipe, or a descriptor's file, would leave the compiler nothing."""
    return os.path.isfile(path) and not path.startswith(("/dev/fd/", "/dev/stdin", "/proc/"))


def split_words(text: str, nvcc: bool = False) -> list[str]:
    """Split as gcc does: a backslash escapes even inside quotes. nvcc has no single quotes."""
    quotes = '"' if nvcc else "\"'"
    if text.isascii() and not any(special in text for special in quotes + "\\"):
        return text.split()
    words: list[str] = []
    word: list[str] = []
    quote = ""
    characters = iter(text)
    for character in characters:
        if character == "\\":
            word.append(next(characters, ""))
        elif character == quote or (not quote and character in quotes):
            quote = "" if quote else character
            word.append("")
        elif quote or character not in " \t\r\n\f\v":
            word.append(character)
        elif word:
            words.append("".join(word))
            word = []
    return [*words, "".join(word)] if word else words


def join_words(words: Sequence[str]) -> str:
    """Text that `split_words`, and the compilers, read back as these words."""
    escaped = (word.replace("\\", "\\\\").replace('"', '\\"') for word in words)
    return " ".join(
        word if word.split() == [word] and "'" not in word else f'"{word}"' for word in escaped
    )
