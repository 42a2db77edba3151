"""The causes of a run's failure: from its output, from its shims, and from its configure logs."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator

from cushim.base.actions import Rebuild, Set, UseToolkit
from cushim.base.cure import Cure, installing
from cushim.base.files import same_file
from cushim.cuda.error_patterns import CUDA_LEFT_OUT
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import Diagnosis
from cushim.diagnosis.matching import diagnose, with_installs_of
from cushim.diagnosis.output import evidence
from cushim.log.crashes import CRASH
from cushim.project import build_files
from cushim.settings.flags import as_text
from cushim.settings.load import OFFER_NVCC, Level, Settings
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
    "if the GPU part is optional, build without it", Set((("disable", OFFER_NVCC),), is_safe=False)
)


def causes_of(build: FailedBuild) -> list[Diagnosis]:
    found = diagnose(build)
    # A shim saw the very command, so its word is more exact than what the output shows.
    if told := _explained_by_a_shim(build, is_probe=False):
        found = _with_the_shims_word(build, found, told)
    is_hidden = all(fault.name == _HIDDEN for fault in found)
    if is_hidden and (found or ends_with_gpu_trouble(build)):
        found = _hidden_cause(build) or found or list(_for_want_of_cuda(build))
    found = [fault._replace(cures=list(_still_open(build, fault))) for fault in found]
    return _with_the_way_back(build, found)


def _explained_by_a_shim(build: FailedBuild, is_probe: bool) -> Diagnosis | None:
    """The last such explanation."""
    for call in reversed(build.calls):
        for rule, said in call.explanations:
            if call.probe == is_probe and rule != CRASH:
                return Diagnosis(rule, said.cause, said.cures, rules=[rule])
    return None


def _with_the_shims_word(
    build: FailedBuild, found: list[Diagnosis], told: Diagnosis
) -> list[Diagnosis]:
    same = next((fault for fault in found if told.name in (fault.name, *fault.rules)), None)
    last_call = next(call for call in reversed(build.calls) if not call.probe)
    if same is None and found and last_call.explanations:
        same = found[0]  # The catalogue has another name for it.
    if same:
        exact = with_installs_of(told, same)._replace(name=same.name, line=same.line)
        return [exact if fault is same else fault for fault in found]
    return [told] if not found and not _has_outlived_gpu_work(build) else found


def _has_outlived_gpu_work(build: FailedBuild) -> bool:
    """Did it go on after the last line about a GPU, to fail over something else?"""
    mentions = [match.start() for match in re.finditer(_ABOUT_A_GPU, build.text)]
    if not mentions:
        return build.has_errors
    start = build.text.rfind("\n", 0, mentions[-1]) + 1
    return evidence.was_survived(build.text, start, start) and not ends_with_gpu_trouble(build)


def _hidden_cause(build: FailedBuild) -> list[Diagnosis]:
    """Of a configure step, which shows only that its test failed."""
    told = _explained_by_a_shim(build, is_probe=True)
    return [told] if told else list(_from_configure_logs(build))[-1:]


def ends_with_gpu_trouble(build: FailedBuild) -> bool:
    """Does the last complaint concern GPU code? Else the build has outlived what it hid."""
    last = build.text.split("\n")[-_LAST_LINES:]
    telling = [line for line in last if evidence.is_trouble(line)] or last[-1:]
    reason = re.search(_REASON, "\n".join(last))
    return bool(re.search(_ABOUT_A_GPU, "".join(telling[-1:]) + (reason[0] if reason else "")))


def _for_want_of_cuda(build: FailedBuild) -> Iterator[Diagnosis]:
    """A configure step that went on without CUDA, and then stopped in words of its own."""
    if not build.toolkit and (line := re.search(CUDA_LEFT_OUT, build.text)):
        cures = [installing("install a toolkit")]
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
            found = (diagnosis for diagnosis in diagnose(log) if diagnosis.name != _HIDDEN)
            yield from (
                diagnosis._replace(line=f"{where}: {diagnosis.line}") for diagnosis in found
            )


def _still_open(build: FailedBuild, found: Diagnosis) -> Iterator[Cure]:
    """A cure that was followed is not advised again."""
    settings = build.settings
    for cure in found.cures:
        action = cure.action
        if isinstance(action, UseToolkit) and same_file(action.root, settings.cuda_path):
            yield from _off_the_record(build)
        elif not isinstance(action, Set) or not _is_in_force(settings, action):
            yield cure


def _is_in_force(settings: Settings, action: Set) -> bool:
    return all(as_text(getattr(settings, key, None)) == value for key, value in action.settings)


def _off_the_record(build: FailedBuild) -> Iterator[Cure]:
    if not build.ran or same_file(build.ran.root, build.settings.cuda_path):
        return
    kept = f"{abilities.label(build.ran)}, although you chose another"
    if tree := next(iter(build.cmake_caches), ""):
        fresh = "by hand, that is `cmake --fresh` with your options"
        text = f"the build folder {os.path.relpath(tree)} has {kept}; configure it again ({fresh})"
        yield Cure(text, Rebuild((), is_safe=True))
    else:
        yield Cure(f"the build names {kept}; change that in its file, or configure it again")


def _with_the_way_back(build: FailedBuild, found: list[Diagnosis]) -> list[Diagnosis]:
    """Without cushim, a build that asks whether there is an nvcc would have gone on without."""
    wants_cuda = build.settings.names_toolkit or build.settings.level("arch") > Level.FIX
    was_offered = any(OFFER_NVCC in call.rules for call in build.calls) and not wants_cuda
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
