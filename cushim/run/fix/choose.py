"""From a run that failed to the cures that are worth another run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from cushim.base.actions import Action, Export, Install, Rebuild, Set, UseToolkit
from cushim.base.cure import Cure, using
from cushim.base.text import dotted
from cushim.call.nvcc.host import installed_hosts
from cushim.cuda import releases
from cushim.diagnosis.causes import ends_with_gpu_trouble
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import Diagnosis
from cushim.diagnosis.matching import diagnose
from cushim.environment.plan import BuildPlan
from cushim.log import failed_calls
from cushim.log.failed_calls import FailedCall
from cushim.log.journal import Entry
from cushim.run.attempt import Outcome
from cushim.run.fix import cures
from cushim.run.fix.trials import Trials, errors_in
from cushim.toolkit import abilities, advice
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.rank import all_toolkits

_OF_A_TOOL = r"(?m)^(?:ptxas|nvcc|cicc|nvlink|fatbinary|cudafe\+\+)\b.*(?:error|fatal)"
_LOCATED_ERROR = r"(?m)^(\S+?)(?:\(\d+\)|:\d+(?::\d+)?): (?:fatal |catastrophic )?error"


class NextStep(NamedTuple):
    cures: Sequence[Cure] = ()
    cause: str = ""  # Where no diagnosis has named it.
    is_proved: bool = False  # Has a trial passed with it, or got past the error?
    is_a_long_shot: bool = False  # Then it is kept only if the whole build passes.


# Downloads a toolkit, and gives its root.
Fetch = Callable[[Install], str]


def choose(outcome: Outcome, tried: Collection[Action], fetch: Fetch) -> NextStep:
    plan, faults = outcome.plan, outcome.causes or outcome.warnings
    suggested = cures.first_cures(plan, faults, tried)
    entry = _call_to_try(outcome)
    if entry is None:
        return NextStep(suggested) if suggested else _another_toolkit_for_a_script(outcome, tried)
    failed, trials = failed_calls.read(entry.failure), Trials(plan)
    own = _faults_of(outcome, entry, failed)
    candidates = [
        cure for found in (*own, *faults) for cure in cures.open_cures(plan, found, tried)
    ]
    # A missing component cannot be tried without it, and old objects would spoil a link's trial.
    needs_no_trial = candidates and not _can_be_tried(candidates[0].action, entry)
    if needs_no_trial or not trials.reproduces(failed):
        return NextStep(suggested or candidates[:1])
    cause = "" if faults else _as_a_cause(failed, own)
    for cure in _proved(outcome, entry, failed, candidates, trials, tried, fetch, bool(own)):
        return NextStep([cure], cause, is_proved=not entry.probe, is_a_long_shot=entry.probe)
    return NextStep([cure for cure in suggested if not _can_be_tried(cure.action, entry)])


def _call_to_try(outcome: Outcome) -> Entry | None:
    """The first that failed among the last compiles, or else the last that the build hid."""
    if not outcome.status:
        return None
    made_later: set[str] = set()
    failures = []
    for call in reversed(outcome.calls):
        if not call.failure:
            made_later.update(call.outputs)
        elif call.probe or not made_later.intersection(call.outputs):
            failures.append(call)
    real = [call for call in failures if not call.probe]
    if real and not real[0].uses_cuda:
        return None  # The last thing that failed is a host compile, so the build outlived the rest.
    return next((call for call in (*real, *failures) if call.uses_cuda), None)


def _faults_of(outcome: Outcome, entry: Entry, failed: FailedCall) -> list[Diagnosis]:
    build = FailedBuild(outcome.ctx, failed.complaint, [entry], outcome.plan.command)
    build.settings, build.is_of_probes = outcome.plan.settings, entry.probe
    explained = [Diagnosis(rule, said.cause, said.cures) for rule, said in entry.explanations]
    return [*explained, *diagnose(build)]


def _as_a_cause(failed: FailedCall, faults: Sequence[Diagnosis]) -> str:
    if faults:
        return faults[0].cause
    first = next(iter(errors_in(failed.complaint)), "it gives no reason")
    return f"{failed.name} fails with this toolkit and host compiler: {first.strip()[:200]}"


def _can_be_tried(action: Action | None, entry: Entry) -> bool:
    if isinstance(action, Rebuild) or (isinstance(action, Install) and not action.release):
        return False
    return not (entry.inputs and cures.moves_toolkit(action))


def _proved(
    outcome: Outcome,
    entry: Entry,
    failed: FailedCall,
    candidates: Sequence[Cure],
    trials: Trials,
    tried: Collection[Action],
    fetch: Fetch,
    is_known: bool,
) -> Iterator[Cure]:
    """Each cure that helps: what is here before a download, and a pass before a step forward."""
    plan = outcome.plan
    here = [cure for cure in candidates if isinstance(cure.action, (UseToolkit, Set, Export))]
    by_chance = [] if entry.inputs else list(_installed_alternatives(plan, entry, failed))
    forward = []
    for action, cure in {cure.action: cure for cure in (*here, *by_chance)}.items():
        if action in tried or not (action and cures.is_open(plan, action)):
            continue
        result = trials.run(failed, _with(plan, action))
        if result and result.passed:
            yield cure
        if not result or result.passed or not result.is_past(failed.complaint):
            continue
        if cure in here or _only_lacks_a_component(outcome, entry, failed, result.output):
            forward.append(cure)
    yield from forward
    downloads = [cure for cure in candidates if isinstance(cure.action, Install)]
    has_downloaded = any(isinstance(action, Install) and action.release for action in tried)
    if not (downloads or is_known or has_downloaded or entry.probe or entry.inputs):
        downloads = _download_by_chance(plan, entry, failed)
    for cure in downloads[:1]:
        if not isinstance(cure.action, Install) or not cures.is_open(plan, cure.action):
            continue
        if not cure.action.release:
            yield cure
            continue
        result = trials.run(failed, _with(plan, UseToolkit(fetch(cure.action), True)))
        if result and result.is_past(failed.complaint):
            lacks = _only_lacks_a_component(outcome, entry, failed, result.output)
            if result.passed or is_known or lacks:
                yield cure


def _with(plan: BuildPlan, action: Action) -> BuildPlan:
    return plan.with_choices(cures.with_action(plan.choices, action))


def _only_lacks_a_component(
    outcome: Outcome, entry: Entry, failed: FailedCall, output: str
) -> bool:
    faults = _faults_of(outcome, entry._replace(explanations=()), failed._replace(complaint=output))
    actions = (cure.action for found in faults[:1] for cure in found.cures[:1])
    return any(isinstance(action, Install) and not action.release for action in actions)


def _other_toolkits(plan: BuildPlan, used: Toolkit | None) -> list[Toolkit]:
    """Those whose programs would run on the target, the newest first."""
    others = (
        toolkit
        for toolkit in all_toolkits(plan.ctx, plan.settings)
        if toolkit.tool("nvcc") and not toolkit.is_same(used) and abilities.version(toolkit)
    )
    by_release = {abilities.version(toolkit): toolkit for toolkit in reversed(list(others))}
    return [
        by_release[release]
        for release in sorted(by_release, reverse=True)
        if releases.can_serve(release, *plan.target)
    ]


def _installed_alternatives(plan: BuildPlan, entry: Entry, failed: FailedCall) -> Iterator[Cure]:
    used = toolkit_at(plan.ctx, entry.toolkit) if entry.toolkit else plan.toolkit
    for toolkit in _other_toolkits(plan, used):
        yield using(f"build with {abilities.label(toolkit)}", toolkit.root)
    names_its_own = any(word.startswith(("-ccbin", "--compiler-bindir")) for word in failed.argv)
    if used and failed.name == "nvcc" and not names_its_own and _lies_outside(plan, failed):
        for host in installed_hosts(plan.ctx, used)[1:]:
            action = Set((("host_compiler", host.path),), is_safe=True)
            yield Cure(f"give nvcc {host.kind} {host.major} as its host compiler", action)


def _lies_outside(plan: BuildPlan, failed: FailedCall) -> bool:
    """Is the first error a tool's own, or in a header that is not the project's?"""
    located = re.search(_LOCATED_ERROR, failed.complaint)
    if not located:
        return bool(re.search(_OF_A_TOOL, failed.complaint))
    path = os.path.realpath(os.path.join(failed.cwd, located[1]))
    sources = {os.path.realpath(os.path.join(failed.cwd, word)) for word in failed.argv}
    if path in sources:
        return False
    is_in_a_toolkit = toolkit_at(plan.ctx, path.partition("/include/")[0])
    return bool(is_in_a_toolkit) or path.startswith(("/usr/include/", "/usr/lib/"))


def _download_by_chance(plan: BuildPlan, entry: Entry, failed: FailedCall) -> list[Cure]:
    """A toolkit of the other major release, unless one is here and has been tried."""
    used = toolkit_at(plan.ctx, entry.toolkit) if entry.toolkit else plan.toolkit
    if not used or not _lies_outside(plan, failed):
        return []
    here = {abilities.version(toolkit)[:1] for toolkit in (used, *_other_toolkits(plan, used))}
    majors = sorted({release.version[:1] for release in releases.INSTALLABLE} - here, reverse=True)
    offers = (advice.toolkit_to_install(major, major, (), plan.target) for major in majors)
    return [cure for cure in offers if cure.is_automatic][:1]


def _another_toolkit_for_a_script(outcome: Outcome, tried: Collection[Action]) -> NextStep:
    """No compiler failed, as when a script refuses this release. One other toolkit gets a run."""
    plan = outcome.plan
    has_asked_nvcc = any(call.tool.endswith("/nvcc") for call in outcome.calls)
    is_unexplained = outcome.status and not outcome.causes and not outcome.real_calls
    if not (is_unexplained and has_asked_nvcc) or any(map(cures.moves_toolkit, tried)):
        return NextStep()
    if not ends_with_gpu_trouble(FailedBuild(outcome.ctx, outcome.transcript.text())):
        return NextStep()
    used = abilities.version(plan.toolkit) if plan.toolkit else ()
    # Such a script knows the releases of its own day, so an older one is the likelier.
    others = sorted(
        _other_toolkits(plan, plan.toolkit), key=lambda other: abilities.version(other) > used
    )
    offers = (using(f"build with {abilities.label(other)}", other.root) for other in others)
    usable = [cure for cure in offers if cure.action and cures.is_open(plan, cure.action)]
    return NextStep(usable[:1], f"the build stops with CUDA {dotted(used)}", is_a_long_shot=True)
