"""The settings of a build: one layer for each place that can set them, the strongest on top."""

from __future__ import annotations

import os

from cushim.argv.names import family_of
from cushim.base.answers import cached
from cushim.base.context import Context
from cushim.base.fast_stdlib import Iterator, Mapping, NamedTuple, suppress
from cushim.machine import installed
from cushim.machine.gpu import local_gpus
from cushim.settings import files, values
from cushim.settings.values import InvalidSetting, Place, Values

OFFER_NVCC = "offer-nvcc"
_KEYS = (
    *("arch", "driver", "cuda", "cuda_path", "components", "host_compiler", "adapt", "narrow"),
    *("lend", "log", "verbose", "dry_run"),
)
VARIABLES = {key: f"CUSHIM_{key.upper()}" for key in _KEYS}
RULE_VARIABLES = {"enable": "CUSHIM_ENABLE_RULES", "disable": "CUSHIM_DISABLE_RULES"}
# `cushim run` hands settings to its shims in their variables. This gives the level of each.
SET_BY = "CUSHIM_SET_BY"
_LOG_SUFFIXES = (".jsonl", ".json", ".log")


class Level:
    """A later one wins."""

    DEFAULT, SITE, USER, INSTALL, FIX, PROJECT, VARIABLE, FLAG = range(8)


class Source(NamedTuple):
    level: int
    label: str  # A file, a variable or a flag.

    def __str__(self) -> str:
        return self.label


BY_FIX = Source(Level.FIX, "--fix")
Layer = tuple[Source, Values]


class Settings(NamedTuple):
    arch: tuple[str, ...] = ()
    driver: tuple[int, ...] = ()  # As the CUDA release that it supports.
    cuda: tuple[int, ...] = ()  # A release, which may have an update's number too.
    cuda_path: str = ""
    components: tuple[str, ...] = ()  # Each a name, or `name==version`.
    host_compiler: str = ""
    adapt: bool = False
    narrow: bool = False
    lend: tuple[str, ...] = ()  # More absent paths that `--adapt` points to the toolkit.
    log: str = ""
    verbose: bool = False
    dry_run: bool = False
    env: Mapping[str, str] = {}
    tools: Mapping[str, str] = {}
    rules: Mapping[str, bool] = {}
    search: tuple[str, ...] = ()
    downloads: bool = True
    origins: Mapping[str, Source] = {}  # Of each key that is set.
    files: tuple[str, ...] = ()
    project_file: str = ""
    ignored: tuple[str, ...] = ()  # A sentence on each file or key that does not count.

    @property
    def offers_nvcc(self) -> bool:
        return self.rules.get(OFFER_NVCC, True)

    @property
    def names_toolkit(self) -> bool:
        return bool(self.cuda or self.cuda_path)

    def level(self, *keys: str) -> int:
        """The strongest at which one of these is set."""
        levels = (self.origins[key].level for key in keys if key in self.origins)
        return max(levels, default=Level.DEFAULT)


def load(ctx: Context, project: str = "", chosen: Values | None = None) -> Settings:
    """`project` is the folder that is being built, and `chosen` what `--fix` chose for it."""
    ignored: list[str] = []
    layers = [*_of_general_files(ctx, ignored), *_of_project(ctx, project or ctx.cwd, ignored)]
    read = tuple(source.label for source, _ in layers)
    project_file = "".join(source.label for source, _ in layers if source.level == Level.PROJECT)
    with suppress(OSError):
        if root := installed.chosen_root(ctx):
            layers.append((Source(Level.INSTALL, installed.ORIGIN), {"cuda_path": root}))
    layers += [(BY_FIX, chosen or {}), *_of_variables(ctx)]
    merged: Values = {}
    origins: dict[str, Source] = {}
    for source, layer in sorted(layers, key=lambda layer: layer[0].level):
        for key, value in layer.items():
            if isinstance(value, dict):
                origins.update((f"{key}.{name}", source) for name in value)
                value = {**merged.get(key, {}), **value}
            merged[key], origins[key] = value, source
        # Either names the toolkit, so each overrides the other.
        for key, other in (("cuda", "cuda_path"), ("cuda_path", "cuda")):
            if key in layer and other in origins and origins[other].level < source.level:
                del merged[other], origins[other]
    merged.pop("unknown", None)
    return Settings(
        **merged, origins=origins, files=read, project_file=project_file, ignored=tuple(ignored)
    )


