"""Wheels, through pip or uv."""

from __future__ import annotations

import ast
import contextlib
import glob
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from cushim.base.context import Context
from cushim.base.files import listing
from cushim.install.errors import InstallError
from cushim.install.sources import installer
from cushim.install.sources.installer import Download

# These say where or what the user's own installs put, and not where to look.
_OVERRIDDEN: dict[str, str | None] = {
    **dict.fromkeys(("PIP_PLATFORM", "PIP_PYTHON_VERSION", "PIP_REQUIREMENT", "PIP_EDITABLE")),
    **dict.fromkeys(("PIP_NO_BINARY", "UV_CONSTRAINT", "UV_OVERRIDE", "UV_REQUIRE_HASHES")),
    **dict.fromkeys(("PIP_REQUIRE_VIRTUALENV", "PIP_REQUIRE_HASHES", "PIP_QUIET"), "0"),
    **{"PIP_CONSTRAINT": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
}
_PATH_SETTINGS = ("find-links", "cert", "client-cert", "cache-dir")
_INDEX_SETTINGS = (
    *("index-url", "extra-index-url", "no-index", "trusted-host", "proxy", "retries", "timeout"),
    *("keyring-provider", "use-feature", *_PATH_SETTINGS),
)


def fetch(download: Download, specs: Sequence[str], folder: str) -> None:
    """Unpack just these wheels into a folder. The table of components knows what they need."""
    ctx = download.ctx
    if (uv := ctx.which("uv")) and not find_spec("pip"):
        argv = [uv, "pip", "install", "--python", sys.executable, "--no-deps", "--target", folder]
        argv += ["--link-mode=copy", "--no-require-hashes", "--only-binary=:all:", *specs]
        installer.run(download, argv, _OVERRIDDEN, specs)
        return
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else [ctx.which("pip", "pip3")]
    if not pip[0]:
        raise InstallError("neither pip nor uv was found: install one of them")
    variables = ctx.once("pip's settings", lambda: _variables(download, pip))
    saved, details = f"{folder}.wheels", installer.details_file(download)
    argv = [*pip, "download", "--no-deps", "--only-binary=:all:", "--log", details, "-d", saved]
    try:
        installer.run(download, [*argv, *specs], variables, specs, lambda: _arrived(download))
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(details)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: _unpack(f"{saved}/{name}", folder), listing(saved)))


def _variables(download: Download, pip: Sequence[str]) -> dict[str, str | None]:
    """`pip download` reads neither the [install] section nor paths from the user's folder."""
    ctx = download.ctx
    own_file = {"PIP_CONFIG_FILE": _absolute(ctx, ctx.get("PIP_CONFIG_FILE")) or None}
    listed = installer.run(download, [*pip, "config", "list"], {**_OVERRIDDEN, **own_file})
    found = dict(re.findall(r"(?m)^([:\w]+\.[\w-]+)=(['\"].*)$", listed))
    variables = {**_OVERRIDDEN, **own_file}
    for key in _INDEX_SETTINGS:
        names = [f"{section}.{key}" for section in (":env:", "install", "global")]
        values = [ast.literal_eval(found[name]) for name in names if name in found]
        if values:
            words = values[0].split() if key == "find-links" else values[:1]
            if key in _PATH_SETTINGS:
                words = [_absolute(ctx, word) for word in words]
            variables[f"PIP_{key.upper().replace('-', '_')}"] = " ".join(words)
    return variables


def _absolute(ctx: Context, path: str) -> str:
    """A URL stays as it is."""
    joined = os.path.join(ctx.cwd, path)
    return joined if path and os.path.exists(joined) else path


def _arrived(download: Download) -> int:
    wheels = glob.glob(f"{glob.escape(download.scratch)}/pip-*/*.whl")
    return sum(map(os.path.getsize, wheels))


def _unpack(wheel: str, folder: str) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                # Wheels share folders, and zipfile does not expect another to make them too.
                inside = os.path.normpath(f"/{os.path.dirname(member.filename)}")
                os.makedirs(folder + inside, exist_ok=True)
                path = archive.extract(member, folder)
                if member.external_attr >> 16 & 0o111 or "/bin/" in member.filename:
                    os.chmod(path, 0o755)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        name = os.path.basename(wheel)
        raise InstallError(f"{name} is damaged: run `pip cache purge`, and try again") from error
    os.unlink(wheel)
