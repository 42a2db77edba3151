"""Where a program or module will look for CUDA's libraries when it is loaded."""

from __future__ import annotations

import os

from cushim.argv.linker import run_path_args
from cushim.argv.nvcc_args import linker_words
from cushim.base.fast_stdlib import Sequence, re
from cushim.base.files import find_in, listing
from cushim.base.folders import in_data_folder
from cushim.call.call import Call
from cushim.call.link.inputs import find_library
from cushim.call.link.needs import Link
from cushim.cuda.markers import DRIVER_LIBRARIES, LOADER_FOLDERS, is_cuda_library, library_stem
from cushim.machine.loader import loader_finds
from cushim.machine.processes import ancestors
from cushim.rules.finding import Edit
from cushim.rules.rule import ADAPT, NO_TRIAL, Findings, Phase, on_link
from cushim.toolkit import wheels
from cushim.toolkit.layout import toolkit_at

UNDER_STATIC_RUNTIME = ("-ldl", "-lrt", "-lpthread")  # glibc before 2.34 keeps them apart.
# Under setuptools, pip or uv these build for this machine, and the module may go to any folder.
_FOR_HERE = {"--inplace", "develop", "install", "sync", "add"}
_IN_A_PACKAGE = r"(?:^|/)lib\.[^/]+/(.*)"
_ONLY_FOR_THE_BUILD = "the RPATH names a folder that cushim made for the build"


def run_path_words(call: Call, link: Link, library: str) -> list[str]:
    """A run path for a library, unless it is static or the loader looks there."""
    is_static = library.endswith(".a") or _static_instead(call, link, library)
    folders = [] if is_static else _folders_for(call, link, library)
    searched = [*link.line.run_path, *map(os.path.realpath, (*link.line.run_path, *LOADER_FOLDERS))]
    new = [folder for folder in folders if folder not in searched]
    return _words(call, link, new) if new else []


def _folders_for(call: Call, link: Link, library: str) -> list[str]:
    real = os.path.realpath(library)
    is_for_python = _is_for_python(call, link)
    if is_for_python or in_data_folder(call.ctx, real):  # The same library in a user's wheel.
        toolkit = toolkit_at(call.ctx, os.path.dirname(real))
        others = (f"{place}/lib" for place in (wheels.beside(toolkit) if toolkit else ()))
        lasting = (folder for folder in others if not in_data_folder(call.ctx, folder))
        if not wheels.site_of(real) or in_data_folder(call.ctx, real):
            real = find_in(lasting, _soname(real)) or real
    folder, site = os.path.dirname(real), wheels.site_of(real)
    if not is_for_python or not site or in_data_folder(call.ctx, real):
        return [folder]
    # Wherever the module is installed, NVIDIA's wheels are in the same site-packages.
    packaged = re.search(_IN_A_PACKAGE, call.command.value("-o"))
    depths = [packaged[1].count("/")] if packaged else range(3)
    relative = [f"$ORIGIN/{'../' * depth}{os.path.relpath(folder, site)}" for depth in depths]
    is_shipped = packaged and not any(_FOR_HERE & {*words} for words in ancestors())
    return relative if is_shipped else [*relative, folder]


def _is_for_python(call: Call, link: Link) -> bool:
    """A module, or a plain library that setuptools puts into a package, as for ctypes."""
    is_packaged = link.line.shared and re.search(_IN_A_PACKAGE, call.command.value("-o"))
    return link.is_module or bool(is_packaged)


def _soname(path: str) -> str:
    return re.sub(r"(\.so\.\d+)[.\d]*$", r"\1", os.path.basename(path))


def _words(call: Call, link: Link, folders: Sequence[str]) -> list[str]:
    inherited = (
        place for place in link.line.inherited_run_path if not in_data_folder(call.ctx, place)
    )
    return linker_words(call.command, "-rpath", ":".join([*inherited, *folders]))


