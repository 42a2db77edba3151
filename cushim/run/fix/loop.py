"""`cushim run --fix`: apply the cures that a program can, and run the build again."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence

from cushim.base.context import Context
from cushim.base.cure import INSTALL, PATH_LISTS, REBUILD, RERUN, SET, Cure
from cushim.base.folders import ScratchFolder
from cushim.base.text import dotted
from cushim.install import plan as order
from cushim.install import store
from cushim.install.fetch import InstallError
from cushim.machine import installed
from cushim.project.cmake_trees import trees_of
from cushim.run import stale
from cushim.run.attempt import attempt, prepare
from cushim.run.outcome import Outcome, Prepared
from cushim.settings import project_state
from cushim.settings.flags import Flags, split_off
from cushim.settings.load import BY_FIX, VARIABLES
from cushim.settings.project_state import Choices
from cushim.toolkit.layout import toolkit_at

MAX_ROUNDS = 12
_UNFINISHED = (
    "cushim: compiling everything again, since no build has passed after the last change of "
    "toolkit or GPU; `cushim config --forget` ends that"
)
Say = Callable[[str], None]
Round = tuple[Outcome, Sequence[Cure]]  # With the cures that were applied after it.


def rounds_of(
    ctx: Context, flags: Flags, command: Sequence[str], first: Prepared, say: Say
) -> list[Round]:
    rounds: list[Round] = []
    tried: list[Cure] = []
    prepared = first
    while True:
        rebuilds = project_state.choices(ctx).rebuilds
        if rebuilds and not rounds:
            say(_UNFINISHED)
        if rebuilds or (rounds and not rounds[-1][0].prepared.toolkit):
            _reconfigure(ctx, flags, command, prepared, rounds, say)
        changes = stale.variables(ctx, prepared.toolkit) if rebuilds else {}
        with contextlib.ExitStack() as stack:
            if rounds or rebuilds:
                changes |= stale.repeatable(prepared.ctx, stack.enter_context(ScratchFolder(ctx)))
            outcome = attempt(prepared._replace(ctx=prepared.ctx.changed(changes)), flags)
        if not outcome.status:
            _built(ctx)
        cures = [] if len(rounds) + 1 == MAX_ROUNDS else cures_for(outcome, tried)
        tried += cures
        applied = list(_applied(ctx, outcome, cures, say))
        rounds.append((outcome, applied))
        if not applied or len(applied) < len(cures):
            return rounds
        say("cushim: running the build again")
        ctx = ctx.afresh()
        prepared = prepare(ctx, flags, command)
        if _needs_a_rebuild(outcome, prepared):
            project_state.keep_choices(ctx, project_state.choices(ctx)._replace(rebuilds=True))


def cures_for(outcome: Outcome, tried: Sequence[Cure] = ()) -> list[Cure]:
    """For each cause, the least change that is still open."""
    done = {(cure.action, *cure.args) for cure in tried}
    wanted: dict[tuple[str, ...], Cure] = {}
    faults = outcome.causes if outcome.status else (*outcome.warnings, *outcome.doubts)
    for found in () if outcome.was_stopped else faults:
        for cure in found.cures:
            key = (cure.action, *cure.args)
            if cure.is_automatic and key not in done and _is_open(outcome.prepared, cure):
                wanted.setdefault(key, cure)
                break
    cures = list(wanted.values())
    # What else is wrong may be of the old toolkit alone, so it waits for the next round.
    return next(([cure] for cure in cures if _moves_toolkit(cure)), cures)


def done_lines(ctx: Context, rounds: Sequence[Round]) -> Iterator[str]:
    """What was done, and the same for a config."""
    cures = [cure for _, applied in rounds for cure in applied]
    if not cures:
        return
    verdict = "still fails" if rounds[-1][0].status else "passes"
    yield f"cushim: the build {verdict} after {len(rounds)} runs. --fix did this:"
    yield from (f"  {cure.sentence if cure.action != REBUILD else cure.text}" for cure in cures)
    settings, env, _ = project_state.choices(ctx)
    if settings or env:
        yield "  Later runs in this folder keep these choices. The same for cushim.toml:"
        for key, text in settings.items():
            yield f"    {key} = {'true' if text == '1' else json.dumps(text)}"
        yield from (f"    env.{name} = {json.dumps(text)}" for name, text in env.items())


def _asked(cure: Cure) -> Flags:
    return (split_off(cure.args) or (Flags(), []))[0] if cure.action == RERUN else Flags()


def _moves_toolkit(cure: Cure) -> bool:
    names_a_release = cure.action == INSTALL and bool(order.understood(cure.args)[0])
    return names_a_release or bool(_asked(cure).cuda_path)


def _is_open(prepared: Prepared, cure: Cure) -> bool:
    """Would it change anything, and does it leave the user's own settings as they are?"""
    ctx, settings = prepared.ctx, prepared.settings
    keys = [*_asked(cure).settings(ctx), *["cuda_path"] * _moves_toolkit(cure)]
    if cure.action == SET:
        name, value = cure.args
        if name == VARIABLES["lend"] or name in PATH_LISTS:
            return value not in ctx.folders_in(name)
        return not ctx.get(name)
    if cure.action == RERUN and (not keys or (keys == ["adapt"] and settings.adapt)):
        return False
    is_ours = (settings.is_general(ctx, key) or settings.origins[key] == BY_FIX for key in keys)
    return all(is_ours) and (cure.action != INSTALL or settings.downloads)


