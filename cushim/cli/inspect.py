"""`cushim inspect`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.cure import Cure, as_data, labelled
from cushim.base.text import dotted
from cushim.cli.command import JSON, Given, Subcommand, flags_of, options_of_run
from cushim.cli.output import BOLD, GREEN, RED, heading, say_json
from cushim.cuda.gpus import COMPILED_FIRST, RUNS
from cushim.cuda.releases import driver_for
from cushim.diagnosis.kernels import cures_for
from cushim.environment.plan import BuildPlan
from cushim.inspection.files import inspect
from cushim.inspection.verdict import FAILS, PARTLY, RANKS, Report, Verdict
from cushim.machine.gpu import TargetMachine

_WORDS = {
    RUNS: "runs",
    COMPILED_FIRST: "runs once the driver has compiled its PTX",
    PARTLY: "runs only partly",
    FAILS: "does not run",
}
_HELP = """
Check whether a program, library, object, archive, wheel or folder runs on a GPU.

It needs no toolkit and no GPU, and runs nothing. The target is this machine, unless one is
named. The exit status is 0 if all of it runs, 1 if some does not, and 2 if it cannot tell.

Examples:
    cushim inspect ./app
    cushim inspect --gpu "RTX 4090" --driver 550 dist/*.whl
    cushim inspect --gpu sm_70 .venv/lib/python3.12/site-packages/torch
"""


def main(ctx: Context, given: Given) -> int:
    plan = BuildPlan(ctx, flags_of(given))
    target = plan.target
    found = (report for path in given.words for report in inspect(plan.ctx, path, target))
    reports = list({report.name: report for report in found}.values())
    status = _status(reports, target)
    if given.json:
        files = [_as_data(plan, report) for report in reports]
        machine = {"gpus": target.gpus, "driver": dotted(target.driver) or None}
        say_json({**machine, "runs": {0: True, 1: False}.get(status), "files": files})
    else:
        for report in reports:
            heading(report.name, *_lines(plan, report))
        heading(_conclusion(reports, target, status), colour=(GREEN, RED, BOLD)[status])
    return status


def _status(reports: Sequence[Report], target: TargetMachine) -> int:
    if any(not verdict.is_good for report in reports for verdict in report.verdicts):
        return 1
    return 2 if any(report.error or not target.gpus for report in reports) else 0


def _conclusion(reports: Sequence[Report], target: TargetMachine, status: int) -> str:
    if not reports:
        return "There is no GPU code here."
    if status == 2:
        is_damaged = any(report.error for report in reports)
        why = (
            "a file cannot be read"
            if is_damaged
            else "this machine has no GPU, so name one with --gpu"
        )
        return f"There is no verdict: {why}."
    kinds = [verdict.kind for report in reports for verdict in report.verdicts] or [RUNS]
    driver = driver_for(target.driver) if target.driver else "a driver that is new enough"
    worst = _WORDS[max(kinds, key=RANKS.index)]
    return f"On {', '.join(target.gpus) or 'any GPU'} with {driver}, this {worst}."


def _cures(plan: BuildPlan, report: Report, verdict: Verdict) -> list[Cure]:
    if verdict.is_good:
        return []
    return cures_for(plan.ctx, plan.settings, report, verdict, plan.target.driver, False)


def _lines(plan: BuildPlan, report: Report) -> Iterator[str]:
    facts = {
        "error": report.error,
        "machine code": ", ".join(report.machine_code),
        "PTX": ", ".join(report.ptx) or ("none" if report.machine_code else ""),
        "LTO IR": ", ".join(report.lto),
        "built with": report.release and f"CUDA {dotted(report.release)}",
        "needs": report.oldest_driver and f"{driver_for(report.oldest_driver)} or later",
        "not found": ", ".join(report.unfound),
        "not portable": ", ".join(
            f"it needs {folder}, which only this machine has" for folder in report.local_folders
        ),
    }
    yield from (f"  {title:12}  {fact}" for title, fact in facts.items() if fact)
    for verdict in report.verdicts:
        yield f"  {verdict.where:12}  {_WORDS[verdict.kind]}: {verdict.reason}"
        yield from (f"    would fail: {kernel}" for kernel in verdict.kernels)
        for label, sentence in labelled(_cures(plan, report, verdict)):
            yield f"    {label:>4}: {sentence}"


def _as_data(plan: BuildPlan, report: Report) -> dict[str, object]:
    """These keys are released."""
    return {
        "path": report.name,
        "machine_code": report.machine_code,
        "ptx": report.ptx,
        "lto": report.lto,
        "release": dotted(report.release) or None,
        "oldest_driver": dotted(report.oldest_driver) or None,
        "libraries_not_found": report.unfound,
        "local_folders": report.local_folders,
        "error": report.error or None,
        "verdicts": [
            {
                "gpu": verdict.gpu or None,
                "verdict": verdict.kind,
                "reason": verdict.reason,
                "failing_kernels": verdict.kernels,
                "cures": [as_data(cure) for cure in _cures(plan, report, verdict)],
            }
            for verdict in report.verdicts
        ],
    }


COMMAND = Subcommand(main, _HELP, {**options_of_run("arch", "driver"), **JSON}, "PATH...")
