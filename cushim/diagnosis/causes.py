"""The causes of a run's failure: from its output, from its shims, and from its configure logs."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator

from cushim.base.cure import INSTALL, REBUILD, RERUN, Cure
from cushim.base.files import same_file
from cushim.cuda.error_patterns import CUDA_LEFT_OUT
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import Diagnosis
from cushim.diagnosis.matching import diagnose, with_installs_of
from cushim.diagnosis.output import evidence
from cushim.project import build_files
from cushim.settings.load import OFFER_NVCC
from cushim.toolkit import abilities

_LOGS = (
    "config.log",
    "ffbuild/config.log",
    "meson-logs/meson-log.txt",
    "CMakeFiles/CMakeError.log",
)
_HIDDEN = "configure-hides-the-cause"
# A configure script may give its reason in warnings before a bare error, or add advice after it.
_REASON = r"(?m)(?:configure: WARNING: .*\n)+configure: error|^ERROR: .*(?=\n.*configure)"
_LOG_END = 1 << 20
_LAST_LINES = 12
_ABOUT_A_GPU = r"(?i)gpu|cuda|nvcc|nvidia|\bcu(blas|dnn|fft|rand|solver|sparse)|nccl|nvml|npp"
_ASKS_FOR_NVCC = r"(?:which|command -v|type(?: -p)?) \S*nvcc|shell nvcc"
_TURN_OFF = Cure(
    "if the GPU part is optional, build without it", RERUN, ["--disable", OFFER_NVCC], safe=False
)


def causes_of(build: FailedBuild) -> list[Diagnosis]:
    found = diagnose(build)
    explained = [
        (
            Diagnosis(rule, said.cause, said.cures, rules=[rule]),
            build.text.rfind(" ".join(f"cushim: {said.sentence}".split())),
        )
        for call in build.calls
        for rule, said in call.explanations
    ]
    # A shim saw the very command, so its word is the more exact.
    for told, at in [pair for pair in explained if pair[1] >= 0][-1:]:
        same = [one for one in found if told.name in (one.name, *one.rules)] or found[:1]
        if same:
            exact = with_installs_of(told, same[0])._replace(name=same[0].name, line=same[0].line)
            found = [exact if one is same[0] else one for one in found]
        elif not evidence.was_survived(build.text, at, at) or _ends_with_gpu(build):
            found = [told]
    if (found or _ends_with_gpu(build)) and all(one.name == _HIDDEN for one in found):
        hidden = [told for told, at in explained if at < 0][-1:]
        found = hidden or list(_from_configure_logs(build))[-1:] or found
        found = found or list(_for_want_of_cuda(build))
    found = [one._replace(cures=list(_still_open(build, one))) for one in found]
    return _with_the_way_back(build, found)


def _ends_with_gpu(build: FailedBuild) -> bool:
    """Does the last complaint concern GPU code? Else the build has outlived what it hid."""
    last = build.text.split("\n")[-_LAST_LINES:]
    telling = [line for line in last if evidence.is_trouble(line)] or last[-1:]
    reason = re.search(_REASON, "\n".join(last))
    return bool(re.search(_ABOUT_A_GPU, "".join(telling[-1:]) + (reason[0] if reason else "")))


def _for_want_of_cuda(build: FailedBuild) -> Iterator[Diagnosis]:
    """A configure step that went on without CUDA, and then stopped in words of its own."""
    if not build.toolkit and (line := re.search(CUDA_LEFT_OUT, build.text)):
        cures = [Cure("install a toolkit", INSTALL)]
        yield Diagnosis(OFFER_NVCC, "no CUDA compiler was found", cures, line[0], [OFFER_NVCC])


def _from_configure_logs(build: FailedBuild) -> Iterator[Diagnosis]:
    places = (
        f"{glob.escape(build.ctx.cwd)}/{depth}{name}" for depth in ("", "*/") for name in _LOGS
    )
    for path in (path for place in places for path in glob.glob(place)):
        if os.path.isfile(path) and os.stat(path).st_ctime_ns >= build.began:
            with open(path, "rb") as file:
                file.seek(max(0, os.path.getsize(path) - _LOG_END))
                text = file.read(_LOG_END).decode(errors="replace")
            # After its last test, autoconf lists its variables.
            log = FailedBuild(
                build.ctx, text.partition("## Cache variables.")[0], build.calls, build.command
            )
            log.is_of_probes = True
            where = os.path.relpath(path)
            found = (one for one in diagnose(log) if one.name != _HIDDEN)
            yield from (one._replace(line=f"{where}: {one.line}") for one in found)


def _still_open(build: FailedBuild, found: Diagnosis) -> Iterator[Cure]:
    """A cure that was followed is not advised again."""
    settings = build.settings
    for cure in found.cures:
        flags = list(cure.args) if cure.action == RERUN else None
        if flags in ([], ["--adapt"] * settings.adapt, ["--narrow"] * settings.narrow):
            continue
        if flags and flags[0] == "--cuda-path" and same_file(flags[1], settings.cuda_path):
            yield from _off_the_record(build)
        else:
            yield cure


def _off_the_record(build: FailedBuild) -> Iterator[Cure]:
    if not build.ran or same_file(build.ran.root, build.settings.cuda_path):
        return
    kept = f"{abilities.label(build.ran)}, although you chose another"
    for tree in list(build.cmake_caches)[:1]:
        fresh = "by hand, that is `cmake --fresh` with your options"
        yield Cure(
            f"the build folder {os.path.relpath(tree)} has {kept}; configure it again ({fresh})",
            REBUILD,
        )
    if not build.cmake_caches:
        yield Cure(f"the build names {kept}; change that in its file, or configure it again")


def _with_the_way_back(build: FailedBuild, found: list[Diagnosis]) -> list[Diagnosis]:
    """Without cushim, a build that asks whether there is an nvcc would have gone on without."""
    was_offered = (
        any(OFFER_NVCC in call.rules for call in build.calls) and not build.settings.cuda_path
    )
    if not was_offered or not (
        found or re.search(r"\.cuh?[(:]\d.*error|nvcc fatal", build.evidence)
    ):
        return found
    is_optional = "Looking for a CUDA compiler" in build.text or re.search(
        r"checking for nvcc", build.text
    )
    if not (
        is_optional or re.search(_ASKS_FOR_NVCC, build_files.text_of(build.ctx, build.command))
    ):
        return found
    cause = "the build has a GPU part only since cushim put nvcc on PATH, and that part failed"
    first = found[0] if found else Diagnosis(OFFER_NVCC, cause, [], rules=[OFFER_NVCC])
    return [first._replace(cures=[*first.cures, _TURN_OFF]), *found[1:]]
