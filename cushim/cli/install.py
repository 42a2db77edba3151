"""`cushim install`."""

from __future__ import annotations

import os
import signal

from cushim.base.context import Context
from cushim.base.text import dotted
from cushim.cli.command import (
    JSON,
    TOOLKIT_KEYS,
    Given,
    Misuse,
    Subcommand,
    flags_of,
    options_of_run,
)
from cushim.cli.output import Failure, heading, megabytes, say, say_json, table, tell, warn
from cushim.cuda import releases
from cushim.cuda.components import INSTALLABLE_NAMES
from cushim.environment.plan import BuildPlan
from cushim.install import inventory, store
from cushim.install.errors import InstallError
from cushim.install.plan import InstallPlan, carry_out, plan_install, root_of
from cushim.install.release import is_known
from cushim.install.words import release_and_parts
from cushim.machine import installed
from cushim.settings.flags import Option

_HELP = """
Download a CUDA toolkit, its libraries or a gcc for it, into cushim's own folder.

With no argument, it fetches what the project's cushim.toml states. Otherwise the release suits
the installed PyTorch, or else the GPU and the driver. A NAME, such as cublas, nccl, gcc or
cudnn==9.10.2, joins the toolkit that is in use.

Examples:
    cushim install
    cushim install cublas cufft
    cushim install 12.9 cudnn gcc
    cushim install --dry-run --arch V100 --driver 535
    cushim install --remove cufft
"""
_OPTIONS = {
    "dry_run": Option("", "Only show what would be downloaded or removed"),
    "list": Option("", "Show what is installed"),
    "remove": Option("", "Delete the release or the components that are named"),
    "shared": Option("", "Use the site's folder, which is for every user"),
    **options_of_run(*TOOLKIT_KEYS),
    **JSON,
}


def main(ctx: Context, given: Given) -> int:
    if given.list and given.remove:
        raise Misuse("--list cannot go with --remove")
    for number in (signal.SIGTERM, signal.SIGHUP):  # So that it clears up.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    if given.shared:
        os.umask(0o022)
    folder = installed.stores(ctx)[-1 if given.shared else 0]
    try:
        if given.list:
            _list(ctx, given)
            return 0
        if not given.dry_run:
            store.mend(ctx, folder, _step)
        if given.remove:
            _remove(ctx, given, folder)
        else:
            _install(ctx, given)
    except InstallError as error:
        raise Failure(str(error)) from error
    return 0


def _step(line: str) -> None:
    tell(f"  {line}")


def _install(ctx: Context, given: Given) -> None:
    build = BuildPlan(ctx, flags_of(given)._replace(dry_run=False))
    ctx, settings = build.ctx, build.settings
    typed, parts = release_and_parts(given.words)
    _ = build.target  # It refuses a GPU that does not exist.
    plan = plan_install(ctx, settings, typed, parts, is_shared=given.shared)
    _announce(plan, given.dry_run)
    fetches = plan.fetches
    if not given.dry_run:
        plan = carry_out(ctx, plan, _step)
    root, release = root_of(ctx, plan), dotted(plan.version)
    is_the_projects = settings.cuda and not typed
    if root and not (given.dry_run or given.shared or is_the_projects):
        store.choose(
            ctx, next(name for name, there in installed.roots(ctx).items() if there == root)
        )
    if given.json:
        told = {"why": plan.why, "warning": plan.warning, "megabytes": fetches}
        fetched = bool(fetches) and not given.dry_run
        say_json({"version": release, "root": root or None, "fetched": fetched, **told})
    elif given.dry_run:
        say(f"CUDA {release}: nothing {'was changed' if fetches else 'is lacking'}.")
    else:
        state = "is now" if fetches else "was already"
        where = (
            f"CUDA {release} {state} in {root}"
            if root
            else f"It {state} installed for CUDA {release}"
        )
        say(f"{where}. Build with `cushim run -- COMMAND`.")
        if pins := [part for part in parts if "==" in part and part not in settings.components]:
            say(f"A project gets that version if its cushim.toml has {pins[0]} in `components`.")


def _announce(plan: InstallPlan, is_dry_run: bool) -> None:
    release = plan.version[:2]
    warn(f"CUDA {dotted(plan.version)}, since {plan.why}")
    if not is_known(release):
        _step("cushim does not know this release, so only the package index can say if it exists.")
    elif plan.takes_toolkit:
        gpus, first = releases.gpus_of(release), (release[0], 0)
        needs = f"its programs need {releases.driver_for(first)} or later"
        ptx = f", and their PTX {releases.driver_for(release)}" if release > first else ""
        _step(f"It builds for {gpus[0]} to {gpus[-1]}; {needs}{ptx}.")
    if plan.warning:
        warn(f"warning: {plan.warning}")
    if plan.fetches:
        sizes = ", ".join(f"{name} ({size} MB)" for name, size in plan.fetches.items())
        verb = "It would download" if is_dry_run else "Downloading"
        _step(f"{verb} about {sum(plan.fetches.values())} MB: {sizes}.")


def _list(ctx: Context, given: Given) -> None:
    every, compilers = inventory.installed_releases(ctx), inventory.compilers(ctx)
    if given.json:
        say_json([inventory.as_data(held) for held in every])
        return
    for held in every:
        without_root = "(exact versions)" if "-" in held.release else "(for a toolkit of your own)"
        title = [held.release, held.root or without_root]
        if held.is_chosen:
            title.append("chosen here")
        if held.is_shared:
            title.append("shared")
        rows = [
            (item.name, inventory.version_of(item), megabytes(item.size)) for item in held.items
        ]
        heading("  ".join(title), *table(rows, "  "))
    for item in compilers:
        heading(f"gcc {inventory.version_of(item)}  {megabytes(item.size)}")
    if not every and not compilers:
        say("Nothing is installed.")


def _remove(ctx: Context, given: Given, folder: str) -> None:
    doomed = inventory.named(ctx, folder, *release_and_parts(given.words))
    if not given.dry_run:
        inventory.remove(ctx, folder, doomed, _step)
    titles = [removal.title for removal in doomed]
    if given.json:
        say_json({"removed": titles, "dry_run": given.dry_run})
        return
    verb = "would be" if given.dry_run else "was" if len(doomed) == 1 else "were"
    say(f"{', '.join(titles)} {verb} removed ({megabytes(sum(gone.size for gone in doomed))}).")
    if any(removal.kind != "compilers" for removal in doomed):
        say("Programs that were linked with those shared libraries will stop loading.")


def _offered(_: Context) -> list[str]:
    return [*INSTALLABLE_NAMES, *(dotted(release.version) for release in releases.INSTALLABLE)]


COMMAND = Subcommand(main, _HELP, _OPTIONS, "[VERSION] [NAME...]", _offered)