def search_folders(ctx: Context) -> list[str]:
    """Where the site keeps toolkits."""
    with suppress(InvalidSetting):  # Whoever loads the settings reports it.
        return [
            place for _, layer in _of_general_files(ctx, []) for place in layer.get("search", ())
        ]
    return []


def flag_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def _of_general_files(ctx: Context, ignored: list[str]) -> Iterator[Layer]:
    for path in filter(os.path.isfile, files.site_files(ctx)):
        if not os.access(path, os.R_OK):
            ignored.append(f"{path} cannot be read, so nothing may be downloaded")
            yield Source(Level.SITE, path), {"downloads": False}
        elif _counts(ctx, path, ignored):
            layer = _parsed(ctx, path, files.read_config(path), is_site=True)
            ignored += [f"{path}: the key {key!r} is unknown" for key in layer.get("unknown", ())]
            yield Source(Level.SITE, path), layer
    path = files.user_file(ctx)
    if os.path.isfile(path) and _counts(ctx, path, ignored):
        yield Source(Level.USER, path), _parsed(ctx, path, files.read_config(path))


def _of_project(ctx: Context, folder: str, ignored: list[str]) -> Iterator[Layer]:
    for path in files.project_files(ctx, folder):
        if ctx.get("CUSHIM_CONFIG") or _counts(ctx, path, ignored):
            text = files.read_config(path)
            layer = _parsed(ctx, path, text)
            risky = [key for key in layer if _needs_trust(ctx, path, text, key, layer[key])]
            if risky and not files.is_obeyed(ctx, path, text):
                only = "only `cushim run` obeys that, until you run `cushim config --trust`"
                ignored.append(f"{path} sets {', '.join(risky)}: {only}")
                layer = {key: value for key, value in layer.items() if key not in risky}
            yield Source(Level.PROJECT, path), layer
            return


def _counts(ctx: Context, path: str, ignored: list[str]) -> bool:
    if not (is_safe := files.is_safe_to_read(ctx, path)):
        ignored.append(f"{path} is ignored: it is another user's, or all may write to it")
    return is_safe


def _needs_trust(ctx: Context, path: str, text: str, key: str, value: object) -> bool:
    """A project's file came with a clone. Could this key make cushim run the clone's code?"""

    def is_the_clones(named: str) -> bool:
        as_typed = (f'"{named}', f"'{named}", "~" + named.removeprefix(ctx.home))
        is_absolute = any(spelling in text for spelling in as_typed)
        inside = f"{os.path.realpath(os.path.dirname(path))}/"
        return not is_absolute or f"{os.path.realpath(named)}/".startswith(inside)

    def is_strange(program: str) -> bool:
        is_compiler = family_of(os.path.basename(program)) or program.startswith("mpi")
        return not is_compiler or ("/" in program and is_the_clones(program))

    if isinstance(value, dict):
        return key == "env" or (key == "tools" and any(map(is_strange, value.values())))
    if not value or not isinstance(value, str):
        return False
    if key == "log":
        return not os.path.realpath(value).endswith(_LOG_SUFFIXES) and value != os.devnull
    return is_strange(value) if key == "host_compiler" else is_the_clones(value)


def _of_variables(ctx: Context) -> Iterator[Layer]:
    if switched := {key: ctx.get(name) for key, name in RULE_VARIABLES.items() if ctx.get(name)}:
        yield Source(Level.FLAG, "--enable and --disable"), values.from_switches(switched)
    levels = dict(word.partition("=")[::2] for word in ctx.get(SET_BY).split())
    for key, variable in VARIABLES.items():
        if text := ctx.get(variable).strip():
            source = Source(Level.VARIABLE, variable)
            if key in levels:
                source = BY_FIX if levels[key] == BY_FIX.label else Source(Level.FLAG, levels[key])
            yield source, values.from_text(key, source.label, text, Place(ctx.cwd, ctx))


def _parsed(ctx: Context, path: str, text: str, is_site: bool = False) -> Values:
    gpus = local_gpus(ctx) if "native" in text.lower() else ()
    key = ["settings", path, text, ctx.home, is_site, gpus]
    return cached(ctx, key, lambda: values.from_toml(ctx, path, text, is_site)) or {}
