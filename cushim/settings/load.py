"""The settings: variables, laid over the project's, the user's and the site's config files."""

from __future__ import annotations

import os

from cushim.base.answers import cached
from cushim.base.context import Context
from cushim.base.fast_stdlib import Callable, Collection, Mapping, NamedTuple, suppress
from cushim.base.files import is_trusted
from cushim.base.folders import own_folder
from cushim.machine import installed
from cushim.machine.gpu import local_gpus
from cushim.settings import values
from cushim.settings.values import InvalidSetting, Layer, Place

PROJECT_FILE = "cushim.toml"
MAX_BYTES = 1 << 20
OFFER_NVCC = "offer-nvcc"
# For each key that `cushim run` passes on in a variable: the flag, or the `--fix`, that set it.
SET_BY = "CUSHIM_SET_BY"
BY_FIX = "--fix"
_KEYS = (
    *("arch", "driver", "cuda_path", "host_compiler", "adapt", "narrow", "lend"),
    *("log", "verbose", "dry_run"),
)
VARIABLES = {key: f"CUSHIM_{key.upper()}" for key in _KEYS}
RULE_VARIABLES = {"enable": "CUSHIM_ENABLE_RULES", "disable": "CUSHIM_DISABLE_RULES"}


class Settings(NamedTuple):
    arch: tuple[str, ...] = ()
    cuda_path: str = ""
    log: str = ""
    verbose: bool = False
    dry_run: bool = False
    adapt: bool = False
    narrow: bool = False
    tools: Mapping[str, str] = {}
    rules: Mapping[str, bool] = {}
    origins: Mapping[str, str] = {}  # For each key that is set, the variable or file that set it.
    files: tuple[str, ...] = ()
    distrusted: tuple[str, ...] = ()
    driver: tuple[int, ...] = ()  # As the CUDA release that it serves.
    host_compiler: str = ""
    lend: tuple[str, ...] = ()  # More absent paths that `--adapt` lets lead to the toolkit.
    env: Mapping[str, str] = {}
    search: tuple[str, ...] = ()
    downloads: bool = True
    unknown: tuple[str, ...] = ()  # Keys of the site's file that this cushim does not have.

    @property
    def offers_nvcc(self) -> bool:
        return self.rules.get(OFFER_NVCC, True)

    def is_general(self, ctx: Context, key: str) -> bool:
        """Is it unset, or set for all projects alike?"""
        return self.origins.get(key, "") in ("", installed.ORIGIN, *_general_files(ctx))


def load(ctx: Context, rule_names: Callable[[], Collection[str]]) -> Settings:
    """`rule_names` is called only for a new file that names rules: it loads every rule."""
    paths, distrusted = _config_files(ctx)
    layers = [(path, _layer(ctx, path, rule_names)) for path in paths]
    with suppress(OSError):
        if root := installed.chosen_root(ctx):  # It is this environment's: only a project's wins.
            weaker = sum(path in _general_files(ctx) for path in paths)
            layers.insert(weaker, (installed.ORIGIN, {"cuda_path": root}))
    if switched := {key: ctx.get(name) for key, name in RULE_VARIABLES.items() if ctx.get(name)}:
        layer = cached(ctx, [switched], lambda: values.from_switches(switched, rule_names()))
        layers.append(("--enable and --disable", layer or {}))
    set_by = dict(word.partition("=")[::2] for word in ctx.get(SET_BY).split())
    for key, variable in VARIABLES.items():
        if text := ctx.get(variable).strip():
            origin = set_by.get(key, variable)
            layers.append((origin, values.from_variable(key, origin, text, Place(ctx.cwd, ctx))))
    merged: Layer = {}
    for key, value in (pair for _, layer in layers for pair in layer.items()):
        merged[key] = {**merged.get(key, {}), **value} if isinstance(value, dict) else value
    origins = {key: origin for origin, layer in layers for key in layer}
    tables = (
        (key, of, at) for at, layer in layers for key, of in layer.items() if isinstance(of, dict)
    )
    origins |= {f"{key}.{name}": origin for key, of, origin in tables for name in of}
    return Settings(**merged, origins=origins, files=tuple(paths), distrusted=tuple(distrusted))


def search_folders(ctx: Context) -> list[str]:
    """Where the site keeps toolkits. The settings were loaded before, so the file is known."""
    path = _general_files(ctx)[1]
    with suppress(InvalidSetting):  # Whoever loads the settings reports it.
        if os.path.isfile(path) and is_safe_to_read(ctx, path):
            return list(_layer(ctx, path, tuple).get("search", ()))
    return []


def is_safe_to_read(ctx: Context, path: str) -> bool:
    """A config can name programs to run, and anyone may have put one in /tmp."""
    status = os.stat(path)
    if ctx.get("CUSHIM_SITE") and path.startswith(f"{installed.site_folder(ctx)}/"):
        return not status.st_mode & 0o002  # The user has named that folder, whoever keeps it.
    trusted = is_trusted(status) and os.lstat(path).st_uid in (0, os.geteuid())
    # Inside a user namespace, root's files show under another number.
    return trusted or (path.startswith("/etc/") and status.st_uid == os.stat("/").st_uid != 0)


def _general_files(ctx: Context) -> tuple[str, str, str]:
    """Only site.toml is lenient, and no earlier cushim reads it."""
    site = installed.site_folder(ctx)
    return f"{site}/config.toml", f"{site}/site.toml", f"{own_folder(ctx, 'config')}/config.toml"


def _config_files(ctx: Context) -> tuple[list[str], list[str]]:
    """The files to read, weakest first, and those that were passed over as a stranger's."""
    paths: list[str] = []
    distrusted: list[str] = []

    def take(path: str) -> bool:
        if not os.path.isfile(path):
            return False
        trusted = is_safe_to_read(ctx, path)
        (paths if trusted else distrusted).append(path)
        return trusted

    for path in _general_files(ctx):
        take(path)
    if named := ctx.get("CUSHIM_CONFIG"):
        if not os.path.isfile(named) and named != os.devnull:
            raise InvalidSetting(f"CUSHIM_CONFIG names {named}, which is not a file")
        return [*paths, os.path.abspath(named)], distrusted
    folder = ctx.cwd
    while not take(os.path.join(folder, PROJECT_FILE)) and folder != "/":
        folder = os.path.dirname(folder)
    return paths, distrusted


def read_config(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InvalidSetting(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a config")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InvalidSetting(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InvalidSetting(f"{path} is not UTF-8 text: save it as UTF-8") from error


def _layer(ctx: Context, path: str, rule_names: Callable[[], Collection[str]]) -> Layer:
    text, is_site = read_config(path), path == _general_files(ctx)[1]
    key = ["config", path, text, ctx.home, is_site, "native" in text.lower() and local_gpus(ctx)]
    return cached(ctx, key, lambda: values.from_toml(ctx, path, text, rule_names, is_site)) or {}
