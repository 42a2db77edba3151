"""CUDA libraries that a link names or needs, and that it or the program would not find."""

from __future__ import annotations

import os

from cushim.argv.names import Family
from cushim.argv.nvcc_args import linker_words
from cushim.base.cure import Problem, problem
from cushim.base.files import existing, find_in
from cushim.binary.objects import exported
from cushim.call.call import Call
from cushim.call.choice.libraries import (
    cuda_is_meant,
    driver_library,
    library_in_toolkit,
    toolkits_for,
)
from cushim.call.link.inputs import Library
from cushim.call.link.needs import Link
from cushim.call.pgi import in_gpu_mode
from cushim.cuda import markers
from cushim.cuda.markers import DRIVER_LIBRARIES, library_file_names, library_stem
from cushim.machine.loader import expanded
from cushim.rules.args import library_words
from cushim.rules.finding import Edit, explain
from cushim.rules.rule import ADAPT, LIBRARY_IS_MISSING, Finding, Findings, Phase, on_link
from cushim.rules.run_paths import run_path_words
from cushim.rules.steps.folders import bridge_of, view_of
from cushim.toolkit import advice
from cushim.toolkit.discover import NO_TOOLKIT
from cushim.toolkit.layout import shared_library
from cushim.toolkit.wheels import with_wheels


def _unfound(call: Call, link: Link) -> list[Library]:
    # In a GPU mode the PGI drivers add folders of their own.
    if call.family == Family.PGI and (in_gpu_mode(call.command) or link.unlinked):
        return []
    unfound = [library for library in link.libraries if not library.path]
    return unfound if unfound and cuda_is_meant(call, link) else []


def _not_found(name: str, why: Problem) -> Finding:
    return explain(why.after(f"the link cannot find -l{name}"))


@on_link(
    "nvtx-2",
    Phase.REFINE,
    when=ADAPT,
    proof=LIBRARY_IS_MISSING,
    cause="the link names `-lnvToolsExt`, and this toolkit has only NVTX 3, which needs no library",
    repair="links `-ldl` in its place, unless an object was compiled for NVTX 2",
    lasting_fix="take -lnvToolsExt out (CMake: link CUDA::nvtx3)",
    symptom=r"(cannot find|unable to find library) -lnvToolsExt\b",
)
def nvtx_2(call: Call, link: Link) -> Findings:
    named = [library.item for library in _unfound(call, link) if library.stem == "nvToolsExt"]
    if not named or call.is_probe or library_in_toolkit(call, link, named[0])[1]:
        return
    if not any(name.startswith("nvtx") for name in link.required):
        plain = {item.arg: ["-ldl"] for item in named if item.arg.value == item.library}
        yield Edit("NVTX 3 is only headers, so there is no libnvToolsExt", replace=plain)


@on_link(
    "cuda-libraries",
    Phase.FIND,
    proof=LIBRARY_IS_MISSING,
    cause="the link cannot find a CUDA library that `-l` names",
    repair="adds the toolkit's folder, or a view with unversioned names, and an RPATH",
    lasting_fix="pass -LROOT/lib64 and -Wl,-rpath, with the toolkit that the log names",
    symptom=r"(cannot find|unable to find library) -l:?(lib)?(cu(?!da\b)|nv(?!idia)|npp|nccl)\w+",
)
def cuda_libraries(call: Call, link: Link) -> Findings:
    for item, stem, _ in _unfound(call, link):
        if stem in DRIVER_LIBRARIES:
            continue
        # A wheel's folder has only libnccl.so.2, and the user has named that very folder.
        path = "" if item.static else shared_library(link.line.folders, item.library)
        toolkit, path = (None, path) if path else library_in_toolkit(call, link, item)
        if not path:
            lack = advice.lack(toolkit, stem) if toolkit else NO_TOOLKIT
            if toolkit and item.static and toolkit.library(f"{stem}_static"):
                lack = problem("its static form has another name", f"pass -l{stem}_static")
            yield _not_found(item.library, lack)
            continue
        folder, steps = os.path.dirname(path), []
        plain = os.path.basename(path) in library_file_names(item.library, item.static)
        if toolkit and (toolkit.shares_prefix or not plain):  # A prefix would hide other libraries.
            folder, step = view_of(toolkit)
            folder, steps = f"{folder}/lib64", [step]
        elif not plain:
            folder, step = bridge_of(call.ctx, {f"lib{stem}.so": os.path.abspath(path)})
            steps = [step]
        words = [f"-L{folder}", *run_path_words(call, link, path)]
        yield Edit(f"-l{item.library} is {path}", last=words, steps=steps)