@on_link(
    "run-path",
    Phase.LOAD,
    proof=NO_TRIAL,
    cause="a library or an RPATH is in one of cushim's folders, on which nothing may depend",
    repair="gives the RPATH the library's real folder",
    lasting_fix="pass -Wl,-rpath with the toolkit's library folder",
)
def run_path(call: Call, link: Link) -> Findings:
    command = call.command
    replaced = {}
    real = _real_folders(call, link.line.inherited_run_path)
    typed = run_path_args(command) if link.line.run_path else {}
    for arg, values in typed.items():
        words = list(command.typed(arg))
        for value in values:
            folders = value.split(":")
            if value.endswith(":"):  # CMake rewrites such a one at install, and must find it whole.
                real += [] if link.is_module else _real_folders(call, folders)
            elif _real_folders(call, folders):
                new = [to for place in folders for to in _real_folders(call, [place]) or [place]]
                words = [word.replace(value, ":".join(dict.fromkeys(new))) for word in words]
        if words != list(command.typed(arg)):
            replaced[arg] = words
    if replaced:
        yield Edit(_ONLY_FOR_THE_BUILD, replace=replaced)
    if real := [folder for folder in dict.fromkeys(real) if folder not in link.line.run_path]:
        yield Edit(_ONLY_FOR_THE_BUILD, last=_words(call, link, real))
    for library in link.named("cudart"):
        static = _static_instead(call, link, library.path)
        if static and library.item.arg.value in (library.item.library, library.item.file):
            reason = "only cushim's folder has the shared runtime, so the static one is linked"
            yield Edit(reason, replace={library.item.arg: []}, last=[static, *UNDER_STATIC_RUNTIME])
    ours = [path for path in shared_libraries(call, link) if _is_gathered(call, path)]
    yield from _made_findable(call, link, ours)


@on_link(
    "library-run-path",
    Phase.LOAD,
    proof=NO_TRIAL,
    when=ADAPT,
    cause="the link finds a shared CUDA library where the loader will not look",
    repair="adds an RPATH to its folder",
    lasting_fix="pass -Wl,-rpath with that folder, or set LD_LIBRARY_PATH",
)
def library_run_path(call: Call, link: Link) -> Findings:
    others = [path for path in shared_libraries(call, link) if not _is_gathered(call, path)]
    yield from _made_findable(call, link, others)


def _is_gathered(call: Call, library: str) -> bool:
    """Is its folder one that cushim made, and not just another name for a toolkit's own?"""
    return in_data_folder(call.ctx, os.path.realpath(os.path.dirname(library)))


def _made_findable(call: Call, link: Link, libraries: Sequence[str]) -> Findings:
    covered = [*link.line.run_path, *_real_folders(call, link.line.run_path)]
    said = []
    for path in libraries:
        is_found = loader_finds(call.ctx, _soname(os.path.realpath(path)), covered)
        # A module may be loaded on another machine.
        words = (
            [] if is_found and not _is_for_python(call, link) else run_path_words(call, link, path)
        )
        if words and words not in said:
            said.append(words)
            yield Edit(f"the program would not find {path} when it starts", last=words)


def _static_instead(call: Call, link: Link, library: str) -> str:
    """The static runtime, if a program would need cushim's folder for this shared one."""
    folder = os.path.dirname(os.path.realpath(library))
    if library_stem(os.path.basename(library)) != "cudart" or library.endswith(".a"):
        return ""
    lasting = any(
        not in_data_folder(call.ctx, place) for place in _folders_for(call, link, library)
    )
    return "" if lasting else find_in([folder], "libcudart_static.a")


def shared_libraries(call: Call, link: Link) -> list[str]:
    """The CUDA libraries that the program will load, but for the driver's."""
    # nvcc finds the stub of a library first, and the real one is in the folder above.
    paths = [re.sub(r"/stubs(?=/[^/]*$)", "", library.path) for library in link.libraries]
    if call.command.value("-cudart") == "shared":
        paths.append(find_library(call, link.line, "cudart", False))
    shared = (path for path in paths if ".so" in os.path.basename(path))
    return [path for path in shared if library_stem(os.path.basename(path)) not in DRIVER_LIBRARIES]


def _real_folders(call: Call, folders: Sequence[str]) -> list[str]:
    """Where the libraries really lie that these folders of cushim's have links to."""
    real = []
    for folder in folders:
        if "cushim" in folder + os.path.realpath(folder) and in_data_folder(call.ctx, folder):
            libraries = folder.rstrip("/").removesuffix("/stubs")
            names = (name for name in listing(libraries) if ".so" in name and is_cuda_library(name))
            real += [os.path.dirname(os.path.realpath(f"{libraries}/{name}")) for name in names]
            toolkit = None if real else toolkit_at(call.ctx, folder)
            real += toolkit.libs[:1] if toolkit else ()
    return list(dict.fromkeys(real))
