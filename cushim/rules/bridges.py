"""What an older clang expects and a newer toolkit no longer has."""

from __future__ import annotations

from cushim.base.files import find_in, under
from cushim.call.call import Call
from cushim.call.choice.toolkit import choice_of
from cushim.call.clang import clang_search
from cushim.call.clang.traits import asserts_on_the_host
from cushim.call.job import Job
from cushim.overlay import bridges
from cushim.overlay.bridges import RSQRT_MACRO
from cushim.rules.finding import Edit, change
from cushim.rules.rule import ALWAYS_FAILS, Findings, on_compile
from cushim.rules.steps.folders import bridge_of
from cushim.toolkit import abilities


@on_compile(
    "missing-headers",
    proof=ALWAYS_FAILS,
    cause="clang includes a texture or cuRAND header that CUDA removed or that is not installed",
    repair="adds `-idirafter` with an empty header of that name",
    lasting_fix="use clang 22 or later with CUDA 13, and install cuRAND's headers",
)
def missing_headers(call: Call, job: Job) -> Findings:
    toolkit = choice_of(call, job).toolkit
    if toolkit and (headers := clang_search.missing_headers(call, job, toolkit)):
        folder, step = bridge_of(call.ctx, bridges.empty_headers(headers))
        reason = f"clang includes {' and '.join(headers)}, which {abilities.label(toolkit)} lacks"
        yield change(reason, "-idirafter", folder, steps=[step])


@on_compile(
    "texture-template",
    proof=ALWAYS_FAILS,
    cause="a header of clang 14 and 15 mentions the `texture` template, which CUDA 12 removed",
    repair="adds `-isystem` with a header that declares the template",
    lasting_fix="use clang 16 or later",
)
def texture_template(call: Call, job: Job) -> Findings:
    toolkit = choice_of(call, job).toolkit
    if toolkit and clang_search.needs_texture_template(call, job, toolkit):
        folder, step = bridge_of(call.ctx, bridges.TEXTURE_TEMPLATE)
        reason = f"clang mentions the texture template, which {abilities.label(toolkit)} lacks"
        yield change(reason, "-isystem", folder, steps=[step])


@on_compile(
    "rsqrt-macro",
    proof=ALWAYS_FAILS,
    cause="CUDA 13.2 and later use a macro that they define in a header which clang skips",
    repair=f"defines `{RSQRT_MACRO}`",
    lasting_fix="use clang 22 or later",
)
def rsqrt_macro(call: Call, job: Job) -> Findings:
    toolkit = choice_of(call, job).toolkit
    if toolkit and clang_search.needs_rsqrt_macro(call, job, toolkit):
        reason = f"{abilities.label(toolkit)} uses {RSQRT_MACRO}, which this clang does not define"
        yield change(reason, f"-D{RSQRT_MACRO}=")


@on_compile(
    "device-assertions",
    cause="a recent libstdc++ checks std::array and its like with a host function",
    repair="adds `-isystem` with a header that gives device code that function too",
    lasting_fix="use clang 22 or later",
)
def device_assertions(call: Call, job: Job) -> Findings:
    own = find_in(call.include_folders, *bridges.DEVICE_ASSERTIONS)
    if abilities.HEADERS not in job.needs or own or not asserts_on_the_host(call):
        return
    from cushim.call.sources import forced_headers, source_text

    if not any("__glibcxx_assert_fail" in source_text(path) for path in forced_headers(call)):
        folder, step = bridge_of(call.ctx, bridges.DEVICE_ASSERTIONS)
        reason = "libstdc++'s checks call a function that device code lacks"
        yield change(reason, "-isystem", folder, steps=[step])


@on_compile(
    "cccl-headers",
    cause="CUDA 13 moved libcu++, Thrust and CUB to include/cccl, where clang does not look",
    repair="adds `-idirafter` with that folder, when the sources lead to one of its headers",
    lasting_fix="pass -isystem ROOT/include/cccl",
)
def cccl_headers(call: Call, job: Job) -> Findings:
    toolkit = choice_of(call, job).toolkit
    if not toolkit or abilities.HEADERS not in job.needs:
        return
    folder = "".join(under(toolkit.includes, "cccl")[:1])
    if folder and not find_in(call.include_folders, "cuda/std/version"):
        from cushim.call.sources import leads_into

        if leads_into(call, [folder], toolkit.includes):
            yield change(f"the sources use headers that are in {folder}", "-idirafter", folder)


@on_compile(
    "fatbinary-image",
    proof=ALWAYS_FAILS,
    cause="clang passes fatbinary `--image`, which CUDA 13 knows only as `--image3`",
    repair="adds `-B` with a fatbinary that rewrites the option",
    lasting_fix="use clang 22 or later with CUDA 13, or CUDA 12",
)
def fatbinary_image(call: Call, job: Job) -> Findings:
    toolkit = choice_of(call, job).toolkit
    if toolkit and clang_search.needs_fatbinary_bridge(call, job, toolkit):
        folder, step = bridge_of(call.ctx, bridges.fatbinary(toolkit))
        reason = f"clang passes --image, which the fatbinary of {abilities.label(toolkit)} lacks"
        # First, since any other -B may lead to the real fatbinary.
        yield Edit(reason, first=[f"-B{folder}"], steps=[step])
