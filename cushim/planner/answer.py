"""Carrying out one call: plan it, log it, and tell the launcher what to exec."""

from __future__ import annotations

import os

from cushim.argv.dialects import COMPILE, DEVICE_LINK, LINK
from cushim.argv.names import Family
from cushim.argv.response import Uninspectable
from cushim.base.context import Context
from cushim.base.cure import as_data
from cushim.base.fast_stdlib import Iterator, Sequence, suppress
from cushim.base.text import printable, shell_word, shell_words
from cushim.call.call import Call
from cushim.call.front_ends import handles_device_code, job_of
from cushim.log import journal, write
from cushim.planner.plan import INSPECTION, STEP, Plan, plan
from cushim.planner.resolve import resolve
from cushim.rules import registry
from cushim.rules.finding import EXPLANATION, NOTE, REFUSAL
from cushim.rules.rule import Phase
from cushim.settings.load import Settings
from cushim.settings.values import InvalidSetting

REFUSED_STATUS = 2
_JOURNAL_WORDS = 400


def answer(ctx: Context, name: str, real: str, how: str, reason: str, argv: Sequence[str]) -> str:
    """The shell code that the launcher evaluates just before its exec."""
    call = resolve(ctx, name, real, how, argv)
    if not call.tool:
        return ""
    if not reason:  # A nested or disabled call, which only lacks its tool.
        return _script(call, Plan(call), [])
    try:
        planned = plan(call)
    except Exception as error:
        failure = f"cushim failed, and the command ran as typed: {error!r}"
        planned = Plan(call).noting(INSPECTION, failure)
    settings = _usable_settings(call)
    ending: list[str] = []
    if not settings.dry_run and _adapts_after_failure(planned):
        planned, ending = _retried(planned)
    final = Plan(call) if settings.dry_run else planned
    messages = list(_messages(final))
    if settings.verbose:
        remarks = [(one.rule, one.reason) for one in planned.changes]
        remarks += [(one.rule, one.text) for one in planned.said(NOTE)]
        messages += [f"cushim: {rule}: {text}" for rule, text in remarks]
    if planned.changes or planned.notes or (reason == "trace" and ctx.is_on("CUSHIM_TRACE")):
        try:
            write.append(ctx, settings.log, record_of(call, planned, settings.dry_run))
        except OSError as error:
            messages.append(f"cushim: warning: cannot write the log: {error}")
    if ctx.get(journal.JOURNAL):
        with suppress(Uninspectable):
            _tell_the_run(planned)
    return _script(call, final, messages, ending)


def _adapts_after_failure(planned: Plan) -> bool:
    with suppress(Exception):  # The plan has already noted it.
        rules = registry.applicable(planned.call, Phase.AFTER_A_FAILURE)
        return any(rule.is_on(planned.call.settings) for rule in rules)
    return False


def _retried(planned: Plan) -> tuple[Plan, list[str]]:
    """The last plan, and shell code that says what its compile said and ends as that did."""
    from cushim.planner import retry

    if not retry.can_be_retried(planned):
        return planned, []
    planned, (status, *printed) = retry.until_it_compiles(planned)
    texts = (os.fsdecode(data.replace(b"\0", b"")) for data in printed)
    lines = [f"printf %s {shell_word(text)} >&{to}" for to, text in enumerate(texts, 1) if text]
    return planned, [*lines, f"kill -{-status} $$" if status < 0 else f"exit {status}"]


def _tell_the_run(planned: Plan) -> None:
    call, command = planned.call, planned.call.command
    wants_all = call.ctx.is_on(journal.EVERY_COMPILE)
    toolkit, on_gpu = None, False
    gpus: Sequence[str] = ()
    with suppress(InvalidSetting):  # Then the refusal is all that there is to tell.
        on_gpu = handles_device_code(call)
        if job := job_of(call):
            from cushim.call.choice.gpus import target_of
            from cushim.call.choice.toolkit import choice_of

            toolkit = choice_of(call, job).toolkit
            gpus = target_of(call, job).gpus if job.makes_code else ()
    is_cmake = call.family == Family.CMAKE
    if not (toolkit or on_gpu or planned.changes or planned.notes or is_cmake or wants_all):
        return
    entry = journal.Entry(
        tool=call.compiler,
        options=command.words[: None if wants_all else _JOURNAL_WORDS],
        toolkit=toolkit.root if toolkit else "",
        gpus=gpus,
        rules=sorted({change.rule for change in planned.changes}),
        explanations=[(note.rule, note.problem) for note in planned.said(EXPLANATION, REFUSAL)],
        probe=call.is_probe or is_cmake,
        folder=call.ctx.cwd,
        output=_build_folder(call) if is_cmake else _output_of(call) * on_gpu,
        links=command.mode == LINK and not is_cmake,
    )
    journal.append(call.ctx, entry)


def _output_of(call: Call) -> str:
    command = call.command
    stems = (os.path.splitext(os.path.basename(arg.value))[0] for arg in command.sources)
    unnamed = {LINK: "a.out", COMPILE: f"{next(stems, '')}.o", DEVICE_LINK: "a_dlink.o"}
    return command.value("-o") or unnamed.get(command.mode, "")


def _build_folder(call: Call) -> str:
    from cushim.call.cmake import configuration_of

    return configuration_of(call).build


def _usable_settings(call: Call) -> Settings:
    """An invalid setting is still logged, where the variable says."""
    with suppress(InvalidSetting, OSError):
        return call.settings
    return Settings(log=call.ctx.get("CUSHIM_LOG"))


def _messages(final: Plan) -> Iterator[str]:
    for note in final.notes:
        if note.kind in (EXPLANATION, REFUSAL):
            yield f"cushim: {note.text}"
        elif note.rule == STEP and not final.said(EXPLANATION):
            yield from f"cushim: {note.text}".splitlines()


def variables_set(call: Call, planned: Plan) -> dict[str, str]:
    return dict(sorted(planned.call.ctx.env.items() - call.ctx.env.items()))


def record_of(call: Call, planned: Plan, dry_run: bool) -> write.Record:
    return write.record(
        call.ctx,
        call.name,
        call.tool,
        call.argv,
        tool_after=planned.call.tool,
        argv_after=planned.call.argv,
        env=variables_set(call, planned),
        steps=[{"title": step.title, "command": step.command} for step in planned.steps],
        changes=[
            {"rule": rule, "reason": reason, "removed": removed, "added": added, "fix": lasting_fix}
            for rule, reason, removed, added, lasting_fix in planned.changes
        ],
        notes=[
            {
                "rule": one.rule,
                "kind": one.kind,
                "text": one.text,
                "cures": [*map(as_data, one.problem.cures)],
            }
            for one in planned.notes
        ],
        probe=call.is_probe,
        dry_run=dry_run,
    )


def _script(call: Call, final: Plan, messages: list[str], ending: Sequence[str] = ()) -> str:
    lines = ["#cushim"]
    if messages:
        shown = (shell_word(printable(message)) for message in messages)
        lines.append(f"printf '%s\\n' {' '.join(shown)} >&2 || :")
    if final.said(REFUSAL):
        lines.append(f"exit {REFUSED_STATUS}")
    if ending:
        return "\n".join([*lines, *ending, "#end"])
    lines += [f"export {name}={shell_word(to)}" for name, to in variables_set(call, final).items()]
    lines.append(f"cushim_real={shell_word(final.call.tool)}")
    if final.call.argv != call.argv:
        lines.append(f"set -- {shell_words(final.call.argv)}")
    return "\n".join([*lines, "#end"])
