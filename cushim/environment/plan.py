"""The one answer to "which settings, toolkit, nvcc and variables does this build get?"."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property

from cushim.base.context import Context
from cushim.cuda.releases import first_release
from cushim.environment import shim_folder, torch, variables
from cushim.environment.shim_folder import ShimFolder
from cushim.machine.gpu import TargetMachine, local_gpus, target_machine
from cushim.machine.python import ENVIRONMENT
from cushim.overlay.shims import OFFERED, RealTool
from cushim.project.folder import project_folder
from cushim.settings import files, project_state
from cushim.settings.flags import Flags
from cushim.settings.load import (
    BY_FIX,
    RULE_VARIABLES,
    SET_BY,
    VARIABLES,
    Level,
    Settings,
    flag_of,
    load,
)
from cushim.settings.project_state import Choices
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit
from cushim.toolkit.rank import all_toolkits, general_toolkit

_ALL_VARIABLES = {**VARIABLES, **RULE_VARIABLES}


class BuildPlan:
    """Each part is worked out when it is first asked for, so a command that only looks runs little.

    `is_run` is for `cushim run`, which obeys the project's cushim.toml. `choices` stands in for
    what `--fix` has stored.
    """

    def __init__(
        self,
        ctx: Context,
        flags: Flags,
        command: Sequence[str] = (),
        is_run: bool = False,
        choices: Choices | None = None,
    ) -> None:
        self.given, self.flags, self.command, self._is_run = ctx, flags, command, is_run
        self.own = variables.undone(ctx)  # The user's variables, with none that cushim set.
        self.project = project_folder(ctx.cwd, command)
        self.choices = project_state.choices(ctx, self.project) if choices is None else choices
        flagged = self._with_flags()
        self.settings: Settings = load(flagged, self.project, self.choices.as_layer(ctx))
        self.ctx = self._handed_on(flagged)  # A shim that loads the settings here gets the same.

    def with_choices(self, choices: Choices) -> BuildPlan:
        """Also for when something has been installed."""
        return BuildPlan(self.given.afresh(), self.flags, self.command, self._is_run, choices)

    @cached_property
    def target(self) -> TargetMachine:
        self._check_gpus()
        return target_machine(self.ctx, self.settings.arch, self.settings.driver)

    def _check_gpus(self) -> None:
        ctx, settings = self.ctx, self.settings
        if settings.narrow and not (settings.arch or local_gpus(ctx)):
            raise InvalidSetting("--narrow finds no GPU here: name one, as in --arch sm_90")
        for gpu in settings.arch:
            known = (gpu in abilities.gpus(toolkit) for toolkit in all_toolkits(ctx, settings))
            if not first_release(gpu) and not any(known):
                raise InvalidSetting(f"{settings.origins['arch']}: there is no GPU {gpu}")

    @cached_property
    def exported(self) -> Context:
        """With the variables of the `env` setting."""
        return self.ctx.changed(variables.from_settings(self.ctx, self.settings.env))

    @cached_property
    def toolkit(self) -> Toolkit | None:
        return general_toolkit(self.exported, self.settings)

    @cached_property
    def tools(self) -> dict[str, RealTool]:
        """The real compiler behind each shim."""
        tools = shim_folder.real_tools(self.exported, self.settings, self.toolkit)
        if torch.brings_nvcc(self.ctx, self.command):
            tools.setdefault("nvcc", RealTool("", OFFERED))
        return tools

    @cached_property
    def shims(self) -> ShimFolder:
        return shim_folder.make(
            self.exported, self.settings, self.toolkit, self.tools, self.command, self.flags.fix
        )

    @cached_property
    def for_build(self) -> Context:
        """With every variable of the build. Planning again from there changes nothing."""
        self._check_gpus()
        return variables.for_build(self.own, self.exported, self.settings, self.shims, self.command)

    def _with_flags(self) -> Context:
        """The flags of a `cushim env` or `cushim run` above still hold, but not its project."""
        set_by = _set_by(self.given)
        inherited = {
            key: self.given.get(name)
            for key, name in _ALL_VARIABLES.items()
            if self.given.get(name) != self.own.get(name) and set_by.get(key) != BY_FIX.label
        }
        flagged = self.flags.settings(self.own)
        labels = {key: set_by[key] for key in inherited if key in set_by}
        ctx = _setting(self.own, inherited, labels)
        ctx = _setting(ctx, flagged, {key: flag_of(key) for key in flagged})
        if environment := torch.environment_of_uv(ctx, self.command):
            ctx = ctx.changed({ENVIRONMENT: environment})
        if self.flags.trace:
            ctx = ctx.changed({"CUSHIM_TRACE": "1"})
        if self._is_run:
            above = files.project_files(ctx, self.project)[:1]
            folders = [*ctx.folders_in(files.OBEYED), ctx.cwd, self.project]
            obeyed = dict.fromkeys([*folders, *map(os.path.dirname, above)])
            ctx = ctx.changed({files.OBEYED: ":".join(obeyed)})
        return ctx

    def _handed_on(self, ctx: Context) -> Context:
        settings = self.settings
        chosen = self.choices.settings.items()
        holding = {key: text for key, text in chosen if settings.level(key) == Level.FIX}
        ctx = _setting(ctx, holding, dict.fromkeys(holding, BY_FIX.label))
        if ctx.get(VARIABLES["log"]):  # A build changes folder, and its log must not.
            ctx = ctx.changed({VARIABLES["log"]: settings.log})
        if self._is_run and settings.project_file and not ctx.get("CUSHIM_CONFIG"):
            ctx = ctx.changed({files.OF_THE_RUN: settings.project_file})
        return ctx


def _set_by(ctx: Context) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in ctx.get(SET_BY).split())


def _setting(ctx: Context, texts: Mapping[str, str], labels: Mapping[str, str]) -> Context:
    set_by = {**_set_by(ctx), **labels}
    listed = " ".join(f"{key}={label}" for key, label in sorted(set_by.items()))
    changes = {_ALL_VARIABLES[key]: text for key, text in texts.items()}
    return ctx.changed({**changes, SET_BY: listed or None})
