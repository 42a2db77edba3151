"""Sources and standards of an earlier day. A rule acts once the compile has failed for it."""

from __future__ import annotations

import os
import re

from cushim.argv.nvcc_args import before_each, standard_for_nvcc
from cushim.base.files import under
from cushim.call.call import Call
from cushim.call.choice.toolkit import choice_of
from cushim.call.front_ends import job_of
from cushim.cuda.components import component_of
from cushim.cuda.error_patterns import OWN_LERP, SECOND_CUB, names_in, no_header
from cushim.rules.finding import Edit, change
from cushim.rules.headers import meant_by_host_compile
from cushim.rules.rule import ADAPT, Findings, Phase, on_failure
from cushim.rules.steps.folders import bridge_of
from cushim.settings.files import OBEYED
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit
from cushim.toolkit.rank import Want, best
from cushim.toolkit.wheels import with_wheels

# The function, its error, the header that now declares it, and ours that leaves it out.
_OWN_FUNCTIONS = (
    (
        "atomicAdd for doubles",
        r'function "atomicAdd\(double \*, double\)" has already been defined',
        "sm_60_atomic_functions.h",
        "without_atomic_add.h",
    ),
    ("lerp", OWN_LERP, "math.h", "without_lerp.h"),
)
_NEEDS_STANDARD = (
    r"(?:Thrust|CUB|libcu\+\+) requires at least C\+\+ ?(\d\d)"
    r"|C\+\+(\d\d) (?:or later compatible compiler is required to use|to compile) (?:ATen|PyTorch)"
)


@on_failure(
    "removed-aliases",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="the source uses a form that was removed, such as texture references, "
    "`cudaDeviceProp::clockRate` or PyTorch's THC",
    repair="defines it by what it stood for",
    lasting_fix="port the source, as the log says for each form",
)
def removed_aliases(call: Call, output: str) -> Findings:
    from cushim.overlay.compat import forms
    from cushim.rules.steps.text_edits import with_text_edits

    toolkit, is_edited = _toolkit(call), False
    release = abilities.version(toolkit) if toolkit else ()
    for form in forms.FORMS:
        names = form.missed_in(output) if release >= form.removed_by else ()
        is_of_torch = any("/torch/include" in word for word in call.command.words)
        if not names or (form.library == "PyTorch" and not is_of_torch):
            continue
        if form.header.startswith("texture") and call.command.has("-ptx", "-cubin", "-fatbin"):
            continue  # A program would look for the reference in that file, with cuModuleGetTexRef.
        owner = abilities.label(toolkit) if toolkit and form.removed_by else f"this {form.library}"
        reason = f"{owner} no longer has {', '.join(map(form.title, names))}"
        ports = "; ".join(dict.fromkeys(form.ports[name] for name in names))
        edit = Edit(reason, add=forms.options(form, names), lasting_fix=ports)
        if files := forms.headers(form):
            folder, step = bridge_of(call.ctx, files)
            edit = edit._replace(first=[f"-I{folder}"], steps=[step])
        if toolkit and form.needs_edits and not is_edited:
            edit, is_edited = with_text_edits(call, toolkit, edit), True
        yield edit


@on_failure(
    "bundled-cub",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="the project's own old CUB includes Thrust, which brings the toolkit's CUB as well",
    repair="keeps Thrust off the device, if the project's own code does not use it",
    lasting_fix="include <cub/...> from the toolkit, and delete the project's copy",
)
def bundled_cub(call: Call, output: str) -> Findings:
    from cushim.call.includes import own_text

    if not job_of(call) or not re.search(SECOND_CUB, output):
        return
    host_only = "-DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP"
    text = own_text(call.rewritten(call.tool, [*call.argv, host_only], {}))
    if text and not re.search(r"\bthrust\b", text):
        yield change("the project's own CUB needs only Thrust's iterators", host_only)


