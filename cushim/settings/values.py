"""Checking what a config file or a variable says, with messages that name the cure."""

from __future__ import annotations

import os
import sys

from cushim.argv.names import family_of
from cushim.base.context import TRUTH, Context
from cushim.base.cure import Cure, Problem, problem
from cushim.base.fast_stdlib import Any, Callable, Collection, Iterator, NamedTuple
from cushim.cuda.gpus import NATIVE, in_order, parse_gpu
from cushim.machine.gpu import local_gpus

Values = dict[str, Any]
_SEPARATORS = str.maketrans(",;", "  ")
SITE_KEYS = ("search", "downloads")
_FEW = 20
_PASTED = {"\u00a0": "a no-break space", "\u201c": "curly quotes"}
_USUAL_TOOLS = ("gcc", "g++", "clang", "clang++", "nvcc", "nvc++")


class InvalidSetting(Exception):
    """A setting cannot be followed. The message names it and the cure."""

    def __init__(self, cause: str, *cures: Cure) -> None:
        self.problem: Problem = problem(cause, *cures)
        super().__init__(self.problem.sentence)


class Place(NamedTuple):
    """What a relative path, `~` and `native` stand for."""

    folder: str
    ctx: Context


def from_text(key: str, where: str, text: str, place: Place) -> Values:
    return {key: _CHECKS[key](text, where, place)}


def from_switches(switched: dict[str, str]) -> Values:
    return {"rules": _rules(switched, "rules")}


def from_toml(ctx: Context, path: str, text: str, is_site: bool) -> Values:
    """A site's file serves several releases of cushim, so it may have keys that this one lacks."""
    place, table = Place(os.path.dirname(path), ctx), parse_toml(path, text)
    values: Values = {}
    for typed, value in _as_the_site_meant(table) if is_site else table.items():
        if is_site and _plain(typed) not in _CHECKS:
            values["unknown"] = (*values.get("unknown", ()), typed)
            continue
        key = known(typed, _CHECKS, f"{path}: unknown key")
        if key in SITE_KEYS and not is_site:
            raise InvalidSetting(f"{path}: only the site's own files take '{key}'")
        if key in values:
            raise InvalidSetting(f"{path}: '{key}' is set twice, in two spellings")
        values[key] = _CHECKS[key](value, f"{path}: {key}", place)
    return values


def _as_the_site_meant(table: Values) -> Iterator[tuple[str, object]]:
    """A ban on downloads must not be lost to a missing letter or to a heading."""
    for key, value in table.items():
        if _plain(key) in ("site", "cushim") and isinstance(value, dict):
            yield from _as_the_site_meant(value)
        else:
            yield "downloads" if _plain(key) == "download" else key, value


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def parse_toml(path: str, text: str) -> Values:
    if sys.version_info >= (3, 11):
        import tomllib as toml  # So that a clone's shims need nothing installed.
    else:
        if sys.flags.no_site:  # The launcher's -S hides installed packages.
            import site

            site.main()
            sys.path.append(site.getusersitepackages())
        try:
            import tomli as toml
        except ImportError as error:
            raise InvalidSetting(f"reading {path} needs tomli: pip install tomli") from error
    try:
        return toml.loads(text)
    except (toml.TOMLDecodeError, RecursionError) as error:
        pasted = [name for sign, name in _PASTED.items() if sign in text]
        hint = f"; it holds {pasted[0]}, as text from a web page does" if pasted else ""
        raise InvalidSetting(f"{path} is not valid TOML: {error}{hint}") from error


def known(typed: str, valid: Collection[str], complaint: str) -> str:
    """The valid name that was meant, whatever its letter case and separators."""
    plain = {_plain(name): name for name in valid}
    if _plain(typed) in plain:
        return plain[_plain(typed)]
    import difflib

    close = difflib.get_close_matches(_plain(typed), plain, n=1, cutoff=0.7)
    if close:
        raise InvalidSetting(f"{complaint} {typed!r}; the nearest valid one is '{plain[close[0]]}'")
    choices = f"; the valid ones are {', '.join(valid)}" if len(valid) <= _FEW else ""
    raise InvalidSetting(f"{complaint} {typed!r}{choices}")


def split_items(value: object) -> list[str]:
    parts = value if isinstance(value, list) else [value]
    return [item for part in parts for item in str(part).translate(_SEPARATORS).split()]


def _gpus(value: object, where: str, place: Place) -> tuple[str, ...]:
    parts = map(str, value if isinstance(value, list) else [value])
    items = (item.strip() for part in parts for item in part.replace(";", ",").split(","))
    return in_order(gpu for item in items for gpu in _gpus_in(item, where, place.ctx))


