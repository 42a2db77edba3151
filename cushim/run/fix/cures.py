"""Which cures `--fix` may apply, and what each does to the project's choices."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from cushim.base.actions import PATH_LISTS, Action, Export, Install, Rebuild, Set, UseToolkit
from cushim.base.cure import Cure
from cushim.diagnosis.fault import Diagnosis
from cushim.environment.plan import BuildPlan
from cushim.settings.flags import as_text
from cushim.settings.load import VARIABLES, Level
from cushim.settings.project_state import Choices
from cushim.toolkit.layout import Toolkit, toolkit_at


def open_cures(plan: BuildPlan, found: Diagnosis, tried: Collection[Action] = ()) -> list[Cure]:
    """Those that a program may apply, the least change first."""
    return [
        cure
        for cure in found.cures
        if cure.action
        and cure.is_automatic
        and cure.action not in tried
        and is_open(plan, cure.action)
    ]


def first_cures(
    plan: BuildPlan, faults: Sequence[Diagnosis], tried: Collection[Action] = ()
) -> list[Cure]:
    """For each fault, the least change that is still open."""
    firsts = (cure for found in faults for cure in open_cures(plan, found, tried)[:1])
    cures = list({cure.action: cure for cure in firsts}.values())
    # What else is wrong may be of the old toolkit alone, so it waits for the next run.
    return next(([cure] for cure in cures if moves_toolkit(cure.action)), cures)


def moves_toolkit(action: Action | None) -> bool:
    return isinstance(action, UseToolkit) or (isinstance(action, Install) and bool(action.release))


def is_open(plan: BuildPlan, action: Action) -> bool:
    """Would it change anything, and does it leave the user's own settings as they are?"""
    ctx, settings = plan.exported, plan.settings
    if moves_toolkit(action) and settings.level("cuda", "cuda_path") > Level.FIX:
        return False
    if isinstance(action, UseToolkit):
        named = toolkit_at(ctx, action.root)
        return named is not None and not (settings.names_toolkit and named.is_same(plan.toolkit))
    if isinstance(action, Export):
        is_list = action.name in PATH_LISTS
        return (
            action.value not in ctx.folders_in(action.name) if is_list else not ctx.get(action.name)
        )
    if isinstance(action, Set):
        keys = [key for key, _ in action.settings]
        if not {*keys} <= {*VARIABLES} or settings.level(*keys) > Level.FIX:
            return False
        return any(
            value not in as_text(getattr(settings, key)).split(":")
            for key, value in action.settings
        )
    return isinstance(action, Rebuild) or settings.downloads


def with_action(choices: Choices, action: Action | None) -> Choices:
    settings, env = dict(choices.settings), dict(choices.env)
    if isinstance(action, UseToolkit):
        settings["cuda_path"] = action.root
    elif isinstance(action, Export):
        others = env.get(action.name) if action.name in PATH_LISTS else None
        env[action.name] = f"{action.value}:{others}" if others else action.value
    elif isinstance(action, Set):
        for key, value in action.settings:
            others = settings.get(key) if key == "lend" else None
            settings[key] = f"{value}:{others}" if others else value
    return Choices(settings, env)


def install(
    plan: BuildPlan, actions: Sequence[Install], in_use: Toolkit | None, say: Callable[[str], None]
) -> str:
    """All in one go. Gives the root of the toolkit, if it was cushim's own that was meant."""
    from cushim.install import store
    from cushim.install.plan import carry_out, plan_install, root_of
    from cushim.machine import installed

    release = max(action.release for action in actions)
    parts = tuple(part for action in actions for part in action.parts)
    # The build's variables may come from a project's file, and must not steer the installer.
    ctx = plan.own
    store.mend(ctx, installed.stores(ctx)[0], say)
    wanted = plan_install(ctx, plan.settings, release, parts, in_use=in_use)
    if fetches := wanted.fetches:
        say(f"cushim: fetching {', '.join(fetches)}: about {sum(fetches.values())} MB")
    if wanted.warning:
        say(f"cushim: warning: {wanted.warning}")
    done = carry_out(ctx, wanted, lambda line: say(f"  {line}"))
    return root_of(ctx, done)
