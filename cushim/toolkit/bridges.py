"""Small files that let an older clang use a newer toolkit."""

from __future__ import annotations

import os

from cushim import tree
from cushim.files import make_own_folder, own_folder, short_hash
from cushim.toolkit.layout import Toolkit

TEXTURE_INTRINSICS = "__clang_cuda_texture_intrinsics.h"
TEXTURE_TEMPLATE = {
    TEXTURE_INTRINSICS: f"""\
// Made by cushim. CUDA 12 removed a template that this clang's header still mentions.
template <class, int, cudaTextureReadMode> struct texture;
#include_next <{TEXTURE_INTRINSICS}>
""".encode()
}
_FATBINARY = """\
#!/bin/sh
# Made by cushim. Respells --image, which this fatbinary knows only as --image3.
for cushim_word do
    shift
    case $cushim_word in
        --image=profile=sm_*) cushim_word=--image3=kind=elf,sm=${cushim_word#*sm_} ;;
        --image=profile=compute_*) cushim_word=--image3=kind=ptx,sm=${cushim_word#*compute_} ;;
        --cuda) continue ;;
    esac
    set -- "$@" "$cushim_word"
done
exec REAL "$@"
"""


def empty_headers(names: list[str]) -> dict[str, bytes]:
    return dict.fromkeys(
        names, b"// Made by cushim. clang includes this, and needs nothing in it.\n"
    )


def fatbinary(toolkit: Toolkit) -> dict[str, bytes]:
    import shlex

    script = _FATBINARY.replace("REAL", shlex.quote(toolkit.tool("fatbinary")))
    return {"fatbinary": os.fsencode(script)}


def path_of(files: tree.Tree) -> str:
    """A bridge's folder is named after its contents, so it is never stale."""
    return os.path.join(own_folder("data"), "bridges", short_hash(files))


def ensure(files: tree.Tree) -> None:
    make_own_folder("data", "bridges")
    folder = path_of(files)
    if not all(os.path.exists(f"{folder}/{name}") for name in files):
        tree.make(folder, files)