def _gpus_in(item: str, where: str, ctx: Context) -> Collection[str]:
    """A product's name may have spaces in it, and so may a list."""
    if all(spelt := list(map(parse_gpu, item.split()))):
        return spelt
    from cushim.cuda.products import gpu_of_product

    if gpu := gpu_of_product(item):
        return [gpu]
    if item.lower() == NATIVE:
        if local := local_gpus(ctx):
            return local
        raise InvalidSetting(f"{where}: `native` finds no GPU here; name one, as in sm_90 or H100")
    if all(each := [parse_gpu(word) or gpu_of_product(word) for word in item.split()]):
        return each
    raise InvalidSetting(f"{where}: {item!r} is not a GPU; write it like sm_90, 90 or 9.0")


def _driver(value: object, where: str, _place: Place) -> tuple[int, ...]:
    from cushim.cuda.releases import parse_driver

    if version := parse_driver(str(value)):
        return version
    raise InvalidSetting(f"{where}: {value!r} is no driver; write it like 580, 580.65.06 or 13.0")


def _release(value: object, where: str, _place: Place) -> tuple[int, ...]:
    from cushim.cuda.releases import parse_update

    if version := parse_update(str(value)):
        return version
    raise InvalidSetting(f'{where}: {value!r} is no CUDA release; write it like "12.9" or "12.9.1"')


def _components(value: object, where: str, _place: Place) -> tuple[str, ...]:
    import re

    from cushim.cuda.components import INSTALLABLE_NAMES

    pinned = {}
    for item in split_items(re.sub(r"\s*==\s*", "==", " ".join(split_items(value)))):
        typed, has_version, version = item.partition("==")
        name = known(typed, INSTALLABLE_NAMES, f"{where}: there is no component")
        if has_version and not re.fullmatch(r"\d+(\.\d+)*(\.post\d+)?", version):
            raise InvalidSetting(f'{where}: write the version of {item!r} like "{name}==9.10.2"')
        pinned[name] = name + has_version + version
    return tuple(pinned.values())


def _program(value: object, where: str, place: Place) -> str:
    is_name = isinstance(value, str) and "/" not in value and "\0" not in value
    return str(value).strip() if is_name else _path(value, where, place)


def _paths(value: object, where: str, place: Place) -> tuple[str, ...]:
    listed = value.split(":") if isinstance(value, str) else value
    parts = listed if isinstance(listed, list) else [listed]
    return tuple(filter(None, (_path(part, where, place) for part in parts)))


def _variables(value: object, where: str, _place: Place) -> dict[str, str]:
    for name, text in _table(value, where).items():
        if not name.isidentifier() or name.startswith("CUSHIM_"):
            raise InvalidSetting(f"{where}: {name!r} is not a variable that a build can be given")
        if not isinstance(text, (str, int)) or isinstance(text, bool) or "\0" in str(text):
            raise InvalidSetting(f"{where}.{name} must be text in quotes, not {text!r}")
    return {name: str(text) for name, text in _table(value, where).items()}


def _path(value: object, where: str, place: Place) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InvalidSetting(f"{where} must be a path in quotes, not {value!r}")
    path = value.strip()
    path = place.ctx.home + path[1:] if f"{path}/".startswith("~/") else os.path.expanduser(path)
    return path and os.path.normpath(os.path.join(place.folder, path))


def _truth(value: object, where: str, _place: Place) -> bool:
    truth = TRUTH.get(str(value).strip().lower())
    if truth is None:
        raise InvalidSetting(f"{where} must be true or false (1 or 0), not {value!r}")
    return truth


def _table(value: object, where: str) -> Values:
    if not isinstance(value, dict):
        raise InvalidSetting(f"{where} must be a table, with its name in square brackets")
    return value


def _tools(value: object, where: str, place: Place) -> dict[str, str]:
    tools = {}
    for typed, path in _table(value, where).items():
        name = typed.lower()
        if not family_of(name):
            known(typed, _USUAL_TOOLS, f"{where}: no shim for")
        tools[name] = _path(path, f"{where}.{name}", place)
    return tools


def _rules(value: object, where: str, _place: Place | None = None) -> dict[str, bool]:
    from cushim.settings.rule_names import RULE_NAMES

    rules: dict[str, bool] = {}
    for typed, listed in _table(value, where).items():
        key = known(typed, ("enable", "disable"), f"{where}: unknown key")
        for item in split_items(listed):
            name = known(item, RULE_NAMES, f"{where}.{key}: unknown rule")
            if rules.setdefault(name, key == "enable") != (key == "enable"):
                raise InvalidSetting(f"{where}: '{name}' is both enabled and disabled")
    return rules


_CHECKS: dict[str, Callable[[object, str, Place], object]] = {
    "arch": _gpus,
    **dict.fromkeys(("cuda_path", "log"), _path),
    **dict.fromkeys(("verbose", "dry_run", "adapt", "narrow", "downloads"), _truth),
    **dict.fromkeys(("lend", "search"), _paths),
    "driver": _driver,
    "host_compiler": _program,
    "env": _variables,
    "tools": _tools,
    "rules": _rules,
    "cuda": _release,
    "components": _components,
}
