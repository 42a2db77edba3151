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
from cushim.log import journal, write
from cushim.planner.plan import SETTINGS, STEP, Plan, plan
from cushim.rules import registry
from cushim.rules.finding import EXPLANATION, NOTE, REFUSAL
from cushim.rules.rule import Phase
from cushim.settings.load import Settings, load
from cushim.settings.values import InvalidSetting
from cushim.toolkit.discover import in_build_environment
from cushim.toolkit.rank import general_toolkit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cushim.planner.retry import Finished

REFUSED_STATUS = 2


def resolve(ctx: Context, name: str, real: str, how: str, argv: Sequence[str]) -> Call:
    """The call with its real tool. The settings may name one, where PATH has another or none."""
    if name == "nvcc" and how != "path" and (own := in_build_environment(ctx)):
        real, how = own.tool("nvcc"), "offered"  # The project asked pip for this very one.
    call = Call(ctx, name, real, argv, lambda: load(ctx), offered=how == "offered")
    with suppress(InvalidSetting):
        is_overruled = name == "nvcc" and how == "path" and call.settings.names_toolkit
        if real and not (is_overruled and not ctx.get("CUSHIM_SHIMS")):
            return call
        settings = call.settings
        tool = settings.tools.get(name, "")
        if not tool and name == "nvcc" and settings.offers_nvcc:
            toolkit = general_toolkit(ctx, settings)
            tool = toolkit.tool("nvcc") if toolkit else ""
        if os.access(tool, os.X_OK) and tool != real:
            return Call(ctx, name, tool, argv, lambda: settings, offered=name not in settings.tools)
    return call


def answer(ctx: Context, name: str, real: str, how: str, reason: str, argv: Sequence[str]) -> str:
    """The shell code that the launcher evaluates just before its exec."""
    call = resolve(ctx, name, real, how, argv)
    if not call.tool:
        return _why_no_tool(call)
    if not reason:  # A nested or disabled call, which only lacks its tool.
        return _script(call, Plan(call), [], None)
    planned, done, settings = plan(call), None, usable_settings(ctx)
    if not settings.dry_run and _must_be_watched(planned):
        from cushim.planner import retry

        if retry.can_be_run_here(planned):
            planned, done = retry.run_and_adapt(planned)
    final = Plan(call) if settings.dry_run else planned
    messages = list(_messages(final))
    if settings.verbose:
        remarks = [(change.rule, change.reason) for change in planned.changes]
        remarks += [(note.rule, note.text) for note in planned.said(NOTE)]
        messages += [f"cushim: {rule}: {text}" for rule, text in remarks]
    if planned.changes or planned.notes or ctx.is_on("CUSHIM_TRACE"):
        try:
            write.append(ctx, settings.log, record_of(call, planned, settings.dry_run))
        except OSError as error:
            messages.append(f"cushim: warning: cannot write the log: {error}")
    if ctx.get(journal.JOURNAL):
        from cushim.planner.tell_the_run import tell_the_run

        with suppress(Uninspectable):
            tell_the_run(call, planned, done and done.status, done.complaint if done else "")
    if ctx.get("CCACHE_DISABLE") and not ctx.get("CUSHIM_CCACHE_CHECK"):
        from cushim.planner.cache_key import as_ccache_must_see_it

        final = final._replace(call=as_ccache_must_see_it(final.call, settings))
    return _script(call, final, messages, done)


def _why_no_tool(call: Call) -> str:
    """The launcher says that there is none, but cannot know that a setting is to blame."""
    try:
        load(call.ctx)
    except InvalidSetting as error:
        refused = Plan(call).noting(SETTINGS, error.problem, REFUSAL)
        return _script(call, refused, list(_messages(refused)), None)
    return ""


def _must_be_watched(planned: Plan) -> bool:
    call = planned.call
    with suppress(Uninspectable, InvalidSetting):  # The plan has noted that.
        makes_a_file = call.command.mode in (COMPILE, LINK, DEVICE_LINK)
        makes_a_file |= call.family == Family.NVCC and call.command.has(
            "-o"
        )  # As for FindCUDA's -M.
        if call.ctx.get(journal.WATCH) and makes_a_file and call.family != Family.CMAKE:
            return True
        rules = registry.applicable(call, Phase.AFTER_A_FAILURE)
        is_open = not (call.is_probe or planned.said(EXPLANATION))
        return is_open and any(rule.is_on(call.settings) for rule in rules)
    return False


def usable_settings(ctx: Context) -> Settings:
    """An invalid setting is still logged, where the variable says."""
    with suppress(InvalidSetting, OSError):
        return ctx.once("settings", lambda: load(ctx))
    return Settings(log=ctx.get("CUSHIM_LOG"))


def _messages(final: Plan) -> Iterator[str]:
    for note in final.notes:
        if note.kind in (EXPLANATION, REFUSAL):
            yield f"cushim: {note.text}"
        elif note.rule == STEP and not final.said(EXPLANATION):
            yield from f"cushim: {note.text}".splitlines()


def variables_set(call: Call, planned: Plan) -> dict[str, str]:
    return dict(sorted(planned.call.ctx.env.items() - call.ctx.env.items()))


def record_of(call: Call, planned: Plan, dry_run: bool) -> write.Record:
    changes = [
        {"rule": rule, "reason": reason, "removed": removed, "added": added, "fix": lasting_fix}
        for rule, reason, removed, added, lasting_fix in planned.changes
    ]
    notes = [
        {"rule": rule, "kind": kind, "text": said.sentence, "cures": [*map(as_data, said.cures)]}
        for rule, kind, said in planned.notes
    ]
    return write.record(
        call.ctx,
        call.name,
        call.tool,
        call.argv,
        tool_after=planned.call.tool,
        argv_after=planned.call.argv,
        env=variables_set(call, planned),
        steps=[{"title": step.title, "command": step.command} for step in planned.steps],
        changes=changes,
        notes=notes,
        probe=call.is_probe,
        dry_run=dry_run,
    )


def _script(call: Call, final: Plan, messages: list[str], done: Finished | None) -> str:
    lines = ["#cushim"]
    if messages:
        shown = (shell_word(printable(message)) for message in messages)
        lines.append(f"printf '%s\\n' {' '.join(shown)} >&2 || :")
    if final.said(REFUSAL):
        lines.append(f"exit {REFUSED_STATUS}")
    elif done:  # It has run already, so the launcher says what it said, and ends as it ended.
        for descriptor, data in ((1, done.stdout), (2, done.stderr)):
            if text := os.fsdecode(data.replace(b"\0", b"")):
                lines.append(f"printf %s {shell_word(text)} >&{descriptor}")
        lines.append(f"kill -{-done.status} $$" if done.status < 0 else f"exit {done.status}")
    else:
        exports = variables_set(call, final).items()
        lines += [f"export {name}={shell_word(value)}" for name, value in exports]
        lines.append(f"cushim_real={shell_word(final.call.tool)}")
        if final.call.argv != call.argv:
            lines.append(f"set -- {shell_words(final.call.argv)}")
    return "\n".join([*lines, "#end"])
