"""What `cushim inspect` prints. It loads without the parser, which would double its time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.cure import Cure, as_data
from cushim.base.text import dotted
from cushim.cli.output import BOLD, GREEN, RED, heading, say_json
from cushim.cuda.gpus import COMPILED_FIRST, RUNS
from cushim.cuda.releases import driver_for
from cushim.diagnosis.kernels import cures_for
from cushim.environment import variables as environment
from cushim.inspection.files import inspect
from cushim.inspection.verdict import FAILS, PARTLY, RANKS, Report, Verdict
from cushim.machine.gpu import TargetMachine, target_machine
from cushim.rules import registry
from cushim.settings.flags import Flags, flags_from, read_plainly
from cushim.settings.values import Place, from_variable

_WORDS = {
    RUNS: "runs",
    COMPILED_FIRST: "runs once the driver has compiled its PTX",
    PARTLY: "runs only partly",
    FAILS: "does not run",
}
_SPELLINGS = {"--gpu": "arch", "--arch": "arch", "--driver": "driver", "--json": "json"}


def without_parser(words: Sequence[str]) -> int | None:
    """The exit status, or None if these words need the parser."""
    given, paths = read_plainly(words, _SPELLINGS) or ({}, [])
    if not paths or any(path.startswith("-") for path in paths):
        return None
    as_json = given.pop("json", False)
    return show_verdicts(Context.current(), flags_from(given), paths, as_json)


def show_verdicts(ctx: Context, flags: Flags, paths: Sequence[str], as_json: bool) -> int:
    if flags.arch:  # So that an error names the flag that was typed.
        from_variable("arch", "--gpu", flags.arch, Place(ctx.cwd, ctx))
    ctx = environment.with_settings(ctx, flags)
    settings = environment.checked_settings(ctx)
    target = target_machine(ctx, settings.arch, settings.driver)
    reports = list({one.name: one for at in paths for one in inspect(ctx, at, target)}.values())
    status = _status(reports, target)
    if as_json:
        files = [_as_data(ctx, one, target) for one in reports]
        machine = {"gpus": target.gpus, "driver": dotted(target.driver) or None}
        say_json({**machine, "runs": {0: True, 1: False}.get(status), "files": files})
    else:
        for report in reports:
            heading(report.name, *_lines(ctx, report, target))
        heading(_conclusion(reports, target, status), colour=(GREEN, RED, BOLD)[status])
    return status


def _status(reports: Sequence[Report], target: TargetMachine) -> int:
    if any(not verdict.is_good for one in reports for verdict in one.verdicts):
        return 1
    return 2 * any(one.error or not target.gpus for one in reports)


def _conclusion(reports: Sequence[Report], target: TargetMachine, status: int) -> str:
    if not reports:
        return "There is no GPU code here."
    if status == 2:
        is_damaged = any(one.error for one in reports)
        why = (
            "a file cannot be read"
            if is_damaged
            else "this machine has no GPU, so name one with --gpu"
        )
        return f"There is no verdict: {why}."
    kinds = [verdict.kind for one in reports for verdict in one.verdicts] or [RUNS]
    driver = driver_for(target.driver) if target.driver else "a driver that is new enough"
    worst = _WORDS[max(kinds, key=RANKS.index)]
    return f"On {', '.join(target.gpus) or 'any GPU'} with {driver}, this {worst}."


def _cures(ctx: Context, report: Report, verdict: Verdict, target: TargetMachine) -> list[Cure]:
    settings = registry.settings(ctx)
    return (
        [] if verdict.is_good else cures_for(ctx, settings, report, verdict, target.driver, False)
    )


def _lines(ctx: Context, report: Report, target: TargetMachine) -> Iterator[str]:
    facts = {
        "error": report.error,
        "machine code": ", ".join(report.machine_code),
        "PTX": ", ".join(report.ptx) or ("none" if report.machine_code else ""),
        "LTO IR": ", ".join(report.lto),
        "built with": report.release and f"CUDA {dotted(report.release)}",
        "needs": report.oldest_driver and f"{driver_for(report.oldest_driver)} or later",
        "not found": ", ".join(report.unfound),
    }
    yield from (f"  {title:12}  {fact}" for title, fact in facts.items() if fact)
    for verdict in report.verdicts:
        yield f"  {verdict.where:12}  {_WORDS[verdict.kind]}: {verdict.reason}"
        yield from (f"    would fail: {kernel}" for kernel in verdict.kernels)
        for at, cure in enumerate(_cures(ctx, report, verdict, target)):
            yield f"    {'  or' if at else 'cure'}: {cure.sentence}"


def _as_data(ctx: Context, report: Report, target: TargetMachine) -> dict[str, object]:
    """These keys are released."""
    return {
        "path": report.name,
        "machine_code": report.machine_code,
        "ptx": report.ptx,
        "lto": report.lto,
        "release": dotted(report.release) or None,
        "oldest_driver": dotted(report.oldest_driver) or None,
        "libraries_not_found": report.unfound,
        "error": report.error or None,
        "verdicts": [
            {
                "gpu": one.gpu or None,
                "verdict": one.kind,
                "reason": one.reason,
                "failing_kernels": one.kernels,
                "cures": [as_data(cure) for cure in _cures(ctx, report, one, target)],
            }
            for one in report.verdicts
        ],
    }
