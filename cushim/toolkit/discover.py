"""Where toolkits are, in the order in which they are preferred."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.cure import (
    installing,
    problem,
)
from cushim.base.fast_stdlib import Iterable, Iterator, Mapping, re
from cushim.base.files import is_compiler_cache, listing, newest_first, read_start
from cushim.machine import installed
from cushim.machine.python import BUILD_WHEELS, NAMED_BY, OWN_WHEELS, UNSAID, Origin, site_folders
from cushim.settings.load import search_folders
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit, is_in_view, points_into, toolkit_at

VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT")
_PLACES = ("PATH", "the active conda or Python environment", "/usr/local", "/opt", "/usr")
LOOKED = ", ".join((*VARIABLES, *_PLACES))
OF_THE_RUN = "CUSHIM_TOOLKIT"  # For a build that has cleared its environment.
NO_TOOLKIT = problem(
    f"no CUDA toolkit was found (looked in {LOOKED})",
    installing("install one"),
    "set CUDA_HOME to one that is elsewhere",
)
_HPC_SDK = "/opt/nvidia/hpc_sdk"


def discovered(ctx: Context) -> Iterator[Toolkit]:
    """Every toolkit, each once. Lazy, since the first one usually serves."""
    return distinct(_all(ctx))


def distinct(toolkits: Iterable[Toolkit | None]) -> Iterator[Toolkit]:
    seen = set()
    for toolkit in filter(None, toolkits):
        root = os.path.realpath(toolkit.root)
        if root not in seen:
            seen.add(root)
            yield toolkit


def hinted(ctx: Context, folders: Iterable[str]) -> Iterator[Toolkit]:
    """The toolkits that a command's -L and -I folders point into."""
    for folder in dict.fromkeys(folders):
        toolkit = toolkit_at(ctx, folder, Origin("the command's {}", folder))
        if toolkit and points_into(folder, toolkit):
            yield toolkit


def toolkit_of(ctx: Context, tool: str, found: Origin = UNSAID) -> Toolkit | None:
    """The toolkit behind an nvcc or a ptxas, through links and wrapper scripts."""
    path = os.path.realpath(tool)
    folder, name = os.path.split(path)
    text = read_start(path, 8192)
    if name.startswith("nvcc") and not os.path.exists(f"{folder}/nvcc.profile"):
        folder = abilities.nvcc_home(ctx, path).here or folder
    if text.startswith("#!") and folder == os.path.dirname(path):
        for target in re.findall(rf"(?<![\w$}})./-])(/[^\s\"';]*)/{re.escape(name)}\b", text):
            if toolkit := toolkit_at(ctx, os.path.realpath(target), found):
                return toolkit
    # In a Spack or Nix profile, only the links bring the toolkit's packages together.
    return toolkit_at(ctx, folder, found) or toolkit_at(ctx, os.path.dirname(tool), found)


def bundled_with(compiler: str) -> list[str]:
    """The toolkit folders that came with a PGI or HPC SDK compiler, newest first."""
    release = os.path.dirname(os.path.dirname(os.path.realpath(compiler)))
    if os.path.basename(release) == "compilers":
        return newest_first(f"{os.path.dirname(release)}/cuda")
    year = "20" + os.path.basename(release).partition(".")[0]
    return newest_first(f"{os.path.dirname(release)}/{year}/cuda")


def _all(ctx: Context) -> Iterator[Toolkit | None]:
    for variable in VARIABLES:
        value = ctx.get(variable)
        # What `cushim env` exported must not outrank what the user changes afterwards.
        if value and not (is_in_view(value) and ctx.was_exported_by_cushim(variable)):
            yield toolkit_at(ctx, value, Origin(NAMED_BY, variable))
    for name in ("nvcc", "ptxas"):
        for tool in ctx.on_path(name):
            if not is_compiler_cache(tool):
                yield toolkit_of(ctx, tool, Origin("{} on PATH", tool))
    sites = site_folders(ctx)
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if prefix := ctx.get(variable):
            yield toolkit_at(ctx, prefix, Origin(NAMED_BY, variable))
            yield from _wheels(
                ctx, {path: how for path, how in sites.items() if how.detail == variable}
            )
    yield from _wheels(ctx, {path: how for path, how in sites.items() if how.kind != OWN_WHEELS})
    if root := ctx.get(OF_THE_RUN):
        yield toolkit_at(ctx, root, Origin("the `cushim run` above"))
    for place in search_folders(ctx):
        below = (f"{place}/{name}" for name in sorted(listing(place), key=_by_number, reverse=True))
        yield from (
            toolkit_at(ctx, path, Origin("the site's {}", place)) for path in (place, *below)
        )
    for folder in _system_places(ctx):
        yield toolkit_at(ctx, folder, Origin("a usual place"))
    for root in reversed(installed.roots(ctx).values()):
        yield toolkit_at(ctx, root, Origin(installed.ORIGIN))
    yield from _wheels(ctx, {path: how for path, how in sites.items() if how.kind == OWN_WHEELS})


def in_build_environment(ctx: Context) -> Toolkit | None:
    """A compiler that a project asked pip to put into its isolated build."""
    sites = {path: how for path, how in site_folders(ctx).items() if how.kind == BUILD_WHEELS}
    return next(
        (toolkit for toolkit in _wheels(ctx, sites) if toolkit and toolkit.tool("nvcc")), None
    )


def _system_places(ctx: Context) -> Iterator[str]:
    if compiler := ctx.which("nvc++"):
        yield from bundled_with(compiler)
    yield "/usr/local/cuda"
    yield from newest_first("/usr/local", "cuda-")
    yield from ("/opt/cuda", "/usr")
    for platform in listing(_HPC_SDK):
        for release in newest_first(f"{_HPC_SDK}/{platform}"):
            yield from newest_first(f"{release}/cuda")


def _wheels(ctx: Context, sites: Mapping[str, Origin]) -> Iterator[Toolkit | None]:
    for folder, found in sites.items():
        for root in (*newest_first(f"{folder}/nvidia", "cu"), f"{folder}/nvidia"):
            yield toolkit_at(ctx, root, found)


def _by_number(name: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", name)))
