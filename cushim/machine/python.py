"""The Python environments that a build may be using, found without running any."""

from __future__ import annotations

import os
import sys

from cushim.base.answers import query_tool
from cushim.base.context import Context
from cushim.base.fast_stdlib import Iterator, NamedTuple
from cushim.base.files import existing, identity, newest_first, read_start

ENVIRONMENT = "CUSHIM_ENVIRONMENT"  # Set by cushim.activate(), and for uv's inactive one.


class Origin(NamedTuple):
    """How a toolkit, or a folder of wheels, was found."""

    kind: str  # One of the constants below, or other words, with `{}` for the detail.
    detail: str = ""

    @property
    def words(self) -> str:
        return self.kind.format(self.detail)


NAMED_BY = "{}"  # A variable, a flag or a file.
ENVIRONMENTS_WHEELS = "the wheels in {}"
OWN_WHEELS = "cushim's own wheels"
BUILD_WHEELS = "the wheels of pip's build environment"
UNSAID = Origin("")


def active_prefix(ctx: Context) -> str:
    """The virtual or conda environment in use. Empty if there is none."""
    prefixes = (prefix for prefix, _ in _environments(ctx))
    return next((os.path.realpath(prefix) for prefix in prefixes), "")


def site_folders(ctx: Context) -> dict[str, Origin]:
    """Each site-packages with how it was found, the likeliest first."""
    return ctx.once(("sites", ctx.get("PATH"), active_prefix(ctx)), lambda: _site_folders(ctx))


def _site_folders(ctx: Context) -> dict[str, Origin]:
    parents = map(os.path.dirname, ctx.folders_in("PATH"))
    isolated = ("/pip-build-env-", "/builds-v", "/build-env-")  # pip's, uv's and build's.
    prefixes = [
        (parent, Origin(BUILD_WHEELS)) for parent in parents if any(map(parent.count, isolated))
    ]
    prefixes += _environments(ctx)
    base = Origin(ENVIRONMENTS_WHEELS, "the Python on PATH")
    if python := _base_prefix(ctx):
        system = (f"{ctx.home}/.local", *(["/usr/local"] if python == "/usr" else []), python)
        prefixes += [(prefix, base) for prefix in system]
    prefixes.append((os.path.dirname(os.path.dirname(sys.executable)), Origin(OWN_WHEELS)))
    found: dict[str, Origin] = {}
    for prefix, how in prefixes:
        # Fedora keeps compiled packages in lib64. In a virtual environment that is only a link.
        for lib in ("lib", *(() if os.path.islink(f"{prefix}/lib64") else ("lib64",))):
            for python in newest_first(f"{prefix}/{lib}", "python"):
                for folder in existing(f"{python}/site-packages", f"{python}/dist-packages"):
                    found.setdefault(folder, how)
    found.setdefault(os.path.normpath(f"{__file__}/../../.."), Origin(OWN_WHEELS))
    return found


def _base_prefix(ctx: Context) -> str:
    """The system's Python, unless an environment hides its packages."""
    if prefix := active_prefix(ctx):
        lines = read_start(f"{prefix}/pyvenv.cfg", 4096).splitlines()
        said = {key.strip(): to.strip() for key, _, to in (line.partition("=") for line in lines)}
        is_open = said.get("include-system-site-packages") == "true"
        return os.path.dirname(said.get("home", "")) if is_open else ""
    python = ctx.which("python3", "python")
    if "/shims/" in python:  # Of pyenv or its like, which only the shim itself can resolve.
        argv = [python, "-ISc", "import sys; print(sys.prefix)"]
        chosen = (f"{ctx.cwd}/.python-version", f"{python.rpartition('/shims/')[0]}/version")
        return query_tool(ctx, argv, str.strip, [ctx.get("PYENV_VERSION"), *map(identity, chosen)])
    return os.path.dirname(os.path.dirname(python)) if python else ""


def _environments(ctx: Context) -> Iterator[tuple[str, Origin]]:
    for variable in (ENVIRONMENT, "VIRTUAL_ENV"):
        if ctx.get(variable):
            yield ctx.get(variable), Origin(ENVIRONMENTS_WHEELS, variable)
    for prefix in map(os.path.dirname, ctx.folders_in("PATH")):
        if os.path.isfile(f"{prefix}/pyvenv.cfg"):
            yield prefix, Origin(ENVIRONMENTS_WHEELS, "an environment on PATH")
    if ctx.get("CONDA_PREFIX"):
        yield ctx.get("CONDA_PREFIX"), Origin(ENVIRONMENTS_WHEELS, "CONDA_PREFIX")
