from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cushim.base.text import dotted
from cushim.cli.base import Reporting
from cushim.cli.options import flags_of, taking
from cushim.cli.output import GREEN, RED, heading, say, say_json, table
from cushim.cli.toolkit import described
from cushim.diagnosis import doctor
from cushim.environment import variables as environment
from cushim.environment.shim_folder import make_shims
from cushim.machine.gpu import local_gpus, target_machine
from cushim.toolkit.rank import all_toolkits


@taking("arch", "driver", "cuda_path")
class Doctor(Reporting):
    """Check whether this machine can build CUDA code, and whether that will run here.

    It builds a small kernel with each CUDA compiler. The exit status is 1 if one of those fails.

    Examples:
        cushim doctor
        cushim doctor --arch A100 --driver 535
    """

    def main(self) -> int:
        ctx = environment.with_settings(self.ctx, flags_of(self))
        settings = environment.checked_settings(ctx)
        shims = make_shims(ctx, settings)
        target = target_machine(ctx, settings.arch, settings.driver)
        trials = doctor.trials(ctx, shims, target)
        tools = sorted(shims.tools.items())
        state: dict[str, Any] = {  # These keys are released.
            "verdict": doctor.verdict(trials, target),
            "shims": shims.bin,
            "config": settings.files,
            "tools": {name: {"path": tool.path, "origin": tool.origin} for name, tool in tools},
            "toolkits": [
                described(one, shims.toolkit, settings) for one in all_toolkits(ctx, settings)
            ],
            "gpus": {"local": local_gpus(ctx), "set": settings.arch},
            "driver": dotted(target.driver) or None,
            "warnings": list(doctor.warnings(ctx, settings, shims)),
            "builds": [
                {"name": one.name, "bare": one.bare, "shimmed": one.shimmed, "output": one.output}
                for one in trials
            ],
        }
        if self.as_json:
            say_json(state)
        else:
            is_well = any(
                one.shimmed and all(said.is_good for said in one.verdicts) for one in trials
            )
            heading(state["verdict"], "", colour=GREEN if is_well else RED)
            _show_trials(trials)
            _show(state)
        return int(not all(trial.shimmed for trial in trials))


def _show_trials(trials: Sequence[doctor.Trial]) -> None:
    heading("A small kernel", *["  no CUDA compiler was found"] * (not trials))
    said: dict[tuple[str, ...], str] = {}
    for trial in trials:
        bare, shimmed = ("builds" if ok else "fails" for ok in (trial.bare, trial.shimmed))
        say(f"  {trial.name}: {bare} bare, {shimmed} shimmed")
        lines = trial.output.splitlines()
        why = tuple([line for line in lines if line.startswith("cushim: ")] or lines[:8])
        first = said.setdefault(why, trial.name)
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
            say(f"    serves {toolkit['gpus'][0]} to {toolkit['gpus'][-1]}")
        say(*(f"    missing: {piece}" for piece in toolkit["missing"]))
    if not state["toolkits"]:
        say("  none was found: run `cushim install`")
    heading("GPUs")
    say(*(f"  {kind}: {', '.join(gpus) or 'none'}" for kind, gpus in state["gpus"].items()))
    say(f"  driver: {'serves CUDA ' + state['driver'] if state['driver'] else 'none'}")
    heading("Tools")
    tools = state["tools"].items()
    say(*table([(name, tool["origin"], tool["path"]) for name, tool in tools], "  "))
