"""Reading the catalogue of faults: cushim's own files, and a site's."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cushim.base.actions import ON, Action, Export, Install, Set, UseToolkit
from cushim.base.context import Context
from cushim.base.files import listing
from cushim.base.folders import own_folder
from cushim.cuda import error_patterns
from cushim.cuda.releases import parse_version
from cushim.diagnosis.checks import CHECKS
from cushim.diagnosis.fault import Fault
from cushim.machine.installed import site_folder
from cushim.rules import registry
from cushim.settings.files import is_safe_to_read, read_config
from cushim.settings.flags import OPTIONS
from cushim.settings.rule_names import RETIRED
from cushim.settings.values import InvalidSetting, known, parse_toml

FOLDER = os.path.join(os.path.dirname(__file__), "faults")
_SITE_PRIORITY = 10  # Ahead of all of cushim's own.
# Each stands for the words of nvcc, gcc and clang.
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "undeclared": error_patterns.undeclared,
    "undeclared_by_host": error_patterns.undeclared_by_host,
    "no_header": error_patterns.no_header,
    "no_member": lambda text: error_patterns.no_member(*text.rsplit("::", 1)),
}
_PATTERNS = ("symptom", *_SPELLINGS)
_FIELDS: dict[str, Any] = {
    **dict.fromkeys(_PATTERNS, (str, list)),
    **dict.fromkeys(("name", "cause", "check"), str),
    **dict.fromkeys(("needs_gpu_context", "only_if_last", "warns", "observed"), bool),
    **{"cure": (str, list, dict), "rules": list, "priority": int, "sample": list},
}
_CURE_FIELDS = {
    "text": str,
    "safe": bool,
    **dict.fromkeys(("run", "install", "set", "toolkit"), list),
}
_SAMPLE_FIELDS = {"output": str, "says": str, "origin": str, "near": list, "env": dict}
_PIECES: dict[str, str] = {
    name: getattr(error_patterns, name)
    for name in ("CUDA_LIBRARY", "UNDEFINED", "NOT_LOADED", "NO_LIBRARY", "NO_NVCC", "NVCC_FAILS")
}


def own_files() -> list[str]:
    return [f"{FOLDER}/{name}" for name in listing(FOLDER) if name.endswith(".toml")]


def site_files(ctx: Context) -> list[str]:
    folders = (f"{folder}/diagnoses.d" for folder in (site_folder(ctx), own_folder(ctx, "config")))
    paths = (
        f"{folder}/{name}"
        for folder in folders
        for name in listing(folder)
        if name.endswith(".toml")
    )
    return [path for path in paths if os.path.isfile(path) and is_safe_to_read(ctx, path)]


def faults_in(paths: list[str], skips_bad_files: bool = False) -> list[Fault]:
    """In the order in which they are tried. A later record of a name changes the earlier one."""
    tables: dict[str, dict[str, Any]] = {}
    faults: dict[str, Fault] = {}
    rules = {rule.name: rule for rule in registry.every_rule()}
    for path in paths:
        try:
            read = {}
            for table, priority in _tables(path):
                earlier = tables.get(table["name"], {"priority": priority})
                samples = [*earlier.get("sample", ()), *table.get("sample", ())]
                rewords = "name" in earlier and bool(table.keys() & {"cause", "cure"})
                whole = {**earlier, **table, "sample": samples, "own": table if rewords else {}}
                read[table["name"]] = whole, _fault(whole, path, rules)
        except InvalidSetting:
            if not skips_bad_files or path.startswith(FOLDER):
                raise
            continue
        for name, (whole, fault) in read.items():
            tables[name], faults[name] = whole, fault
    return sorted(faults.values(), key=lambda fault: fault.priority)


def _tables(path: str) -> Iterator[tuple[dict[str, Any], int]]:
    whole = _checked(parse_toml(path, read_config(path)), {"priority": int, "fault": list}, path)
    for number, table in enumerate(whole.get("fault", ()), 1):
        name = table.get("name") if isinstance(table, dict) else None
        if not name:
            raise InvalidSetting(f"{path}: fault {number} has no name")
        yield _checked(table, _FIELDS, f"{path}: {name}"), whole.get("priority", _SITE_PRIORITY)


def _checked(table: object, fields: Mapping[str, Any], where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InvalidSetting(f"{where}: {table!r} must be a table")
    checked = {known(key, fields, f"{where}: unknown key"): value for key, value in table.items()}
    for key, value in checked.items():
        is_text = key in (*_PATTERNS, "rules", "near", "run", "install", "set", "toolkit")
        if not isinstance(value, fields[key]) or (
            is_text and not all(isinstance(item, str) for item in value)
        ):
            raise InvalidSetting(f"{where}: {key} cannot be {value!r}")
    return checked


def _fault(table: dict[str, Any], path: str, rules: Mapping[str, Any]) -> Fault:
    where = f"{path}: {table['name']}"
    typed = [name for name in table.get("rules", ()) if name not in RETIRED]
    named = [known(name, rules, f"{where}: unknown rule") for name in typed]
    rule = rules[named[0]] if named else None
    parts = [re.sub(r"<([A-Z_]+)>", _piece, text) for text in _listed(table.get("symptom", []))]
    parts += [
        spell(text) for key, spell in _SPELLINGS.items() for text in _listed(table.get(key, []))
    ]
    symptom = "|".join(parts) or (rule.symptom if rule else "")
    cause = table.get("cause") or (rule.cause if rule else "")
    cures = _listed(table.get("cure") or (rule.lasting_fix if rule else []))
    if not ((symptom or table.get("observed")) and cause and cures):
        raise InvalidSetting(f"{where}: a new fault needs a symptom, a cause and a cure")
    if symptom and not path.startswith(FOLDER):  # The tests compile cushim's own.
        _check_pattern(symptom, where)
    return Fault(
        name=table["name"],
        symptom=symptom,
        cause=cause,
        cures=[_cure(item, where) for item in cures],
        rules=named,
        check=table.get("check", "") and known(table["check"], CHECKS, f"{where}: unknown check"),
        priority=table["priority"],
        needs_gpu_context=table.get("needs_gpu_context", False),
        only_if_last=table.get("only_if_last", False),
        warns=table.get("warns", False),
        samples=[_checked(item, _SAMPLE_FIELDS, f"{where}: sample") for item in table["sample"]],
        file=path,
        reworded=tuple(table["own"].keys() & {"cause", "cure"}),
    )


def _check_pattern(symptom: str, where: str) -> None:
    try:
        matches_nothing = re.search(symptom, "")
    except (re.error, RecursionError, OverflowError) as error:
        raise InvalidSetting(f"{where}: the symptom is no regular expression: {error}") from error
    if matches_nothing:
        raise InvalidSetting(f"{where}: the symptom matches every output")


def _cure(given: object, where: str) -> dict[str, Any]:
    cure = _checked({"text": given} if isinstance(given, str) else given, _CURE_FIELDS, where)
    bounds = cure.get("toolkit", ("", ""))
    if (
        len(cure.get("set", "ab")) != 2
        or len(bounds) != 2
        or any(bound and not parse_version(bound) for bound in bounds)
    ):
        raise InvalidSetting(
            f"{where}: `set` takes a variable and its value, and `toolkit` two releases"
        )
    if not cure.get("text") and "toolkit" not in cure:
        raise InvalidSetting(f"{where}: a cure needs its text")
    return {**cure, "action": _action(cure, where)}


def _action(cure: Mapping[str, Any], where: str) -> Action | None:
    """A record gives it in the words of the command line."""
    is_safe = cure.get("safe", True)
    if "set" in cure:
        return Export(cure["set"][0], cure["set"][1], is_safe)
    if "install" in cure:
        release = max(map(parse_version, cure["install"]), default=())
        parts = tuple(word for word in cure["install"] if not parse_version(word))
        return Install(release, parts, is_safe)
    if "run" not in cure:
        return None
    settings, words = {}, iter(part for word in cure["run"] for part in word.split("=", 1))
    for flag in words:
        key = known(flag.lstrip("-"), OPTIONS, f"{where}: `cushim run` has no flag")
        settings[key] = next(words, "") if OPTIONS[key].argument else ON
    if list(settings) == ["cuda_path"]:
        return UseToolkit(settings["cuda_path"], is_safe)
    return Set(tuple(settings.items()), is_safe)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _piece(name: re.Match[str]) -> str:
    return _PIECES.get(name[1], name[0])
