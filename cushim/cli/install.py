from __future__ import annotations

import signal
from collections.abc import Sequence

from plumbum import cli

from cushim.base.context import Context
from cushim.base.text import dotted
from cushim.cli.base import Reporting
from cushim.cli.options import flags_of, taking
from cushim.cli.output import Failure, heading, megabytes, say, say_json, table, tell, warn
from cushim.cuda import releases
from cushim.environment import variables as environment
from cushim.install import inventory, store
from cushim.install import plan as order
from cushim.install.fetch import InstallError
from cushim.machine import installed


@taking("arch", "driver", "cuda_path")
class Install(Reporting):
    """Download a CUDA toolkit, its libraries or a gcc for it, into cushim's own folder.

    With no VERSION, the release suits the installed PyTorch, or else the GPU and the driver.
    A NAME, such as cublas, nccl, cudnn or gcc, joins the toolkit that is in use.

    Examples:
        cushim install
        cushim install cublas cufft
        cushim install 12.9 cudnn gcc
        cushim install --dry-run --arch V100 --driver 535
        cushim install --remove cufft
    """

    ARGUMENTS = "[VERSION] [NAME...]"
    dry_run = cli.Flag("--dry-run", help="Only show what would be downloaded or removed")
    lists = cli.Flag("--list", help="Show what is installed")
    removes = cli.Flag("--remove", excludes=["--list"], help="Delete that release, or those parts")
    shares = cli.Flag("--shared", help="Use the site's folder, which serves every user")

    def words(self) -> list[str]:
        return [*order.NAMES, *(dotted(one.version) for one in releases.INSTALLABLE)]

    def main(self, *words: str) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):  # So that it clears up.
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
        into = installed.stores(self.ctx)[bool(self.shares)]
        try:
            if self.lists:
                self._list()
            elif self.removes:
                self._remove(words, into)
            else:
                self._install(environment.with_settings(self.ctx, flags_of(self)), words, into)
        except InstallError as error:
            raise Failure(str(error)) from error

    def _install(self, ctx: Context, words: Sequence[str], into: str) -> None:
        settings = environment.checked_settings(ctx)
        wanted = order.plan_install(ctx, settings, words, into)
        release, fetches = dotted(wanted.version), wanted.fetches
        warn(f"CUDA {release}, since {wanted.why}")
        if wanted.takes_toolkit:
            gpus, least = releases.gpus_of(wanted.version), (wanted.version[0], 0)
            serves = f"its programs need {releases.driver_for(least)} or later"
            ptx = f", and their PTX {releases.driver_for(wanted.version)}" * (
                wanted.version > least
            )
            tell(f"  It builds for {gpus[0]} to {gpus[-1]}; {serves}{ptx}.")
        if wanted.warning:
            warn(f"warning: {wanted.warning}")
        if fetches:
            sizes = ", ".join(f"{name} ({size} MB)" for name, size in fetches.items())
            verb = "It would download" if self.dry_run else "Downloading"
            tell(f"  {verb} about {sum(fetches.values())} MB: {sizes}.")
        if not self.dry_run:
            order.carry_out(ctx, wanted, into, lambda line: tell(f"  {line}"))
            if wanted.takes_toolkit and not self.shares:
                store.choose(ctx, release)
        root = installed.roots(ctx).get(release) if wanted.takes_toolkit else None
        if self.as_json:
            told = {"why": wanted.why, "warning": wanted.warning, "megabytes": fetches}
            fetched = bool(fetches) and not self.dry_run
            say_json({"version": release, "root": root, "fetched": fetched, **told})
        elif self.dry_run:
            say(
                f"CUDA {release}: " + ("nothing was changed." if fetches else "nothing is lacking.")
            )
        else:
            state = "is now" if fetches else "was already"
            what = (
                f"CUDA {release} {state} in {root}"
                if root
                else f"It {state} installed for CUDA {release}"
            )
            say(f"{what}. Build with `cushim run -- COMMAND`.")

    def _list(self) -> None:
        installed_releases = inventory.installed_releases(self.ctx)
        if self.as_json:
            return say_json(
                [inventory.as_data(release_held) for release_held in installed_releases]
            )
        for release_held in installed_releases:
            marks = ["chosen here"] * release_held.is_chosen + ["shared"] * release_held.is_shared
            heading(
                "  ".join(
                    [
                        release_held.release,
                        release_held.root or "(for a toolkit of your own)",
                        *marks,
                    ]
                )
            )
            say(
                *table(
                    [
                        (one.name, inventory.version_of(one), megabytes(one.size))
                        for one in release_held.items
                    ],
                    "  ",
                )
            )
        for one in (compilers := inventory.compilers(self.ctx)):
            heading(f"gcc {inventory.version_of(one)}  {megabytes(one.size)}")
        if not installed_releases and not compilers:
            say("Nothing is installed.")
        return None

    def _remove(self, words: Sequence[str], into: str) -> None:
        doomed = inventory.named(self.ctx, into, words)
        if not self.dry_run:
            inventory.remove(self.ctx, into, doomed, lambda line: tell(f"  {line}"))
        size = megabytes(sum(one.size for one in doomed))
        if self.as_json:
            return say_json(
                {"removed": [one.title for one in doomed], "dry_run": bool(self.dry_run)}
            )
        verb = "would be" if self.dry_run else "was" if len(doomed) == 1 else "were"
        say(f"{', '.join(one.title for one in doomed)} {verb} removed ({size}).")
        if any(one.kind != "compilers" for one in doomed):
            say("Programs that were linked with those shared libraries will stop loading.")
        return None
