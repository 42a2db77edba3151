"""What there is to say of a build that has ended. A passing one loads no catalogue."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from cushim.base.cure import INSTALL, Cure, problem
from cushim.cuda.error_patterns import CUDA_LEFT_OUT
from cushim.diagnosis.fault import Diagnosis, diagnosis_of
from cushim.diagnosis.output.excerpt import Transcript
from cushim.log.journal import Entry
from cushim.machine.gpu import TargetMachine, target_machine
from cushim.run import outputs
from cushim.run.outcome import Outcome, Prepared

_MAX_LINKED = 200


def judged(
    outcome: Outcome,
    transcript: Transcript,
    lost: str,
    driver_lines: Sequence[str],
    left: Sequence[outputs.Made],
    began: int,
) -> Outcome:
    prepared, calls = outcome.prepared, outcome.calls
    ctx, settings, toolkit = prepared.ctx, prepared.settings, prepared.toolkit
    outdated = outputs.outdated(left, settings, toolkit.root if toolkit else "")
    warnings = [diagnosis_of("files-of-an-earlier-run", one) for one in outdated]
    if lost:
        cause = f"some of the command's output could not be written: {lost}"
        warnings.append(diagnosis_of("output-lost", problem(cause, "make room for it")))
    linked = [call.path for call in calls if call.links and call.path and not call.probe]
    doubts = []
    if linked := list(filter(os.path.isfile, dict.fromkeys(linked)))[-_MAX_LINKED:]:
        named = _unfit(prepared, linked, TargetMachine(settings.arch, settings.driver))
        warnings += named
        doubts = (
            []
            if named
            else _unfit(prepared, linked, target_machine(ctx, settings.arch, settings.driver))
        )
    causes: list[Diagnosis] = []
    if outcome.status or driver_lines:
        from cushim.diagnosis.causes import causes_of
        from cushim.diagnosis.failed_build import FailedBuild
        from cushim.diagnosis.kernels import from_driver_log

        output = transcript.text() if outcome.status else ""
        build = FailedBuild(ctx, output, calls, prepared.argv, prepared.lacks_namespace, began)
        causes = causes_of(build) if outcome.status else []
        warnings += from_driver_log(build, driver_lines, causes)
    if outcome.status:
        # A compiler's error is the cause, whatever else would not run here.
        causes += [] if causes or build.has_errors else doubts
        return outcome._replace(causes=causes, warnings=warnings)
    doubts += _cuda_left_out(prepared, calls, transcript.text())
    return outcome._replace(warnings=warnings, doubts=doubts)


def _unfit(prepared: Prepared, files: Sequence[str], target: TargetMachine) -> list[Diagnosis]:
    if not any(target):
        return []
    from cushim.diagnosis.kernels import unfit_files

    return list(islice(unfit_files(prepared.ctx, prepared.settings, files, target, True), 1))


def _cuda_left_out(prepared: Prepared, calls: Sequence[Entry], output: str) -> Iterator[Diagnosis]:
    if any(call.gpus for call in calls) or not (line := re.search(CUDA_LEFT_OUT, output)):
        return
    cure = Cure("if you want it, install a toolkit and configure afresh", INSTALL, safe=False)
    if prepared.toolkit and prepared.toolkit.tool("nvcc"):
        cure = Cure("if you want it, give the project's CUDA option the path from `cushim toolkit`")
    said = problem("the configure step found no CUDA, and went on without it", cure)
    yield diagnosis_of("cuda-left-out", said, line[0].strip())
