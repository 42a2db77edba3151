"""The CUDA and C++ runtimes, which only nvcc links unasked."""

from __future__ import annotations

from cushim.binary.objects import exported
from cushim.call.call import Call
from cushim.call.choice.libraries import cuda_is_meant, too_old, toolkit_for
from cushim.call.driver import driver_of
from cushim.call.front_ends import job_of
from cushim.call.link.needs import Link
from cushim.rules.args import library_words
from cushim.rules.finding import Edit, explain, note
from cushim.rules.rule import Findings, Phase, on_link
from cushim.rules.run_paths import UNDER_STATIC_RUNTIME, run_path_words
from cushim.toolkit import abilities, advice
from cushim.toolkit.discover import NO_TOOLKIT
from cushim.toolkit.rank import NEWER_MAJOR, OLDER_MAJOR, fit

_OFFLOAD_LINKS = ("--offload-link", "--offload-new-driver")


@on_link(
    "cuda-runtime",
    Phase.RUNTIME,
    cause="the link lacks the CUDA runtime, or has it before the objects that need it",
    repair="adds the runtime of the toolkit that made the objects, or repeats the user's",
    lasting_fix="put -LROOT/lib64 -lcudart_static (or -lcudart) after the objects",
    symptom=r"undefined (reference to( symbol)?|symbol:) "
    r".?(cuda[A-Z]|__cuda(?!RegisterLinkedBinary)\w+)",
)
def cuda_runtime(call: Call, link: Link) -> Findings:
    wanted = link.runtime_symbols
    if not wanted or not cuda_is_meant(call, link):
        return
    if link.offloaded and not (job_of(call) or call.command.has(*_OFFLOAD_LINKS)):
        return  # To mend the rest of this link would only hide that it has no device code.
    if not link.is_final:
        yield note("this library has no CUDA runtime: the program that loads it must supply one")
    elif early := link.named("cudart", "cudart_static"):
        item, _, path = early[0]
        word = path if path.endswith(".a") or not item.library else f"-l{item.library}"
        yield Edit("the CUDA runtime comes before the objects that need it", last=[word])
    else:
        yield from _from_toolkit(call, link, wanted)


def _from_toolkit(call: Call, link: Link, wanted: set[str]) -> Findings:
    toolkit = toolkit_for(call, link)
    sure = bool(link.modules)
    if not toolkit:
        yield explain(NO_TOOLKIT.after("the link needs the CUDA runtime"), sure=sure)
        return
    # Beside a library that has the shared runtime, a static one would be a second.
    shares = any(
        name.startswith("libcudart.") for library in link.shared for name in library.needed
    )
    kinds = ("cudart", "cudart_static") if shares else ("cudart_static", "cudart")
    library = next(filter(None, map(toolkit.library, kinds)), "")
    if not library:
        yield explain(advice.lack(toolkit, abilities.RUNTIME), sure=sure)
    elif fit(toolkit, link.release) == OLDER_MAJOR:
        yield explain(too_old(toolkit, "an object of this link", link.release), sure=sure)
    elif exported(library, wanted):
        words = [library, *UNDER_STATIC_RUNTIME]
        if not library.endswith(".a"):
            words = library_words(call, library, keep=False) + run_path_words(call, link, library)
        yield Edit(f"the link needs the runtime of {abilities.label(toolkit)}", last=words)
        if fit(toolkit, link.release) == NEWER_MAJOR:
            yield note(f"the objects may be of CUDA {link.release[0]}, whose runtime is not here")


@on_link(
    "shared-runtime",
    Phase.RUNTIME,
    cause="a shared library leaves the CUDA runtime to the program, and a static one is hidden",
    repair="adds the shared runtime ahead of any static one, with an RPATH",
    lasting_fix="link the program with -lcudart, not -lcudart_static",
    symptom=r"hidden symbol .\w*cuda\w+. in .* is referenced by DSO"
    r"|\.so[.\d]*: undefined reference to .(cuda[A-Z]|__cuda(?!RegisterLinkedBinary))\w*\b(?!@)",
)
def shared_runtime(call: Call, link: Link) -> Findings:
    library = link.library_without_runtime
    toolkit = toolkit_for(call, link) if library else None
    runtime = toolkit.library("cudart") if toolkit else ""
    if library and runtime and exported(runtime, library.undefined):
        yield Edit(
            f"{library.name} takes the CUDA runtime from the program, so it must be {runtime}",
            first=library_words(call, runtime, keep=True),
            last=run_path_words(call, link, runtime),
        )


@on_link(
    "cxx-runtime",
    Phase.RUNTIME,
    cause="CUDA objects need the C++ runtime, which a C or Fortran driver does not link",
    repair="adds `-lstdc++` and `-lm`, as g++ would",
    lasting_fix="put -lstdc++ after the objects, or link with a C++ driver",
    symptom=r"undefined (reference to|symbol:) "
    r".?(__cxa_guard_|__gxx_personality|std::|operator (new|delete))",
)
def cxx_runtime(call: Call, link: Link) -> Findings:
    declined = call.command.has("-nostdlib", "-nodefaultlibs", "-nostdlib++")
    if not link.cxx_symbols or declined or driver_of(call).links_cxx:
        return
    reason = f"the CUDA objects need {min(link.cxx_symbols)} from the C++ runtime"
    if not link.is_final:
        yield note(f"{reason}: the program that loads this library must supply it")
    else:
        llvm = any(name.startswith("_ZNSt3__1") for name in link.cxx_symbols)
        yield Edit(reason, last=["-lc++" if llvm else "-lstdc++", "-lm"])
