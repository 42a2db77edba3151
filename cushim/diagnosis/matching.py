"""Naming the faults in a failed build's output. `cushim run` and `cushim diagnose` share this."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cushim.base.actions import Install
from cushim.base.context import Context
from cushim.base.cure import Cure, Problem, either, installing
from cushim.cuda.releases import parse_version
from cushim.diagnosis import catalogue
from cushim.diagnosis.checks import CHECKS
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import AS_RECORDED, Diagnosis, Fault
from cushim.diagnosis.output import evidence

MAX_BYTES = 64 << 20
_MAX_CHECKS = 200  # About one symptom.


def known_faults(ctx: Context) -> list[Fault]:
    """A site's file that is faulty is passed over: `cushim diagnoses --check` says why."""
    paths = [*catalogue.own_files(), *catalogue.site_files(ctx)]
    return ctx.once("faults", lambda: catalogue.faults_in(paths, skips_bad_files=True))


def diagnose(build: FailedBuild, faults: Sequence[Fault] = ()) -> list[Diagnosis]:
    """Each fault once, the first in the output first. A line shows only one."""
    found: dict[str, tuple[int, Diagnosis]] = {}
    taken: set[int] = set()
    for fault in faults or known_faults(build.ctx):
        if not fault.symptom:
            continue
        for count, (start, match) in enumerate(_showings(build, fault, taken)):
            if count < _MAX_CHECKS and (answer := _answer(build, fault, match)) is not None:
                new = _diagnosis(build, fault, start, match, answer)
                earliest, first = found.setdefault(fault.name, (start, new))
                found[fault.name] = earliest, with_installs_of(first, new)
            elif count < _MAX_CHECKS or fault.name not in found:
                continue
            taken.update((start, match.string.rfind("\n", 0, match.end()) + 1))
    return [diagnosis for _, diagnosis in sorted(found.values(), key=lambda pair: pair[0])]


def with_installs_of(first: Diagnosis, other: Diagnosis) -> Diagnosis:
    """One install for all the components that a build is seen to lack."""
    own, more = _components_to_install(first), _components_to_install(other)
    if not own or set(more) <= set(own):
        return first
    return first._replace(
        cures=[installing("install all that it lacks", *dict.fromkeys(own + more))]
    )


def _components_to_install(found: Diagnosis) -> tuple[str, ...]:
    action = found.cures[0].action if found.cures else None
    return action.parts if isinstance(action, Install) and not action.release else ()


def sample_faults(fault: Fault, faults: Sequence[Fault]) -> Iterator[str]:
    """Each way in which a record's samples do not bear it out."""
    for sample in fault.samples:
        output, env = sample.get("output", ""), sample.get("env", {})
        found = diagnose(FailedBuild.of_another_machine(output, env), faults)
        said = "".join(f"{diagnosis.cause}\n{either(diagnosis.cures)}" for diagnosis in found)
        if [diagnosis.name for diagnosis in found] != [fault.name]:
            yield f"a sample gets {[diagnosis.name for diagnosis in found]}: {output[:100]!r}"
        elif not fault.reworded and not re.search(sample.get("says", ""), said):
            yield f"a sample's diagnosis does not say {sample['says']!r}: {said!r}"
        if len(near := sample.get("near", ())) == 2:
            close = FailedBuild.of_another_machine(output.replace(*near), env)
            if fault.name in [diagnosis.name for diagnosis in diagnose(close, faults)]:
                yield f"it is also found after {near[0]!r} becomes {near[1]!r}"


def _answer(build: FailedBuild, fault: Fault, match: re.Match[str]) -> Problem | None:
    return CHECKS[fault.check](build, match) if fault.check else AS_RECORDED


def _showings(
    build: FailedBuild, fault: Fault, taken: set[int]
) -> Iterator[tuple[int, re.Match[str]]]:
    """Each match that may have failed the build, and where its line starts."""
    text = build.evidence
    for match in re.finditer(fault.symptom, text):
        if fault.needs_gpu_context and not build.involves_gpu:
            return
        start = text.rfind("\n", 0, match.start()) + 1
        if start in taken or evidence.is_quoted(text, start, build.is_of_probes):
            continue
        if build.command and not build.is_of_probes and evidence.was_outlived(text, match.end()):
            continue
        # A warning is the cause only of a saved log in which nothing else is wrong.
        if evidence.is_remark(match, start) and (
            not fault.warns or build.command or build.has_errors
        ):
            continue
        if not (
            fault.only_if_last
            and not build.is_of_probes
            and evidence.was_survived(text, start, match.end())
        ):
            yield start, match


def _diagnosis(
    build: FailedBuild, fault: Fault, start: int, match: re.Match[str], answer: Problem
) -> Diagnosis:
    cause = (
        _filled(fault.cause, match)
        if "cause" in fault.reworded or not answer.cause
        else answer.cause
    )
    cures = list(answer.cures)
    if "cure" in fault.reworded or not cures:
        recorded = [cure_from(build, record, match) for record in fault.cures]
        cures = [*(() if fault.reworded else build.ways_of(fault.rules)), *recorded]
    begin = max(start, match.start() - 120)
    line = match.string[begin : match.start() + 200].partition("\n")[0]
    line = f"...{line}" if begin > start else line
    return Diagnosis(fault.name, cause, cures, line, fault.rules)


def cure_from(build: FailedBuild, record: Mapping[str, Any], match: re.Match[str] | None) -> Cure:
    if "toolkit" in record:
        oldest, newest = map(parse_version, record["toolkit"])
        return build.another_toolkit(oldest, newest)
    # The output fills in only the words. It must not steer what is done.
    return Cure(_filled(record["text"], match), record.get("action"))


def _filled(text: str, match: re.Match[str] | None) -> str:
    groups = match.groupdict() if match else {}
    return re.sub(r"\{(\w+)\}", lambda name: groups.get(name[1]) or name[0], text)


def observed(ctx: Context, name: str, said: Problem, line: str = "") -> Diagnosis:
    """A fault that cushim saw for itself, in a site's words if it has given any."""
    [fault] = (fault for fault in known_faults(ctx) if fault.name == name)
    cause = fault.cause if "cause" in fault.reworded else said.cause
    recorded = [Cure(cure["text"], cure.get("action")) for cure in fault.cures if "text" in cure]
    cures = recorded if "cure" in fault.reworded or not said.cures else said.cures
    return Diagnosis(name, cause, cures, line)