def _applied(ctx: Context, outcome: Outcome, cures: Sequence[Cure], say: Say) -> Iterator[Cure]:
    """Each cure, until one cannot be applied. All that must be fetched comes in one install."""
    settings, env, rebuilds = project_state.choices(ctx)
    for found in outcome.causes or (*outcome.warnings, *outcome.doubts):
        if any(cure in found.cures for cure in cures):
            say(f"cushim: {found.cause}")
    for cure in cures:
        say(f"cushim: --fix will {cure.text}")
    if installs := [cure for cure in cures if cure.action == INSTALL]:
        try:
            settings |= _install(ctx, outcome, [word for one in installs for word in one.args], say)
        except InstallError as error:
            return say(f"cushim: {error}")
    for cure in cures:
        settings |= _asked(cure).settings(ctx)
        rebuilds |= cure.action == REBUILD
        if cure.action == SET:
            name, value = cure.args
            is_setting = name == VARIABLES["lend"]
            table, key = (settings, "lend") if is_setting else (env, name)
            others = [table[key]] if key in table and (is_setting or name in PATH_LISTS) else []
            table[key] = ":".join([value, *others])
        yield cure
    if cures:
        project_state.keep_choices(ctx, Choices(settings, env, rebuilds))


def _install(ctx: Context, outcome: Outcome, words: Sequence[str], say: Say) -> dict[str, str]:
    """Gives the setting for a toolkit that is to serve this folder alone."""
    prepared, own = outcome.prepared, installed.stores(ctx)[0]
    ran = next((call.toolkit for call in reversed(outcome.calls) if call.toolkit), "")
    in_use = toolkit_at(ctx, ran) if ran else prepared.toolkit
    # The build's variables may come from a project's file, and must not steer the installer.
    wanted = order.plan_install(ctx, prepared.settings, words, own, in_use)
    if fetches := wanted.fetches:
        say(f"cushim: fetching {', '.join(fetches)}: about {sum(fetches.values())} MB")
    if wanted.warning:
        say(f"cushim: warning: {wanted.warning}")
    order.carry_out(ctx, wanted, own, lambda line: say(f"  {line}"))
    if not wanted.takes_toolkit:
        return {}
    if prepared.toolkit is None:
        store.choose(ctx, dotted(wanted.version))
        return {}
    return {"cuda_path": installed.roots(ctx)[dotted(wanted.version)]}


def _needs_a_rebuild(outcome: Outcome, now: Prepared) -> bool:
    before = outcome.prepared
    has_moved = bool(before.toolkit and not before.toolkit.is_same(now.toolkit))
    # After a build that passed, the build tool sees nothing to do.
    return has_moved or not outcome.status or before.settings.arch != now.settings.arch


def _reconfigure(
    ctx: Context,
    flags: Flags,
    command: Sequence[str],
    prepared: Prepared,
    rounds: Sequence[Round],
    say: Say,
) -> None:
    calls = [call for outcome, _ in rounds for call in outcome.calls]
    for tree in trees_of(ctx, command, calls) if prepared.toolkit else ():
        if prepared.toolkit and (argv := stale.reconfiguring(ctx, tree, prepared.toolkit)):
            say(f"cushim: configuring {tree} again for this toolkit, with its options")
            if attempt(prepared._replace(argv=argv), flags).was_stopped:
                raise KeyboardInterrupt


def _built(ctx: Context) -> None:
    if (chosen := project_state.choices(ctx)).rebuilds:
        project_state.keep_choices(ctx, chosen._replace(rebuilds=False))
