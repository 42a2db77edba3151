"""`cushim doctor`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cushim.base.context import Context
from cushim.base.text import dotted
from cushim.cli.command import JSON, TOOLKIT_KEYS, Given, Subcommand, flags_of, options_of_run
from cushim.cli.output import GREEN, RED, heading, say, say_json, table
from cushim.cli.toolkit import described
from cushim.diagnosis import doctor
from cushim.environment.plan import BuildPlan
from cushim.machine.gpu import local_gpus
from cushim.toolkit.rank import all_toolkits

_HELP = """
Check whether this machine can build CUDA code, and whether that will run here.

It builds a small kernel with each CUDA compiler. The exit status is 1 if there is no such
compiler, if one of them fails, or if the shims cannot start cushim.

Examples:
    cushim doctor
    cushim doctor --arch A100 --driver 535
"""


def main(ctx: Context, given: Given) -> int:
    plan = BuildPlan(ctx, flags_of(given))
    settings, target, fault = plan.settings, plan.target, doctor.fault_of_the_shims(plan)
    trials = doctor.trials(plan)
    tools, toolkits = sorted(plan.tools.items()), all_toolkits(plan.exported, settings)
    state: dict[str, Any] = {  # These keys are released.
        "verdict": fault or doctor.verdict(trials, target),
        "shims": plan.shims.bin,
        "config": settings.files,
        "tools": {name: {"path": tool.path, "origin": tool.origin} for name, tool in tools},
        "toolkits": [described(toolkit, plan.toolkit, settings) for toolkit in toolkits],
        "gpus": {"local": local_gpus(ctx), "set": settings.arch},
        "driver": dotted(target.driver) or None,
        "warnings": list(doctor.warnings(plan)),
        "builds": [
            {"name": name, "bare": bare, "shimmed": shimmed, "output": output}
            for name, bare, shimmed, output, _ in trials
        ],
    }
    builds = bool(trials) and not fault and all(trial.shimmed for trial in trials)
    if given.json:
        say_json(state)
    else:
        runs = all(verdict.is_good for trial in trials for verdict in trial.verdicts)
        heading(state["verdict"], "", colour=GREEN if builds and runs else RED)
        _show_trials(trials)
        _show(state)
    return 0 if builds else 1


def _show_trials(trials: Sequence[doctor.KernelBuild]) -> None:
    heading("A small kernel")
    if not trials:
        say("  no CUDA compiler was found")
    first_to_say: dict[tuple[str, ...], str] = {}
    for trial in trials:
        bare, shimmed = ("builds" if passed else "fails" for passed in (trial.bare, trial.shimmed))
        say(f"  {trial.name}: {bare} without cushim, {shimmed} with it")
        lines = trial.output.splitlines()
        why = tuple([line for line in lines if line.startswith("cushim: ")] or lines[:8])
        first = first_to_say.setdefault(why, trial.name)
        say(*(f"    {line}" for line in ([f"as {first}"] if why and first != trial.name else why)))


def _show(state: dict[str, Any]) -> None:
    heading("Set-up")
    say(f"  shims: {state['shims']}", f"  config: {', '.join(state['config']) or 'none'}")
    say(*(f"  warning: {warning}" for warning in state["warnings"]))
    heading("Toolkits")
    for toolkit in state["toolkits"]:
        say(f"  CUDA {toolkit['version']} at {toolkit['root']} ({toolkit['layout']})")
        say(f"    found through {toolkit['found']}")
        if toolkit["chosen"]:
            say(f"    chosen: {toolkit['why']}")
        if toolkit["gpus"]:
            say(f"    builds for {toolkit['gpus'][0]} to {toolkit['gpus'][-1]}")
        say(*(f"    missing: {piece}" for piece in toolkit["missing"]))
    if not state["toolkits"]:
        say("  none was found: run `cushim install`")
    heading("GPUs")
    say(*(f"  {kind}: {', '.join(gpus) or 'none'}" for kind, gpus in state["gpus"].items()))
    say(f"  driver: {'supports CUDA ' + state['driver'] if state['driver'] else 'none'}")
    heading("Tools")
    tools = state["tools"].items()
    say(*table([(name, tool["origin"], tool["path"]) for name, tool in tools], "  "))


COMMAND = Subcommand(main, _HELP, {**options_of_run(*TOOLKIT_KEYS), **JSON})
