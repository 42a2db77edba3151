"""The few ways in which cushim looks at and writes files."""

from __future__ import annotations

import os
import zlib

from cushim.base.fast_stdlib import Iterable
from cushim.base.text import numbers

SHIM_MARKER = ".cushim"
# Programs that stand in front of a compiler under the compiler's own name.
CACHES = ("ccache", "sccache", "distcc", "icecc")


def is_trusted(status: os.stat_result) -> bool:
    """Does it belong to the user or to root, and is it closed to strangers?"""
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o002


def short_hash(*parts: object) -> str:
    data = ascii(parts).encode()
    return f"{zlib.crc32(data):08x}{zlib.adler32(data) & 0xFFFF:04x}"


def identity(path: str) -> str:
    """Text that changes whenever the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def temporary_name(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".new-{os.urandom(8).hex()}")


def write_whole(path: str, data: bytes, mode: int = 0o644) -> None:
    """Readers see the old file or the new one, never a part."""
    temporary = temporary_name(path)
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
        os.replace(temporary, path)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def save(path: str, data: bytes, is_private: bool = False) -> None:
    """To a place that the user named. A full disk must not lose what was there."""
    mode = 0o600 if is_private else 0o666
    if os.path.isfile(path) and not path.startswith(("/dev/", "/proc/")):
        write_whole(os.path.realpath(path), data, os.stat(path).st_mode & (mode | 0o111))
    else:
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, mode), "wb") as file:
            file.write(data)


def read_start(path: str, size: int) -> str:
    """The start of a regular file, to search in. Empty if there is none to read."""
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as file:
            return os.fsdecode(file.read(size))
    except OSError:
        return ""


def is_elf(path: str) -> bool:
    return read_start(path, 4) == "\x7fELF"


def listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def existing(*folders: str) -> tuple[str, ...]:
    return tuple(filter(os.path.isdir, folders))


def under(folders: Iterable[str], name: str) -> tuple[str, ...]:
    """The subfolders of this name, where there is one."""
    return existing(*(f"{folder}/{name}" for folder in folders))


def find_in(folders: Iterable[str], *names: str) -> str:
    """The first file with one of these names, trying the folders in turn. Empty if none."""
    paths = (os.path.join(folder, name) for folder in folders for name in names)
    return next(filter(os.path.isfile, paths), "")


def same_file(first: str, second: str) -> bool:
    return bool(first and second) and os.path.realpath(first) == os.path.realpath(second)


def is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def is_shim_folder(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, SHIM_MARKER))


def is_compiler_cache(tool: str) -> bool:
    return os.path.basename(os.path.realpath(tool)) in CACHES


def newest_first(folder: str, prefix: str = "") -> list[str]:
    """The entries that are the prefix and then a version."""
    versions = (name[len(prefix) :] for name in listing(folder) if name.startswith(prefix))
    valid = (text for text in versions if all(map(str.isdecimal, text.split("."))))
    return [f"{folder}/{prefix}{text}" for text in sorted(valid, key=numbers, reverse=True)]
