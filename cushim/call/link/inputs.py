"""A link's line as files."""

from __future__ import annotations

import os

from cushim.argv.linker import Item, LinkLine
from cushim.argv.names import Family
from cushim.argv.parse import CUDA, PTX
from cushim.base.fast_stdlib import NamedTuple
from cushim.binary import objects
from cushim.binary.hints import file_has_sign
from cushim.binary.objects import BITCODE, FOREIGN, OBJECT, OTHER
from cushim.binary.region import Damaged
from cushim.binary.resolver import RUNTIME_LIBRARY, UNKNOWN, UNKNOWN_CUDA, Input
from cushim.call.call import Call
from cushim.call.driver import driver_of
from cushim.cuda import markers


class Library(NamedTuple):
    """A CUDA library that the command names."""

    item: Item
    stem: str
    path: str  # Empty if the link cannot find it.


def read_inputs(call: Call, line: LinkLine) -> tuple[list[Input], list[Library]]:
    """Objects with no sign of CUDA are left out, unless they decide what else is loaded."""
    plain: dict[str, bool] = call.ctx.once("plain files", dict)

    def is_plain(path: str) -> bool:
        if path not in plain:
            plain[path] = not file_has_sign(path)
        return plain[path]

    def is_object(item: Item) -> bool:
        return item.file[-2:] == ".o" and not item.arg.language

    others = (item for item in line.items if not is_object(item))
    places = {item: (path_of(call, line, item), _stem(item)) for item in others}
    on_demand = any(
        path and not item.arg.language and not _is_self_contained(stem, path) and not is_plain(path)
        for item, (path, stem) in places.items()
    )
    telling = [item for item in line.items if not is_object(item) or not is_plain(item.file)]
    # A library that is not found may be wanted by objects that show no other sign.
    unfound = any(not path and markers.is_cuda_library(stem) for path, stem in places.values())
    reads_all = on_demand or line.shared or (unfound and len(telling) == len(places))
    inputs, libraries = [], []
    for item in line.items if reads_all or call.family == Family.PGI else telling:
        path, stem = (item.file, "") if is_object(item) else places[item]
        inputs.append(entry := _input(item, path, stem))
        is_file = entry and entry.kind != OBJECT and not item.arg.language
        if markers.is_cuda_library(stem) and (item.library or is_file):
            libraries.append(Library(item, stem, path))
    return list(filter(None, inputs)), libraries


def path_of(call: Call, line: LinkLine, item: Item) -> str:
    return item.file or find_library(call, line, item.library, item.static)


def _stem(item: Item) -> str:
    return markers.library_stem(item.library or os.path.basename(item.file))


def find_library(call: Call, line: LinkLine, name: str, static: bool) -> str:
    """The file that `-lNAME` gives this link, or ""."""
    if name in markers.SYSTEM_LIBRARIES:
        return ""
    for folder in (*line.folders, *driver_of(call).folders):
        for file in markers.library_file_names(name, static):
            path = os.path.join(folder, file)
            if os.path.isfile(path) and objects.kind_of(path) != FOREIGN:
                return path
    return ""


def _is_self_contained(stem: str, path: str) -> bool:
    """Is it one of NVIDIA's libraries, and in need of no device link whatever is taken from it?"""
    return stem.startswith("cuda") or (markers.is_cuda_library(stem) and not path.endswith(".a"))


def _input(item: Item, path: str, stem: str) -> Input | None:
    if item.arg.language:
        kind = UNKNOWN_CUDA if item.arg.language in (CUDA, PTX) else UNKNOWN
    elif stem in ("cudart", "cudart_static") and (item.library or stem != os.path.basename(path)):
        archive = path.endswith(".a") or item.static or stem == "cudart_static"
        return Input(RUNTIME_LIBRARY, path, item.whole, item.as_needed or archive, item.group)
    elif item.library in markers.SYSTEM_LIBRARIES or (not path and markers.is_cuda_library(stem)):
        return None
    elif not path:
        kind = UNKNOWN  # The driver may know of more folders than cushim does.
    else:
        kind = objects.kind_of(path)
        if path.endswith((".cubin", ".fatbin")):
            return None
        if kind == FOREIGN or (kind == OTHER and path.endswith(".o")):
            raise Damaged(path)
        if kind == BITCODE and objects.is_cuda_bitcode(path):
            kind = UNKNOWN_CUDA
    return Input(UNKNOWN if kind == OTHER else kind, path, item.whole, item.as_needed, item.group)
