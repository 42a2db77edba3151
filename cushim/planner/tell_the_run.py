"""One call as an entry of the journal."""

from __future__ import annotations

import os

from cushim.argv.dialects import COMPILE, DEVICE_LINK, LINK
from cushim.argv.names import Family
from cushim.base.fast_stdlib import Sequence, suppress
from cushim.call.call import Call
from cushim.call.choice.gpus import target_of
from cushim.call.choice.toolkit import choice_of
from cushim.call.front_ends import handles_device_code, job_of
from cushim.call.job import link_if_any
from cushim.cuda.gpus import in_order
from cushim.log import journal
from cushim.planner.plan import Plan
from cushim.rules.finding import EXPLANATION, REFUSAL
from cushim.rules.headers import meant_by_host_compile
from cushim.settings.values import InvalidSetting

_MAX_WORDS = 400
_SUFFIXES = {"-ptx": ".ptx", "-cubin": ".cubin", "-fatbin": ".fatbin", "-S": ".s"}


def tell_the_run(typed: Call, planned: Plan, status: int | None, complaint: str) -> None:
    """`status` is None for a call that is yet to run."""
    call, ctx = planned.call, typed.ctx
    wants_all = ctx.is_on(journal.EVERY_COMPILE)
    entry = journal.Entry(
        tool=call.compiler,
        options=call.command.words[: None if wants_all else _MAX_WORDS],
        rules=sorted({change.rule for change in planned.changes}),
        explanations=[(note.rule, note.problem) for note in planned.said(EXPLANATION, REFUSAL)],
        probe=call.is_probe,
        folder=ctx.cwd,
        was_led=_was_led(typed, planned),
    )
    if call.family == Family.CMAKE:
        from cushim.call.cmake import configuration_of

        tree = os.path.abspath(configuration_of(call).build)
        journal.append(ctx, entry._replace(probe=True, folder=tree))
        return
    with suppress(InvalidSetting):  # Then the refusal is all that there is to tell.
        entry = _with_what_it_makes(call, entry)
    if status and ctx.get(journal.WATCH):
        from cushim.log import failed_calls

        failed = failed_calls.FailedCall(
            typed.name, typed.compiler, typed.argv, ctx.cwd, ctx.env, complaint
        )
        sources = [arg.value for arg in typed.command.sources]
        entry = entry._replace(failure=failed_calls.keep(ctx.get(journal.JOURNAL), failed, sources))
    elif status == 0 and entry.links and not entry.probe:
        entry = entry._replace(unfit=_why_unfit(call, entry.outputs[0]))
    is_news = entry.uses_cuda or entry.failure or planned.changes or planned.notes
    if is_news or wants_all or call.family == Family.NVCC:
        journal.append(ctx, entry)


def _was_led(typed: Call, planned: Plan) -> bool:
    ctx = typed.ctx
    if ctx.get("CUSHIM_LED") == "alias" or (ctx.get("CUSHIM_LED") and planned.changes):
        return True
    words = f"{' '.join(typed.argv)} "
    paths = (line.partition("\t")[0] for line in ctx.get("CUSHIM_ALIASES").splitlines())
    return any(f"{path}/" in words or f"{path} " in words for path in paths)


def _with_what_it_makes(call: Call, entry: journal.Entry) -> journal.Entry:
    job, link = job_of(call), link_if_any(call)
    modules = link.modules if link else []
    gpus: Sequence[str] = in_order(
        image.gpu for module in modules for image in module.images if image.gpu
    )
    if job:
        toolkit = choice_of(call, job).toolkit
        gpus = (target_of(call, job).gpus if job.makes_code else ()) or gpus
    else:
        # A host object holds the layouts of its toolkit's structs.
        toolkit = meant_by_host_compile(call) if call.command.sources else None
    if not (toolkit or entry.rules or handles_device_code(call) or (link and link.libraries)):
        return entry
    outputs = _outputs(call)
    return entry._replace(
        toolkit=toolkit.root if toolkit else "",
        gpus=gpus,
        uses_cuda=bool(outputs),
        outputs=[os.path.abspath(path) for path in outputs],
        links=call.command.mode == LINK,
        inputs=[_input_name(module.name, module.place[0]) for module in modules],
    )


def _input_name(name: str, file: str) -> str:
    """A whole path, with an archive's member in brackets after it."""
    return os.path.abspath(file) + (name.removeprefix(file) if name.startswith(file) else "")


def _outputs(call: Call) -> list[str]:
    command = call.command
    if command.mode not in (COMPILE, LINK, DEVICE_LINK):
        return []
    if command.has("-o") or command.mode != COMPILE:
        return [command.value("-o") or ("a.out" if command.mode == LINK else "a_dlink.o")]
    suffix = next((suffix for option, suffix in _SUFFIXES.items() if command.has(option)), ".o")
    stems = (os.path.splitext(os.path.basename(arg.value))[0] for arg in command.sources)
    return [os.path.join(command.value("-odir"), stem + suffix) for stem in stems]


def _why_unfit(call: Call, path: str) -> str:
    """A library is judged at once, since pip deletes the folder in which it was linked."""
    if not call.command.has("-shared") or not call.settings.arch:
        return ""
    from cushim.inspection.files import inspect
    from cushim.inspection.verdict import cannot_run
    from cushim.machine.gpu import TargetMachine

    target = TargetMachine(call.settings.arch, call.settings.driver)
    for report in inspect(call.ctx, path, target):
        for verdict in report.verdicts:
            if verdict.is_for_want_of_code:
                return cannot_run(os.path.dirname(path), report, verdict, target.driver)
    return ""
