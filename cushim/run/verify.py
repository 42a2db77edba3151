"""What there is to say of a build that has ended. A faultless one loads no catalogue."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from cushim.base.actions import Rebuild
from cushim.base.cure import Cure, Problem, installing, problem
from cushim.base.files import find_in
from cushim.cuda.error_patterns import CUDA_LEFT_OUT
from cushim.cuda.gpus import in_order
from cushim.diagnosis.fault import Diagnosis
from cushim.machine.gpu import TargetMachine
from cushim.project.folder import has_cuda_source, own_files
from cushim.run.attempt import FAILED, Outcome
from cushim.run.outputs import Output, command_key
from cushim.run.python_packages import installed_by, libraries_of

MISSED_GPU, CUDA_WAS_LEFT_OUT = "code-for-another-gpu", "cuda-left-out"
Packages = Mapping[str, Sequence[str]]  # The libraries of each dist-info folder.
_ISOLATED_TORCH = r"/(pip-build-env-|builds-v\d).*/torch/include"
_MAX_LINKED = 200
_MAX_SEARCHED = 50_000
_ASKS_FOR_CUDA = (
    r"(?i)--(?:with|enable)-cuda(?!=no)|\w*(?:cuda|gpu)\w*(?::bool)?=(?:on|1|true|yes)\b"
)
_DECLINES_CUDA = r"(?i)--(?:without|disable)-cuda|\w*cuda\w*(?::bool)?=(?:off|0|false|no)\b"


def judged(
    outcome: Outcome, kept: Sequence[Output], relinked: Sequence[str], unmade: Sequence[str]
) -> Outcome:
    """Each of these files was marked as out of date.

    `relinked` was linked by an earlier run. The others stayed as they were: a shim saw `kept` being
    made, and `unmade` was only found in the project.
    """
    plan, settings = outcome.plan, outcome.plan.settings
    outcome.ended.replay(outcome.transcript.add)
    kept = [output for output in kept if output.command == command_key(plan) and not outcome.status]
    warnings = list(_of_another_toolkit(outcome, kept))
    if lost := outcome.ended.lost:
        cause = f"some of the command's output could not be written: {lost}"
        warnings.append(_observed(outcome, "output-lost", Problem(cause)))
    linked = [path for call in outcome.real_calls if call.links for path in call.outputs]
    files = [*linked[-_MAX_LINKED:], *relinked, *(output.path for output in kept)]
    packages = {path: libraries_of(path) for path in installed_by(outcome)}
    files += [library for libraries in packages.values() for library in libraries]
    named = TargetMachine(settings.arch, settings.driver)
    unfit = _unfit(outcome, files, named, packages, spares_dependencies=True)
    missed = [*unfit, *_unfit_and_deleted(outcome)][:1]
    goals, others = _taken_for_done(outcome, unmade, named)
    missed, warnings = missed or goals, [*warnings, *(() if missed else others)]
    missed += _for_another_torch(outcome)
    doubts = [] if missed or not files else _unfit(outcome, files, plan.target, packages)
    causes: list[Diagnosis] = []
    if outcome.status or outcome.driver_lines:
        causes, from_driver = _from_the_output(outcome, doubts)
        warnings += from_driver
    if outcome.status:
        return outcome._replace(causes=causes, warnings=[*warnings, *missed])
    left_out = [*_cuda_left_out(outcome), *_without_kernels(outcome, packages)]
    if plan.flags.fix and not settings.dry_run:
        # Under --fix, a build that has missed the user's stated aim has failed.
        missed = missed or _with_refused_ptx(outcome, files)
        if causes := [*missed, *(left_out if _has_asked_for_cuda(outcome) else ())]:
            return outcome._replace(status=FAILED, causes=causes, warnings=warnings)
        return outcome._replace(warnings=[*warnings, *doubts], doubts=left_out)
    return outcome._replace(warnings=[*warnings, *missed], doubts=[*doubts, *left_out])


def _taken_for_done(
    outcome: Outcome, unmade: Sequence[str], target: TargetMachine
) -> tuple[list[Diagnosis], list[Diagnosis]]:
    """make ignores the date of a target with no prerequisites, and so builds nothing.

    Gives a fault for a goal that it calls up to date, or else a warning if nothing here would run.
    """
    if not unmade or outcome.status or outcome.real_calls:
        return [], []
    from cushim.run.leftovers import has_a_program_for_the_target

    lines = outcome.transcript.text().splitlines()
    is_idle = all(re.match(r"g?make(\[\d+\])? ?:", line) for line in lines)
    words = re.findall(r"[\w./+-]+", " ".join(lines)) if is_idle else []
    folders = (outcome.ctx.cwd, outcome.plan.project)
    named = {os.path.realpath(os.path.join(folder, word)) for word in words for folder in folders}
    goals = [path for path in unmade if path in named]
    programs = [path for path in unmade if os.access(path, os.X_OK)]
    if not goals and has_a_program_for_the_target(outcome.plan):
        return [], []
    why = "which the command did not make again"
    found = [
        unfit._replace(
            cures=[Cure(f"clean the build, to be rid of {os.path.relpath(path)}, {why}")]
        )
        for path in (goals or programs)[:1]
        for unfit in _unfit(outcome, [path], target, {})
    ]
    return (found, []) if goals else ([], found)


def _observed(outcome: Outcome, name: str, said: Problem, line: str = "") -> Diagnosis:
    from cushim.diagnosis.matching import observed

    return observed(outcome.ctx, name, said, line)


def _from_the_output(
    outcome: Outcome, doubts: Sequence[Diagnosis]
) -> tuple[list[Diagnosis], list[Diagnosis]]:
    """The causes of a failure, and what the driver has logged."""
    from cushim.diagnosis.causes import causes_of
    from cushim.diagnosis.failed_build import FailedBuild
    from cushim.diagnosis.kernels import from_driver_log

    output = outcome.transcript.text() if outcome.status else ""
    build = FailedBuild(outcome.ctx, output, outcome.calls, outcome.plan.command, outcome.began)
    build.settings = outcome.plan.settings
    causes = causes_of(build) if outcome.status else []
    logged = from_driver_log(build, outcome.driver_lines, causes)
    from_driver = [_observed(outcome, *found) for found in logged]
    # A compiler's error is the cause, whatever else would not run here.
    return (causes if causes or build.has_errors else list(doubts)), from_driver


def _unfit(
    outcome: Outcome,
    files: Sequence[str],
    target: TargetMachine,
    packages: Packages,
    spares_dependencies: bool = False,
) -> list[Diagnosis]:
    present = list(filter(os.path.isfile, dict.fromkeys(files)))
    if not present or not any(target):
        return []
    from cushim.diagnosis.kernels import unfit_files

    ctx, plan = outcome.ctx, outcome.plan
    own = (*present, f"{ctx.cwd}/", f"{plan.project}/") if spares_dependencies else ("",)
    unfit = list(unfit_files(ctx, plan.settings, present, target, was_built=True, own=own))
    if not unfit:
        return []
    paths = [path for path, _ in unfit]
    holders = {package: held for package, held in packages.items() if {*held} & {*paths}}
    # What an installer has put in place is only a copy, of a file that may be in a build folder.
    built = [path for path in paths if not any(path in held for held in holders.values())]
    stale = (*_to_make_again(outcome, built, target), *_with_their_builds(outcome, holders))
    again = Cure("have the files that lack it built again", Rebuild(stale, is_safe=True))
    said = unfit[0][1]
    cures = [*said.cures, again] if outcome.plan.settings.adapt else said.cures
    return [_observed(outcome, MISSED_GPU, said._replace(cures=cures))]


def _with_refused_ptx(outcome: Outcome, files: Sequence[str]) -> list[Diagnosis]:
    plan = outcome.plan
    toolkit = plan.toolkit if files and plan.settings.arch else None
    if not toolkit or not toolkit.tool("ptxas"):
        return []
    from cushim.inspection.ptx_trial import first_refusal

    paths = list(dict.fromkeys(files))
    refusal = first_refusal(outcome.ctx, toolkit.tool("ptxas"), paths, plan.settings.arch)
    if not refusal:
        return []
    path, gpu, error = refusal
    cause = f"{os.path.relpath(path)} has only PTX for {gpu}, which does not compile there: {error}"
    return [_observed(outcome, MISSED_GPU, problem(cause, "port the source's inline PTX"))]


def _with_their_builds(outcome: Outcome, packages: Packages) -> list[str]:
    names = {os.path.basename(path) for libraries in packages.values() for path in libraries}
    return [*packages, *_files_named(names, f"{outcome.plan.project}/build")]


def _without_kernels(outcome: Outcome, packages: Packages) -> Iterator[Diagnosis]:
    """pip hides the output of a build that passes, so only the result shows this."""
    plan = outcome.plan
    libraries = [path for own in packages.values() for path in own]
    is_local = find_in([plan.project], "setup.py", "pyproject.toml")
    if not (libraries and is_local) or any(call.gpus for call in outcome.real_calls):
        return
    from cushim.inspection.files import inspect

    reports = (report for path in libraries for report in inspect(outcome.ctx, path, plan.target))
    if any(report.machine_code or report.ptx for report in reports):
        return
    if has_cuda_source(plan.ctx, plan.project):
        again = Rebuild(tuple(_with_their_builds(outcome, packages)), is_safe=not outcome.calls)
        cures = (Cure("build it afresh", again), "set its own switch, which is often FORCE_CUDA=1")
        said = problem(
            "the project has CUDA sources, but what it installed has no GPU code", *cures
        )
        yield _observed(outcome, CUDA_WAS_LEFT_OUT, said)


def _for_another_torch(outcome: Outcome) -> list[Diagnosis]:
    words = (word for call in outcome.real_calls for word in call.options)
    if not any(re.search(_ISOLATED_TORCH, word) for word in words):
        return []
    from cushim.environment.torch import without_isolation
    from cushim.machine.torch import installed_torch

    packages = installed_by(outcome)
    if not (packages and installed_torch(outcome.ctx)):
        return []
    cause = "the extension was built for a PyTorch that the installer fetched, and not for yours"
    again = Cure("build it afresh", Rebuild(tuple(packages), is_safe=True))
    return [
        _observed(outcome, "extension-of-another-torch", problem(cause, cure))
        for cure in (without_isolation(outcome.plan.command), again)
    ]


def _to_make_again(
    outcome: Outcome, unfit: Sequence[str], target: TargetMachine
) -> tuple[str, ...]:
    """The link knows the objects that were not compiled through a shim, by their contents."""
    from cushim.inspection.files import lacks_code

    inputs = [
        name for call in outcome.real_calls if {*call.outputs} & {*unfit} for name in call.inputs
    ]
    members = {match[1] for name in inputs if (match := re.search(r"\(([^/]+)\)$", name))}
    files = [re.sub(r"\([^/]+\)$", "", name) for name in inputs]
    files += _files_named(members, outcome.ctx.cwd)
    inside = (f"{outcome.ctx.cwd}/", f"{outcome.plan.project}/")
    linked = {path for call in outcome.real_calls for path in call.outputs}
    own = (
        path
        for path in dict.fromkeys([*unfit, *files])
        if path.startswith(inside) or path in linked
    )
    return tuple(path for path in own if lacks_code(outcome.ctx, path, target))


def _files_named(names: set[str], folder: str) -> list[str]:
    paths = islice(own_files(folder), _MAX_SEARCHED if names else 0)
    return [path for path in paths if os.path.basename(path) in names]


def _unfit_and_deleted(outcome: Outcome) -> Iterator[Diagnosis]:
    last_links = {call.outputs[0]: call for call in outcome.real_calls if call.links}
    for path, call in last_links.items():
        if call.unfit and not os.path.exists(path):
            yield _observed(outcome, MISSED_GPU, Problem(call.unfit))


def _of_another_toolkit(outcome: Outcome, kept: Sequence[Output]) -> Iterator[Diagnosis]:
    plan = outcome.plan
    if these := [output for output in kept if output.is_of_another_toolkit(plan)]:
        how = f"with the toolkit at {these[0].toolkit}"
    elif these := [output for output in kept if output.narrowed and not plan.settings.narrow]:
        how = f"under --narrow, only for {', '.join(in_order(these[0].gpus))}"
    else:
        return
    others = f" and {len(these) - 1} more" if these[1:] else ""
    cause = f"an earlier run built {os.path.relpath(these[0].path)}{others} {how}"
    said = Problem(f"{cause}, and the build tool did not make that again")
    yield _observed(outcome, "files-of-an-earlier-run", said)


def _has_asked_for_cuda(outcome: Outcome) -> bool:
    typed = " ".join(outcome.plan.command)
    is_asked = outcome.plan.flags.arch or re.search(_ASKS_FOR_CUDA, typed)
    return bool(is_asked) and not re.search(_DECLINES_CUDA, typed)


def _cuda_left_out(outcome: Outcome) -> Iterator[Diagnosis]:
    if any(call.gpus and not call.failure for call in outcome.calls) or outcome.real_calls:
        return
    line = re.search(CUDA_LEFT_OUT, outcome.transcript.text())
    if not line:
        return
    toolkit, cure = outcome.plan.toolkit, None
    if not (toolkit and toolkit.tool("nvcc")):
        cure = installing("if you want it, install a toolkit and configure afresh").for_a_person()
    said = problem("the configure step found no CUDA, and went on without it", cure)
    yield _observed(outcome, CUDA_WAS_LEFT_OUT, said, line[0].strip())