@on_link(
    "driver-stub",
    Phase.FIND,
    proof=LIBRARY_IS_MISSING,
    cause="the link needs the driver's library, and this machine has no driver",
    repair="adds the toolkit's stub, or one made from its headers, with no RPATH to it",
    lasting_fix="pass -LROOT/lib64/stubs -lcuda, and keep the stubs out of every RPATH",
    symptom=r"(cannot find|unable to find library) -l(cuda|nvidia-ml)\b",
)
def driver_stub(call: Call, link: Link) -> Findings:
    for item, stem, _ in _unfound(call, link):
        path = driver_library(call, link, stem) if stem in DRIVER_LIBRARIES else ""
        reason = f"the link cannot find -l{item.library}, and {path} stands for it"
        if os.path.basename(path) in library_file_names(item.library, False):
            yield Edit(reason, last=[f"-L{os.path.dirname(path)}"])
        elif path and item.arg.name == "-l" and item.arg.value == item.library:
            yield Edit(reason, replace={item.arg: library_words(call, path, keep=False)})
        elif stem in DRIVER_LIBRARIES and not path and not call.is_probe:
            yield _not_found(item.library, NO_TOOLKIT.after("there is no driver"))


@on_link(
    "driver-stub",
    Phase.RUNTIME,
    cause="the link needs the driver's library, and does not name it",
    repair="adds the toolkit's stub, with no RPATH to it",
    lasting_fix="pass -LROOT/lib64/stubs -lcuda",
    symptom=r"lib(cuda|nvidia-ml)\.so\.1, needed by(?s:.*?)undefined ref"
    r"|undefined (reference to|symbol:) .?cu(Init|Ctx|Dev|Driver|Get|Mem|Module|Launch|Link|Stream"
    r"|Event|Func|Library|Tensor|Graph|Pointer|Occup|Array|Tex|Kernel|Ipc)\w*\b(?!\()",
)
def driver_calls(call: Call, link: Link) -> Findings:
    wanted = {library_stem(name): user.name for name, user in link.unfound_needs}
    calls = link.driver_symbols if call.family != Family.PGI and not call.is_probe else set()
    for stem in DRIVER_LIBRARIES:
        if link.named(stem) or not (stem in wanted or calls):
            continue
        path = driver_library(call, link, stem)
        if path and (stem in wanted or exported(path, calls)):
            reason = f"{wanted.get(stem, 'an object')} needs the driver's lib{stem}"
            yield Edit(reason, last=library_words(call, path, keep=not calls))


@on_link(
    "needed-libraries",
    Phase.RUNTIME,
    cause="a shared library on the line needs a CUDA library that the linker cannot find",
    repair="adds that very library from a toolkit, with an RPATH",
    lasting_fix="give that shared library an RPATH to the toolkit's libraries",
    symptom=rf"lib({'|'.join(markers.CUDA_LIBRARY_PREFIXES)})\w*\.so[.\d]*, needed by .* not found"
    r"(?s:.*?)undefined ref",
)
def needed_libraries(call: Call, link: Link) -> Findings:
    for name, user in link.unfound_needs:
        if library_stem(name) in DRIVER_LIBRARIES or link.named(library_stem(name)):
            continue
        folders = (
            folder for toolkit in toolkits_for(call, link) for folder in with_wheels(toolkit).libs
        )
        if path := find_in(folders, name):
            # A run path serves only the program's own needs, so this must become one of them.
            words = library_words(call, path, keep=True) + run_path_words(call, link, path)
            yield Edit(f"{user.name} needs {path}", last=words)


@on_link(
    "conda-linker",
    Phase.RUNTIME,
    cause="conda's linker looks below its own sysroot for what a CUDA library needs",
    repair="adds `-rpath-link` with the folders in which the loader will find those libraries",
    lasting_fix="pass -Wl,-rpath-link with the system's and the toolkit's library folders",
    symptom=r"\.so[.\d]*, needed by .* not found(?s:.*?)undefined ref",
)
def conda_linker(call: Call, link: Link) -> Findings:
    linker = find_in(call.command.values("-B"), "ld")
    if (
        "conda" not in f"{call.compiler} {os.path.realpath(linker)}"
        and "compiler_compat" not in linker
    ):
        return
    folders = []
    for library in link.shared:
        folder, name = os.path.split(os.path.abspath(library.place[0]))
        folders += expanded(library.run_path, library.place[0])
        if markers.is_cuda_library(name):
            folders.append(folder)
    folders += [*link.line.run_path, *existing(*markers.LOADER_FOLDERS)]
    new = [folder for folder in dict.fromkeys(folders) if folder not in link.line.link_path]
    if link.shared and link.line.checks_libraries and new:
        words = linker_words(call.command, "-rpath-link", ":".join(new))
        yield Edit("conda's linker does not find what the shared libraries need", last=words)