@on_failure(
    "own-functions",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="the source defines `atomicAdd` for doubles, which CUDA 8 gained, or the `lerp` of "
    "NVIDIA's `helper_math.h`, which C++20 gained",
    repair="hides the newer one, so that the source's own is used",
    lasting_fix="rename that function, or define it only where it is missing",
)
def own_functions(call: Call, output: str) -> Findings:
    from cushim.overlay.compat import forms

    for function, error, header, ours in _OWN_FUNCTIONS:
        if re.search(error, output):
            folder, step = bridge_of(call.ctx, {header: forms.read(ours)})
            yield Edit(f"the source has its own {function}", first=[f"-I{folder}"], steps=[step])


@on_failure(
    "implied-headers",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="the source uses a name whose standard or Thrust header is no longer implied by another",
    repair="includes that header, after the source's own macros",
    lasting_fix="include that header in the source",
)
def implied_headers(call: Call, output: str) -> Findings:
    from cushim.call.includes import following, place_for
    from cushim.cuda import implied
    from cushim.project.folder import has_cuda_source

    toolkit, lacking = _toolkit(call), implied.lacking(output)
    # The host part of a CUDA project is as old as the rest of it.
    projects = call.ctx.folders_in(OBEYED) if lacking and not toolkit else ()
    if not (toolkit or any(has_cuda_source(call.ctx, project) for project in projects)):
        return
    # nvcc names its headers through its own folder.
    foreign = [f"{os.path.dirname(call.compiler)}/../"] if job_of(call) else []
    foreign += with_wheels(toolkit).includes if toolkit else ()
    for header, names in lacking.items():
        reason = f"the source uses {', '.join(names)} without <{header}>"
        edit = Edit(reason, lasting_fix=f"include <{header}> in the source")
        place = place_for(call, names, foreign)
        if place and place.header:
            folder, step = bridge_of(call.ctx, following(place, header))
            yield edit._replace(first=[f"-I{folder}"], steps=[step])
        elif place:
            yield edit._replace(add=["-include", header])


@on_failure(
    "cxx-standard",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="the build asks for a C++ standard that is too old for Thrust, CUB or PyTorch",
    repair="raises it to the one that their headers ask for",
    lasting_fix="pass a later -std (CMake: CMAKE_CUDA_STANDARD)",
)
def cxx_standard(call: Call, output: str) -> Findings:
    args = call.command.all("-std", "--std")
    year = max(names_in(output, _NEEDS_STANDARD), default="")
    typed = args[-1].value if args else ""
    if year and standard_for_nvcc(typed) < f"c++{year}":
        word = f"-std={typed.partition('++')[0] or 'c'}++{year}"
        yield Edit(
            f"the headers need C++{year}",
            add=() if args else [word],
            replace={arg: [word] for arg in args},
            lasting_fix=f"pass -std=c++{year} (CMake: CMAKE_CUDA_STANDARD)",
        )


@on_failure(
    "unnamed-headers",
    Phase.AFTER_A_FAILURE,
    when=ADAPT,
    cause="a host compile includes a CUDA header with no `-I`, as if CUDA were in `/usr/include`",
    repair="adds `-idirafter` with the toolkit's folders",
    lasting_fix="pass -I with the toolkit's include folder",
)
def unnamed_headers(call: Call, output: str) -> Findings:
    wanted = [name for name in names_in(output, no_header(r"[\w./+-]+")) if component_of(name)]
    found = (
        best(call.ctx, call.settings, Want([abilities.HEADERS], bound=True))[0] if wanted else None
    )
    if not found or job_of(call):
        return
    toolkit = with_wheels(found)
    if any(toolkit.header(name) or toolkit.header(f"cccl/{name}") for name in wanted):
        words = before_each("-idirafter", [*toolkit.includes, *under(toolkit.includes, "cccl")[:1]])
        yield change(f"the source uses {wanted[0]} of {abilities.label(toolkit)}", *words)


def _toolkit(call: Call) -> Toolkit | None:
    job = job_of(call)
    return choice_of(call, job).toolkit if job else meant_by_host_compile(call)
