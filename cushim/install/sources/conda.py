"""Packages of conda-forge, through the user's conda client or else through py-rattler."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Sequence

from cushim.base.folders import make_own_folder
from cushim.install.sources import installer, pip
from cushim.install.sources.installer import Download

_RATTLER = "py-rattler>=0.25,<0.31"
_VARIABLES = {
    "CONDA_REGISTER_ENVS": "false",
    "MAMBA_REGISTER_ENVS": "false",
    # The build may be for other machines, so this one's driver must not limit the solver.
    "CONDA_OVERRIDE_CUDA": "99",
}
_WITH_RATTLER = """
import asyncio, os, sys
sys.path.insert(0, sys.argv[1])
import rattler
async def main(prefix, scratch, alone, *specs):
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS", "").rstrip("/")
    records = await rattler.solve(
        [f"{mirror}/conda-forge" if mirror else "conda-forge"], specs,
        gateway=rattler.Gateway(cache_dir=f"{sys.argv[1]}-index"),
        virtual_packages=rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env()),
    )
    names = [spec.partition("=")[0] for spec in specs]
    records = [record for record in records if not alone or record.name.normalized in names]
    await rattler.install(records, prefix, cache_dir=f"{scratch}/packages", show_progress=False)
asyncio.run(main(*sys.argv[2:]))
sys.stdout.flush()
os._exit(0)
"""


def fetch(download: Download, specs: Sequence[str], prefix: str, alone: bool = False) -> None:
    """Make a prefix. With `alone`, it has only the packages that are named."""
    ctx = download.ctx
    clients = [
        ctx.which("micromamba", "mamba", "conda"),
        ctx.get("MAMBA_EXE"),
        ctx.get("CONDA_EXE"),
    ]
    if client := next(filter(os.path.isfile, clients), ""):
        argv = [client, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge"]
        if alone:
            argv.append("--no-deps")
    else:
        argv = [sys.executable, "-Ic", _WITH_RATTLER, _rattler(download), prefix, download.scratch]
        argv.append("alone" if alone else "")
    installer.run(download, [*argv, *specs], _VARIABLES, specs)


def _rattler(download: Download) -> str:
    """A conda client as a wheel. It is large, so it is fetched only when it is needed."""
    name = f"rattler-{sys.version_info.minor}"
    folder = f"{make_own_folder(download.ctx, 'cache', 'installers')}/{name}"
    if not os.path.isdir(folder):
        pip.fetch(download, [_RATTLER], f"{download.scratch}/{name}")
        shutil.rmtree(f"{folder}.new", ignore_errors=True)
        os.rename(shutil.move(f"{download.scratch}/{name}", f"{folder}.new"), folder)
    return folder
