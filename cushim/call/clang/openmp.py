"""The OpenMP device runtime that clang will take for a GPU, and whether it is sound."""

from __future__ import annotations

import os

from cushim.base.answers import query_tool
from cushim.base.fast_stdlib import NamedTuple, re
from cushim.base.files import find_in, identity, listing, same_file
from cushim.call.call import Call
from cushim.call.clang.traits import clang_of, llvm_tool
from cushim.call.driver import driver_of


class Runtime(NamedTuple):
    name: str
    found: str  # What clang takes by itself, or "".
    fault: str  # What is wrong with that one, or "".
    unreadable: bool  # Is it of a newer LLVM, so that the compile is sure to fail?
    replacement: str  # A sound one, or "".


def runtime_for(call: Call, gpu: str) -> Runtime:
    clang = clang_of(call)
    own_folders = [clang.lib, f"{clang.lib}/nvptx64-nvidia-cuda"]
    variable = call.ctx.folders_in("LIBRARY_PATH")
    if clang.major <= 17:
        searched = [clang.lib, *variable]
    else:
        searched = [*driver_of(call).folders, *own_folders[1:]]
    name = _file_name(clang.major, gpu)
    # There is no file for sm_90a, and that of sm_90 serves it.
    own = find_in(own_folders, name, _file_name(clang.major, gpu.rstrip("af")))
    found = find_in(searched, name)
    fault = _fault(call, found, own) if found else ""
    others = (f"{folder}/{name}" for folder in variable)
    sound = (path for path in others if os.path.isfile(path) and not _fault(call, path, own))
    unreadable = bool(fault) and _llvm_major(found, clang.major) > clang.major
    return Runtime(name, found, fault, unreadable, own or next(sound, ""))


def host_runtime(call: Call) -> str:
    """The libomptarget that clang links from its own folder, under the name that programs seek."""
    lib = clang_of(call).lib
    for folder in (lib, *(f"{lib}/{name}" for name in listing(lib) if "-linux-" in name)):
        if os.path.isfile(f"{folder}/libomptarget.so"):
            return os.path.realpath(f"{folder}/libomptarget.so")
    return ""


def _file_name(major: int, gpu: str) -> str:
    if major >= 20:
        return "libomptarget-nvptx.bc"
    return f"libomptarget-{'new-' if major == 14 else ''}nvptx-{gpu}.bc"


def _fault(call: Call, path: str, own: str) -> str:
    if same_file(path, own):
        return ""
    major = clang_of(call).major
    made_by = _llvm_major(path, major)
    if made_by != major:
        return f"is of LLVM {made_by}, not {major}"
    nm = llvm_tool(call, "llvm-nm")
    if not nm or not own:
        return ""
    undefined = query_tool(call.ctx, [nm, "-u", path], _symbols, [identity(path)])
    lost = sorted(set(undefined) - set(query_tool(call.ctx, [nm, own], _symbols, [identity(own)])))
    return f"calls {lost[0]}, which nothing defines" if lost else ""


def _llvm_major(path: str, expected: int) -> int:
    """Bitcode ends with its producer's version and its triple, as text. If not, `expected`."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 512))
        match = re.search(rb"(\d\d)\.\d+\.\d+[a-z\d-]*?nvptx64", file.read())
    return int(match[1]) if match else expected


def _symbols(output: str) -> list[str]:
    return re.findall(r"^[-\da-f ]* [A-Za-z] (\S+)$", output, re.MULTILINE)
